/* Tensor data in files beside the model. A model is untrusted, so it may name no file outside its folder. */
#include "formats/onnx/tensor.h"

typedef struct {
    const char *location;
    uint64_t offset, length; /* a length of 0 is not given */
} Extent;

static Status parse_size(TensorReader *r, const char *key, Bytes text, uint64_t *size) {
    bool is_valid = text.size > 0;
    *size = 0;
    for (size_t i = 0; i < text.size && is_valid; i++) {
        const unsigned digit = (unsigned)text.data[i] - '0';
        is_valid = digit <= 9 && *size <= ((uint64_t)INT64_MAX - digit) / 10;
        *size = *size * 10 + digit;
    }
    if (is_valid) return OK;
    return fail(r->diag, "its external data has the %s '%s', but a number of bytes was expected", key,
                bytes_text(r->scratch, text));
}

static Status read_extent(TensorReader *r, Bytes tensor, Extent *extent) {
    *extent = (Extent){.location = ""};
    FOR_EACH_ITEM (entry, tensor, TENSOR_EXTERNAL_DATA) {
        TRY(proto_check(r->diag, entry, "an entry of external data"));
        const Bytes key = proto_bytes(entry, ENTRY_KEY), value = proto_bytes(entry, ENTRY_VALUE);
        if (bytes_are(key, "location")) extent->location = bytes_text(r->scratch, value);
        if (bytes_are(key, "offset")) TRY(parse_size(r, "offset", value, &extent->offset));
        if (bytes_are(key, "length")) TRY(parse_size(r, "length", value, &extent->length));
    }
    return *extent->location ? OK : fail(r->diag, "its data is external, but no file is named");
}

/* Links may also lead to where the model itself really lies: Hugging Face's cache links both into a folder of blobs. */
static Status resolve_location(TensorReader *r, const char *location, const char **resolved) {
    Diag *diag = r->diag;
    if (!r->path || !file_is_regular(r->path))
        return fail_as(ERROR_ARGUMENT, diag, "a model from memory or a pipe has no folder; open it by its path");
    const char *folder, *model;
    TRY(path_resolve(diag, r->scratch, path_folder(r->scratch, r->path), &folder));
    TRY(path_resolve(diag, r->scratch, r->path, &model));
    const char *path = path_join(r->scratch, folder, location);
    if (path_resolve(diag, r->scratch, path, resolved) != OK) {
        const Diag cause = *diag;
        return fail_as(ERROR_FILE, diag, "%s; it was expected beside the model, at %s", cause.message, path);
    }
    if (!path_is_inside(*resolved, folder) && !path_is_inside(*resolved, path_folder(r->scratch, model)))
        return fail(diag, "a link leads it out of the model's folder, where it must stay");
    return file_is_regular(*resolved) ? OK : fail_as(ERROR_FILE, diag, "it is not a regular file");
}

/* Locations are relative and resolved paths are absolute, so one map serves both. */
static Status map_once(TensorReader *r, const char *location, Bytes *contents) {
    if (!path_stays_below(location))
        return fail(r->diag, "the path must stay inside the model's folder: not absolute, and without '..'");
    Bytes *file = map_get_text(&r->files, location);
    if (!file) {
        const char *resolved;
        TRY(resolve_location(r, location, &resolved));
        file = map_get_text(&r->files, resolved);
        if (!file) {
            file = NEW(r->scratch, Bytes);
            TRY(file_map(r->diag, r->weights, resolved, file));
            r->external_bytes += (int64_t)file->size;
        }
        *map_slot_text(r->scratch, &r->files, resolved) = file;
        *map_slot_text(r->scratch, &r->files, location) = file;
    }
    *contents = *file;
    return OK;
}

static Status locate(TensorReader *r, const Extent *extent, size_t size, Bytes *data) {
    if (extent->length && extent->length != size)
        return fail(r->diag, "the length is given as %" PRIu64 " bytes, but the tensor needs %zu", extent->length,
                    size);
    Bytes file;
    TRY(map_once(r, extent->location, &file));
    if (is_git_lfs_pointer(file))
        return fail_as(ERROR_FILE, r->diag, "it is a Git LFS pointer, not the data; fetch that with `git lfs pull`");
    if (extent->offset > file.size || size > file.size - extent->offset)
        return fail_as(ERROR_FILE, r->diag,
                       "the file is cut short: it has %zu bytes, but at least %" PRIu64 " were expected", file.size,
                       extent->offset + size);
    *data = (Bytes){file.data + extent->offset, size};
    return OK;
}

Status onnx_external_data(TensorReader *r, Bytes message, size_t size, Bytes *data) {
    Extent extent;
    TRY(read_extent(r, message, &extent));
    TRY_IN(locate(r, &extent, size, data), r->diag, "external data '%s'", extent.location);
    return OK;
}
