/* The files of weights: records without names, in one file or in a file each. */
#include "formats/foreign/files.h"
#include "formats/paddle/reader.h"
#include "formats/wire/stream.h"
#include "ir/raw.h"

#include <stdlib.h>

enum { MAX_LOD_LEVELS = 8 };

/* Skips the versions and the sequence offsets. False if it is no record. */
static bool read_header(Stream *stream, Bytes *description) {
    if (stream_u32(stream)) return false;
    const uint64_t levels = stream_u64(stream);
    if (levels > MAX_LOD_LEVELS) return false;
    for (uint64_t i = 0; i < levels; i++)
        stream_bytes(stream, stream_u64(stream));
    if (stream_u32(stream)) return false;
    *description = stream_bytes(stream, stream_u32(stream));
    return paddle_is_tensor_type(*description);
}

bool paddle_is_weights(Bytes file) { return read_header(&(Stream){file}, &(Bytes){0}); }

static Status read_record(Diag *diag, Arena *arena, Stream *stream, const Type *expected, Tensor *tensor) {
    Bytes description;
    Type type;
    if (!read_header(stream, &description))
        return fail(diag, stream->is_cut ? "the file ends before it" : "its record is damaged");
    TRY(paddle_read_tensor_type(diag, description, &type));
    if (!type.dtype) return fail_as(ERROR_UNSUPPORTED, diag, "its element type is not supported");
    TRY(tensor_describe(diag, type.dtype, &type.shape, tensor));
    const Dim count = shape_product(NULL, &expected->shape, 0, expected->shape.rank);
    const bool fits =
        shape_equal(&type.shape, &expected->shape) || !dim_is_const(count) || (count == 1 && tensor->count == 1);
    if (!fits || type.dtype != expected->dtype)
        return fail(diag, "it is %s%s, but the graph needs %s%s; these may be another model's weights",
                    dtype_name(type.dtype), shape_text(&type.shape).text, dtype_name(expected->dtype),
                    shape_text(&expected->shape).text);
    const Bytes raw = stream_bytes(stream, tensor_bytes(tensor));
    if (stream->is_cut) return fail(diag, "the file ends inside it");
    tensor_from_raw(arena, raw.data, tensor);
    return OK;
}

static Status read_file(PaddleReader *r, Module *module, const char *path, const PaddleWeight *weights, int count) {
    Stream stream = {0};
    TRY(file_map(r->diag, module->weights, path, &stream.rest));
    if (is_git_lfs_pointer(stream.rest))
        return fail(r->diag, "this is a Git LFS pointer; fetch the file with `git lfs pull`");
    module->file_bytes += (int64_t)stream.rest.size;
    for (int i = 0; i < count; i++) {
        Tensor tensor;
        TRY_IN(read_record(r->diag, module->weights, &stream, &weights[i].type, &tensor), r->diag, "weight '%s'",
               weights[i].name);
        foreign_add_constant(r->arena, &r->graph, weights[i].name, &tensor);
    }
    return stream.rest.size ? fail(r->diag, "it holds more than the graph's %d weights", count) : OK;
}

static Status read_folder(PaddleReader *r, Module *module, const char *folder) {
    for (int i = 0; i < r->weights.count; i++) {
        const PaddleWeight *weight = &r->weights.items[i];
        if (!path_stays_below(weight->name))
            return fail(r->diag, "the weight '%s' lies outside the folder", weight->name);
        const char *path = path_join(r->arena, folder, weight->name);
        if (!file_is_regular(path)) return fail_as(ERROR_FILE, r->diag, "the weight's file %s is missing", path);
        TRY_IN(read_file(r, module, path, weight, 1), r->diag, "%s", path);
    }
    return OK;
}

static bool has_a_file_each(PaddleReader *r, const char *folder) {
    for (int i = 0; i < r->weights.count; i++) {
        const char *name = r->weights.items[i].name;
        if (path_stays_below(name) && file_is_regular(path_join(r->arena, folder, name))) return true;
    }
    return false;
}

/* For those who only look at the graph. All the weights share their zeros. */
static Status stand_in_for_weights(PaddleReader *r, Module *module) {
    Tensor *tensors = NEW_ARRAY(r->arena, Tensor, r->weights.count);
    int64_t largest = 0;
    for (int i = 0; i < r->weights.count; i++) {
        const Type *type = &r->weights.items[i].type;
        if (!type->dtype) return fail(r->diag, "the weight '%s' has no known type", r->weights.items[i].name);
        TRY(tensor_describe(r->diag, type->dtype, &type->shape, &tensors[i]));
        largest = max_i64(largest, (int64_t)tensor_bytes(&tensors[i]));
    }
    void *zeros = arena_array(module->weights, largest, 1);
    for (int i = 0; i < r->weights.count; i++) {
        tensors[i].data = zeros;
        foreign_add_constant(r->arena, &r->graph, r->weights.items[i].name, &tensors[i]);
    }
    return OK;
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const PaddleWeight *)a)->name, ((const PaddleWeight *)b)->name);
}

static Status add_weights(PaddleReader *r, Module *module, const ReadOptions *options) {
    const char *folder = options->path ? path_folder(r->arena, options->path) : NULL, *path;
    if (options->weights) folder = file_is_folder(options->weights) ? options->weights : NULL;
    if (folder && (options->weights || has_a_file_each(r, folder))) return read_folder(r, module, folder);
    TRY(find_weights(r->diag, r->arena, options->path, options->weights, paddle_is_weights, &path));
    if (!path && options->only_inspects) return stand_in_for_weights(r, module);
    if (!path)
        return fail_as(
            ERROR_FILE, r->diag,
            "its %d weights, such as '%s', are missing; put its .pdiparams file beside it, or give --weights",
            r->weights.count, r->weights.items->name);
    TRY_IN(read_file(r, module, path, r->weights.items, r->weights.count), r->diag, "%s", path);
    return OK;
}

Status paddle_read_weights(PaddleReader *r, Module *module, const ReadOptions *options) {
    if (!r->weights.count) return OK;
    qsort(r->weights.items, (size_t)r->weights.count, sizeof(PaddleWeight), by_name);
    /* They go first, since operators may write their names again. */
    const ForeignGraph operators = r->graph;
    r->graph.nodes.items = NULL;
    r->graph.nodes.count = r->graph.nodes.capacity = 0;
    TRY(add_weights(r, module, options));
    for (int i = 0; i < operators.nodes.count; i++)
        VEC_PUSH(r->arena, r->graph.nodes, operators.nodes.items[i]);
    return OK;
}
