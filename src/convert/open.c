#include "convert/open_steps.h"
#include "formats/onnx/onnx.h"
#include "ops/ops.h"

typedef struct {
    const char *name;
    bool (*recognizes)(Bytes file);
    Status (*read)(Diag *diag, Module *module, Bytes file, const char *path);
} Format;

static const Format formats[] = {
    {"ONNX", onnx_recognizes, onnx_read},
};

static Status read_as(Diag *diag, Module *module, const Format *format, Bytes file, const OpenOptions *options) {
    if (options->weights)
        return fail_as(ERROR_ARGUMENT, diag, "%s models name their own weights, so none can be given", format->name);
    if (options->signature)
        return fail_as(ERROR_ARGUMENT, diag, "%s models have no signatures, so none can be chosen", format->name);
    module->format = format->name;
    module->file_bytes = (int64_t)file.size;
    return format->read(diag, module, file, options->path);
}

static Status read_file(Diag *diag, Module *module, const OpenOptions *options) {
    Bytes file = {options->bytes, options->size};
    if (options->path) TRY(file_map(diag, module->weights, options->path, &file));
    for (int i = 0; i < COUNT_OF(formats); i++)
        if (formats[i].recognizes(file)) return read_as(diag, module, &formats[i], file, options);
    return refuse_file(diag, file);
}

static Status adjust_graph(Diag *diag, Arena *scratch, Graph *graph, const OpenOptions *options) {
    const bool is_cut = options->input_count || options->output_count;
    if (is_cut) TRY(cut_graph(diag, scratch, graph, options));
    const bool has_frozen = !options->keeps_overridable_weights && freeze_weights(scratch, graph);
    TRY(override_shapes(diag, scratch, graph, options));
    if (!is_cut && !has_frozen && !options->shape_count) return OK;
    FOR_EACH_NODE (node, graph)
        TRY(node_infer(diag, node));
    return OK;
}

Status open_model(Diag *diag, Arena *arena, const OpenOptions *options, Module **module) {
    Module *opened = module_create(arena, &core_ops);
    Arena *scratch = arena_create(opened->arena);
    Status status = read_file(diag, opened, options);
    if (status == OK) status = adjust_graph(diag, scratch, opened->graph, options);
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
