#include "convert/open_steps.h"
#include "formats/foreign/files.h"
#include "formats/foreign/foreign.h"
#include "formats/mxnet/mxnet.h"
#include "formats/onnx/onnx.h"
#include "formats/paddle/paddle.h"
#include "formats/tensorflow/tensorflow.h"
#include "formats/tflite/tflite.h"
#include "ops/ops.h"

typedef struct {
    const char *name;
    bool (*recognizes)(Bytes file);
    Status (*read)(Diag *diag, Module *module, Bytes file, const OpenOptions *options);
    /* In place of `read`, for a framework: it cuts the graph and shapes the inputs itself, in foreign_convert(). */
    Status (*read_framework)(Diag *diag, Arena *scratch, Module *module, Bytes file, const ReadOptions *options);
    bool takes_weights, has_signatures;
    bool (*recognizes_weights)(Bytes file);
    const char *export_advice; /* for weights without a graph */
} Format;

static Status read_onnx(Diag *diag, Module *module, Bytes file, const OpenOptions *options) {
    return onnx_read(diag, module, file, options->path);
}

static Status read_tflite(Diag *diag, Module *module, Bytes file, const OpenOptions *options) {
    return tflite_read(diag, module, file, options->signature, !options->shape_count);
}

static const Format formats[] = {
    {"TFLite", tflite_recognizes, read_tflite, .has_signatures = true},
    {"Circle", circle_recognizes, read_tflite, .has_signatures = true},
    /* Before ONNX, since a SavedModel starts like an ONNX model. */
    {"TensorFlow", tensorflow_recognizes, NULL, tensorflow_read, true, true, tensorflow_recognizes_weights,
     "load them into their model, and export that with tf.saved_model.save or Keras's model.export"},
    {"ONNX", onnx_recognizes, read_onnx},
    {"Paddle", paddle_recognizes, .read_framework = paddle_read, .takes_weights = true,
     .recognizes_weights = paddle_is_weights, .export_advice = "export the whole model with paddle.jit.save"},
    {"MXNet", mxnet_recognizes, .read_framework = mxnet_read, .takes_weights = true,
     .recognizes_weights = mxnet_is_params, .export_advice = "export the whole model with HybridBlock.export"},
};

static const Format *format_of(Bytes file) {
    for (int i = 0; i < COUNT_OF(formats); i++)
        if (formats[i].recognizes(file)) return &formats[i];
    return NULL;
}

static bool is_framework_graph(Bytes file) {
    const Format *format = format_of(file);
    return format && format->read_framework;
}

static Status shape_inputs(Diag *diag, Graph *graph, const ReadOptions *options) {
    return override_shapes(diag, graph->module->arena, graph, options->host);
}

/* Users may name a framework's folder, or its file of weights, in place of the graph. */
static Status find_graph(Diag *diag, Arena *scratch, ReadOptions *options, const Format *of_weights) {
    const char *given = options->path;
    Paths found = {0};
    if (given && !of_weights) TRY(find_files(diag, scratch, given, NULL, is_framework_graph, &found));
    if (given && of_weights) {
        TRY(find_files(diag, scratch, path_folder(scratch, given), given, of_weights->recognizes, &found));
        if (!found.count && strstr(given, "variables.index")) /* a SavedModel's lie in a folder of their own */
            TRY(find_files(diag, scratch, path_join(scratch, path_folder(scratch, given), ".."), NULL,
                           of_weights->recognizes, &found));
        if (!options->weights) options->weights = given;
    }
    if (found.count > 1)
        return fail_as(ERROR_ARGUMENT, diag, "several models fit: %s; name one", list_paths(scratch, found));
    if (!found.count && of_weights)
        return fail(diag, "it holds %s weights, but no graph lies beside it; %s", of_weights->name,
                    of_weights->export_advice);
    if (!found.count)
        return fail_as(ERROR_FILE, diag, "it is a folder, and holds no TensorFlow, Paddle or MXNet model");
    options->path = found.items[0];
    return OK;
}

static Status map_graph(Diag *diag, Arena *scratch, Module *module, ReadOptions *options, Bytes *file) {
    if (options->path && file_is_folder(options->path)) TRY(find_graph(diag, scratch, options, NULL));
    if (options->path) TRY(file_map(diag, module->weights, options->path, file));
    if (format_of(*file)) return OK;
    for (int i = 0; i < COUNT_OF(formats); i++) {
        if (!formats[i].recognizes_weights || !formats[i].recognizes_weights(*file)) continue;
        TRY(find_graph(diag, scratch, options, &formats[i]));
        return file_map(diag, module->weights, options->path, file);
    }
    return OK;
}

static Status adjust_graph(Diag *diag, Arena *scratch, Graph *graph, const OpenOptions *options) {
    const bool is_cut = options->input_count || options->output_count;
    if (is_cut) TRY(cut_graph(diag, scratch, graph, options));
    const bool freezes =
        (options->freezes_defaults || !options->keeps_overridable_weights) && !graph->module->state_count;
    const bool has_frozen = freezes && freeze_weights(scratch, graph, options->freezes_defaults);
    TRY(override_shapes(diag, scratch, graph, options));
    if (!is_cut && !has_frozen && !options->shape_count) return OK;
    FOR_EACH_NODE (node, graph)
        TRY(node_infer(diag, node));
    return OK;
}

static Status read_model(Diag *diag, Arena *scratch, Module *module, const OpenOptions *options) {
    ReadOptions request = {options->path,    options->weights,      options->signature,    options->inputs,
                           options->outputs, options->input_count,  options->output_count, shape_inputs,
                           options,          options->only_inspects};
    Bytes file = {options->bytes, options->size};
    TRY(map_graph(diag, scratch, module, &request, &file));
    const Format *format = format_of(file);
    if (!format) return refuse_file(diag, file);
    if (options->weights && !format->takes_weights)
        return fail_as(ERROR_ARGUMENT, diag, "%s models name their own weights, so none can be given", format->name);
    if (options->signature && !format->has_signatures)
        return fail_as(ERROR_ARGUMENT, diag, "%s models have no signatures, so none can be chosen", format->name);
    module->format = format->name;
    module->file_bytes = (int64_t)file.size;
    if (format->read_framework) return format->read_framework(diag, scratch, module, file, &request);
    TRY(format->read(diag, module, file, options));
    return adjust_graph(diag, scratch, module->graph, options);
}

Status open_model(Diag *diag, Arena *arena, const OpenOptions *options, Module **module) {
    Module *opened = module_create(arena, &core_ops);
    Arena *scratch = arena_create(opened->arena);
    Status status = read_model(diag, scratch, opened, options);
    if (status == OK && options->layout) status = change_layout(diag, scratch, opened->graph, options->layout);
    arena_destroy(status == OK ? scratch : opened->arena);
    *module = status == OK ? opened : NULL;
    TRY_IN(status, diag, "%s", options->path ? options->path : "the model in memory");
    return OK;
}

Status open_tensor(Diag *diag, Arena *arena, const char *path, const char **name, Tensor *tensor) {
    Arena *scratch = arena_create(arena);
    Bytes file;
    Status status = file_map(diag, scratch, path, &file);
    if (status == OK) status = onnx_read_tensor(diag, scratch, file, path, name, tensor);
    if (status == OK) {
        *name = arena_strdup(arena, *name);
        *tensor = tensor_copy(arena, tensor);
    }
    arena_destroy(scratch);
    TRY_IN(status, diag, "%s", path);
    return OK;
}
