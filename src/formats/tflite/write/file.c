/* Streams an encoded model into its file. At most one tensor is ever held in a new layout. */
#include "formats/tflite/write.h"
#include "formats/tflite/write/encode.h"
#include "formats/wire/zip.h"
#include "ir/walk.h"

static Status stream_blob(FileStream *s, Arena *scratch, const Blob *blob, int64_t tail_start) {
    Tensor tensor = *blob->tensor;
    const size_t size = tensor_bytes(&tensor);
    const uint32_t length = (uint32_t)size;
    TRY(stream_padding(s, tail_start + blob->offset - (int64_t)sizeof length));
    TRY(stream_bytes(s, (Bytes){(const uint8_t *)&length, sizeof length}));
    if (blob->perm) {
        arena_reset(scratch);
        tensor.shape = shape_permute(&tensor.shape, blob->perm);
        tensor.data = arena_data(scratch, size);
        tensor_fill_from(&tensor, blob->tensor->data, permuted_strides(&blob->tensor->shape, blob->perm));
        arena_release_file_pages(s->weights, blob->tensor->data, size);
    }
    return stream_bytes(s, (Bytes){tensor.data, size});
}

static Status stream_model(FileStream *s, Arena *arena, const Module *module) {
    const Encoding encoding = tflite_encode(arena, module);
    const int64_t tail_start = (int64_t)encoding.head.size;
    if (tail_start > FLAT_MAX_SIZE)
        return fail_as(ERROR_UNSUPPORTED, s->diag,
                       "even without its weights the model passes FlatBuffers' limit of 2 GB");
    TRY(stream_bytes(s, encoding.head));
    Arena *scratch = arena_create(arena);
    for (int i = 0; i < encoding.blobs.count; i++)
        TRY(stream_blob(s, scratch, &encoding.blobs.items[i], tail_start));
    TRY(stream_padding(s, tail_start + encoding.tail_size));
    if (module->archive.size) {
        const Bytes archive = zip_moved(arena, module->archive, s->size);
        if (!archive.size)
            return fail_as(ERROR_UNSUPPORTED, s->diag, "the files that the model carries cannot lie past 4 GB");
        TRY(stream_bytes(s, archive));
    }
    return output_close(s->diag, s->output);
}

Status tflite_write_file(Diag *diag, Arena *arena, const Module *module, const char *path, ModelFiles *files) {
    *files = (ModelFiles){0};
    TRY(output_create(diag, arena, path, &files->model));
    FileStream s = {diag, module->weights, files->model};
    Arena *scratch = arena_create(arena);
    const Status status = stream_model(&s, scratch, module);
    arena_destroy(scratch);
    files->size = s.size;
    return status;
}
