#include "support.h"

#include "formats/onnx/write.h"
#include "ir/verify.h"

#include <math.h>
#include <stdlib.h>

enum { DEFAULT_SIZE = 3 };

Diag test_diag;

Arena *test_arena(void) {
    static Arena *arena;
    if (!arena) arena = arena_create(NULL);
    return arena;
}

void test_arena_reset(void) { arena_reset(test_arena()); }

static void expect_ok_for(Status status, const char *text) {
    if (status != OK) fail_msg("%s\n%s", test_diag.message, text);
}

void expect_ok(Status status) { expect_ok_for(status, ""); }

Module *parse_text(const char *text) {
    Module *module;
    expect_ok_for(module_parse(&test_diag, test_arena(), &core_ops, text, &module), text);
    expect_ok_for(module_verify(&test_diag, module), text);
    return module;
}

Bytes text_to_onnx(const char *text) {
    Module *module = parse_text(text);
    const Target *target;
    Bytes bytes;
    expect_ok(onnx_target(&test_diag, module, 21, &target));
    expect_ok(onnx_lower(&test_diag, module, target));
    expect_ok(onnx_write_memory(&test_diag, test_arena(), module, &bytes));
    return bytes;
}

const char *print_module(const Module *module, TextStyle style) {
    Text text = text_start(test_arena());
    graph_print(&text, module->graph, style);
    return text.data;
}

static int64_t size_named(const char *sizes, const char *name) {
    if (!sizes || !name) return DEFAULT_SIZE;
    const char *key = format_text(" %s=", name), *found = strstr(format_text(" %s", sizes), key);
    return found ? strtoll(found + strlen(key), NULL, 10) : DEFAULT_SIZE;
}

static const Tensor *const *seeded_inputs(const Module *module, const RunOptions *options) {
    const Graph *graph = module->graph;
    const Tensor **inputs = NEW_ARRAY(test_arena(), const Tensor *, graph->inputs.count);
    uint64_t seed = ~options->seed; /* the text's random constants start from 0 */
    for (int i = 0; i < graph->inputs.count; i++) {
        if (graph->inputs.items[i]->default_value) continue;
        Type type = graph->inputs.items[i]->type;
        if (!is_plain_tensor(&type) || !is_ranked(&type) || type.dtype == DT_STRING)
            fail_msg("input %d needs a default value", i);
        for (Dim *d = type.shape.dims; d < type.shape.dims + type.shape.rank; d++)
            if (!dim_is_const(*d)) *d = size_named(options->sizes, dim_parts(module->dims, *d).name);
        Tensor *tensor = NEW(test_arena(), Tensor);
        expect_ok(tensor_allocate(&test_diag, test_arena(), type.dtype, &type.shape, tensor));
        const bool is_float = dtype_is_float(type.dtype);
        tensor_fill_random(tensor, &seed, is_float ? -1 : 0, is_float ? 1 : 3);
        inputs[i] = tensor;
    }
    return inputs;
}

RunResult run_module(Module *module, RunOptions options) {
    const char *listing = print_module(module, TEXT_LISTING);
    RunResult result = {.output_count = module->graph->sink->in_count, .profile.arena = test_arena()};
    const RunRequest request = {.inputs = seeded_inputs(module, &options),
                                .outputs = NEW_ARRAY(test_arena(), Tensor, result.output_count),
                                .arena = test_arena(),
                                .profile = &result.profile};
    const PrepareOptions prepare = {.backend = options.backend,
                                    .is_fast = options.is_fast,
                                    .is_bf16 = options.is_bf16,
                                    .threads = options.threads ? options.threads : 1,
                                    .skip = &options.skip,
                                    .skip_count = options.skip != NULL};
    Program *program;
    expect_ok_for(prepare_program(&test_diag, module, &prepare, &program), listing);
    expect_ok_for(program_run(&test_diag, program, &request), listing);

    Text kernels = text_start(test_arena());
    for (int i = 0; i < result.profile.steps.count; i++) {
        const StepProfile *step = &result.profile.steps.items[i];
        text_printf(&kernels, "%s%s/%s", i ? " " : "", step->backend, step->kernel);
    }
    result.outputs = request.outputs;
    result.kernels = kernels.data;
    return result;
}

static double float_error(const Tensor *actual, const Tensor *expected) {
    const double *a = tensor_reals(test_arena(), actual), *e = tensor_reals(test_arena(), expected);
    double difference = 0, norm = 0;
    for (int64_t i = 0; i < expected->count; i++) {
        if (isfinite(a[i]) && isfinite(e[i])) {
            difference += (a[i] - e[i]) * (a[i] - e[i]);
            norm += e[i] * e[i];
        } else if (isnan(e[i]) ? !isnan(a[i]) : a[i] != e[i]) {
            return INFINITY;
        }
    }
    return difference == 0 ? 0 : sqrt(difference / norm);
}

double tensor_error(const Tensor *actual, const Tensor *expected) {
    if (actual->is_absent || expected->is_absent) return actual->is_absent == expected->is_absent ? 0 : INFINITY;
    if (actual->dtype != expected->dtype || actual->is_sequence != expected->is_sequence ||
        !shape_equal(&actual->shape, &expected->shape))
        return INFINITY;
    if (expected->is_sequence) {
        double worst = 0;
        for (int64_t i = 0; i < expected->count; i++)
            worst = fmax(worst, tensor_error((Tensor *)actual->data + i, (Tensor *)expected->data + i));
        return worst;
    }
    if (dtype_is_float(expected->dtype)) return float_error(actual, expected);
    return tensor_same_bytes(actual, expected) ? 0 : INFINITY;
}

void expect_same_outputs(const RunResult *actual, const RunResult *expected, double tolerance, const char *text) {
    assert_int_equal(actual->output_count, expected->output_count);
    for (int i = 0; i < expected->output_count; i++) {
        const Tensor *a = &actual->outputs[i], *e = &expected->outputs[i];
        const double error = tensor_error(a, e);
        if (!(error <= tolerance))
            fail_msg("output %d, %s%s against %s%s, has an error of %g, above %g\nkernels: %s\n%s", i,
                     dtype_name(a->dtype), shape_text(&a->shape).text, dtype_name(e->dtype), shape_text(&e->shape).text,
                     error, tolerance, actual->kernels, text);
    }
}

RunResult check_against_reference(const char *text, RunOptions options) {
    const RunResult actual = run_module(parse_text(text), options);
    const RunOptions plain = {.sizes = options.sizes, .seed = options.seed, .backend = "reference"};
    const RunResult expected = run_module(parse_text(text), plain);
    expect_same_outputs(&actual, &expected, options.tolerance, text);
    return actual;
}
