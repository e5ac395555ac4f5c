/* Loads a model of any format and runs it, and then does one of the other jobs with it. */
#include "base/map.h"
#include "convert/seeded.h"
#include "harness.h"

#include <stdlib.h>

enum { ALLOCATIONS_FOR_A_JOB = 200000, ALLOCATIONS_FOR_RUNS = 5000 };

/* The parts of an input, after its options. */
static const char *const file_names[] = {"model", "w.bin", "variables/variables.index",
                                         "variables/variables.data-00000-of-00001"};

/* From lines such as "shape x=1,3". None may name a file, or start threads. */
static planish_options *make_options(Bytes lines) {
    static const char *const keys[] = {"shape", "input", "output", "signature", "layout", "opset"};
    planish_options *options;
    if (planish_options_create(&options, NULL)) abort();
    planish_options_set(options, "threads", "1", NULL);
    char *text = strndup((const char *)lines.data, lines.size);
    for (char *rest = text, *value; (value = strsep(&rest, "\n"));) {
        const char *key = strsep(&value, " ");
        for (int i = 0; value && i < COUNT_OF(keys); i++)
            if (same_text(key, keys[i])) planish_options_set(options, key, value, NULL);
    }
    free(text);
    return options;
}

static Status seed_input(Arena *arena, const planish_port *port, int64_t free_size, Style *style,
                         planish_tensor *input) {
    Tensor *tensor = NEW(arena, Tensor);
    Shape shape = {.rank = port->rank < 0 ? 2 : port->rank};
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = port->rank < 0 || port->shape[i] < 0 ? free_size : port->shape[i];
    TRY(tensor_allocate(&(Diag){0}, arena, port->dtype ? (DType)port->dtype : DT_F32, &shape, tensor));
    fill_seeded(tensor, &(Hints){0}, style);
    *input = (planish_tensor){(planish_dtype)tensor->dtype, shape.rank, tensor->shape.dims, tensor->data};
    static const int64_t one = 1;
    if (port->is_sequence)
        *input = (planish_tensor){input->dtype, 1, &one, arena_copy(arena, input, sizeof *input), PLANISH_SEQUENCE};
    return OK;
}

typedef struct {
    Arena *arena;
    planish_model *model;
    planish_runner *runner;
} Runs;

/* Free sizes grow, so that a plan is revised too. */
static Status run_at_three_sizes(void *context) {
    static const IntStyle int_styles[] = {INTS_WIDE, INTS_BITS, INTS_COUNTING};
    const Runs *runs = context;
    const planish_summary *summary = planish_model_summary(runs->model);
    planish_tensor *inputs = NEW_ARRAY(runs->arena, planish_tensor, summary->input_count);
    for (int round = 0; round < COUNT_OF(int_styles); round++) {
        Style style = {.ints = int_styles[round]};
        for (int i = 0; i < summary->input_count; i++)
            TRY(seed_input(runs->arena, planish_model_input(runs->model, i), 1 + round * 2, &style, &inputs[i]));
        planish_error error;
        if (!succeeds(planish_run(runs->runner, inputs, summary->input_count, &error), &error)) continue;
        for (int i = 0; i < summary->output_count; i++)
            read_all_of(planish_result(runs->runner, i));
    }
    return OK;
}

static planish_status load_and_run(const planish_options *options) {
    planish_error error;
    Runs runs = {0};
    const planish_status status = planish_load(fuzz_path("model").text, options, &runs.model, &error);
    if (!succeeds(status, &error)) return status;
    allow_allocations(ALLOCATIONS_FOR_RUNS);
    runs.arena = arena_create(NULL);
    if (succeeds(planish_runner_create(runs.model, &runs.runner, &error), &error))
        catch_out_of_memory(&(Diag){0}, run_at_three_sizes, &runs);
    planish_runner_free(runs.runner);
    planish_model_free(runs.model);
    arena_destroy(runs.arena);
    return status;
}

static void convert(planish_options *options, const char *destination, const char *verify) {
    planish_error error;
    planish_options_set(options, "verify", verify, NULL);
    succeeds(planish_convert(fuzz_path("model").text, fuzz_path(destination).text, options, NULL, &error), &error);
    put_file(destination, (Bytes){0});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    allow_allocations(ALLOCATIONS_FOR_A_JOB);
    Bytes input = {data, size};
    planish_options *options = make_options(take_part(&input));
    for (int i = 0; i < COUNT_OF(file_names); i++)
        put_file(file_names[i], take_part(&input));

    const planish_status status = load_and_run(options);
    allow_allocations(ALLOCATIONS_FOR_A_JOB);
    /* A model with unknown operators does not run, but may convert. */
    if (status == PLANISH_OK || status == PLANISH_ERROR_UNSUPPORTED) {
        const uint64_t choice = hash_bytes(data, size) % 16;
        if (choice < 10) {
            convert(options, choice % 2 ? "result.onnx" : "result.tflite", choice < 2 ? "true" : "false");
        } else {
            planish_options_set(options, "backend", "reference", NULL);
            load_and_run(options);
        }
    }
    planish_options_free(options);
    return 0;
}
