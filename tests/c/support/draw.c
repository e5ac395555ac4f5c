#include "support/draw.h"

#include "backend/cpu/cpu.h"

#include <stdio.h>
#include <stdlib.h>

uint64_t draw_state;

int draw_size(int most) {
    const int size =
        one_in(2) ? draw(1, most) : DRAW_FROM(int, 1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 31, 32, 33, 48, 64, 65, 128);
    return size <= most ? size : draw(1, most);
}

Shape draw_shape(int rank, int most) {
    Shape shape = {rank};
    for (int i = 0; i < rank; i++)
        shape.dims[i] = one_in(40) ? 0 : draw(1, 5);
    if (rank) shape.dims[one_in(2) ? rank - 1 : draw(0, rank - 1)] = draw_size(most);
    return shape;
}

const char *dims_text(const Shape *shape) { return format_text("%s", shape_text(shape).text); }

const char *draw_list(int count, int low, int high) {
    Shape list = {count};
    for (int i = 0; i < count; i++)
        list.dims[i] = draw(low, high);
    return dims_text(&list);
}

double scaled_count(int count) {
    const char *factor = getenv("PLANISH_TEST_FACTOR");
    return count * (factor ? strtod(factor, NULL) : 1);
}

static bool has_elements(const RunResult *run) {
    for (int i = 0; i < run->output_count; i++)
        if (run->outputs[i].count) return true;
    return false;
}

static bool choose_isa(const char *name) {
    const Backend *backend;
    setenv("PLANISH_ISA", name, 1);
    return cpu_backend_create(&test_diag, test_arena(), false, &backend) == OK;
}

static void check_on_onednn(const DrawnModel *model, RunOptions options, const RunResult *reference) {
    options.backend = "onednn";
    options.threads = 1 + (int)(options.seed % 3);
    options.skip = options.seed % 2 ? "untranspose-conv" : NULL;
    const RunResult run = run_module(parse_text(model->text), options);
    expect_same_outputs(&run, reference, model->tolerance, model->text);
    options.is_bf16 = model->has_products;
    if (!options.is_bf16) return;
    const RunResult rounded = run_module(parse_text(model->text), options);
    expect_same_outputs(&rounded, reference, BF16_TOLERANCE, model->text);
}

enum { MOST_EXPECTED = 16 };

static const char *first_unseen(const char *const *unseen) {
    for (int k = 0; k < MOST_EXPECTED; k++)
        if (unseen[k]) return unseen[k];
    return NULL;
}

void check_drawn_models(DrawnModel (*draw_model)(void), int count, const char *expected) {
    static const char *const isas[] = {"avx512vnni", "avx512", "avx2", "avx2vnni", "portable", "neon"};
    char names[256], *rest = names;
    snprintf(names, sizeof names, "%s", expected);
    const char *unseen[MOST_EXPECTED] = {0};
    const bool is_on_onednn = getenv("PLANISH_TEST_ONEDNN");
    for (int i = 0; rest && !is_on_onednn; i++)
        unseen[i] = strsep(&rest, "|");
    const double wanted = scaled_count(count);
    /* A factor below 1 still draws until each expected kernel has run. */
    for (int seed = 0; seed < wanted || (seed < count && first_unseen(unseen)); seed++) {
        test_arena_reset();
        draw_state = (uint64_t)seed;
        const DrawnModel model = draw_model();
        RunOptions options = {model.sizes, (uint64_t)seed, "reference"};
        const RunResult reference = run_module(parse_text(model.text), options);
        if (is_on_onednn) check_on_onednn(&model, options, &reference);
        for (int i = 0; i < COUNT_OF(isas) && !is_on_onednn; i++) {
            if (!choose_isa(isas[i])) continue;
            options.backend = "cpu";
            options.is_fast = false;
            setenv("PLANISH_PAIRED", (seed + i) % 4 ? "1" : "0", 1);
            options.threads = 1 + (seed + i) % 3;
            const RunResult run = run_module(parse_text(model.text), options);
            const char *about =
                format_text("%s\non %s, %d threads, as %s", model.text, isas[i], options.threads, run.kernels);
            expect_same_outputs(&run, &reference, model.tolerance, about);
            options.is_fast = model.has_products;
            if (options.is_fast) {
                const RunResult fast = run_module(parse_text(model.text), options);
                expect_same_outputs(&fast, &reference, FAST_TOLERANCE, format_text("%s, in int16", about));
            }
            if (model.kernel && has_elements(&run) && !strstr(run.kernels, model.kernel))
                fail_msg("no %s in %s", model.kernel, about);
            for (int k = 0; k < MOST_EXPECTED; k++)
                if (unseen[k] && strstr(run.kernels, unseen[k])) unseen[k] = NULL;
        }
    }
    unsetenv("PLANISH_ISA");
    unsetenv("PLANISH_PAIRED");
    if (first_unseen(unseen)) fail_msg("no model ran on %s", first_unseen(unseen));
}
