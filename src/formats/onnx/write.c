/* Puts an encoded model into memory or into files. */
#include "formats/onnx/write.h"

#include "formats/onnx/writer.h"

enum { PAGE_BYTES = 4096 };

static Encoder encode(Storage *storage) {
    Writer w = {storage->arena, storage->module, storage, encoder_start(storage->arena)};
    onnx_encode_model(&w);
    return w.e;
}

static Bytes join_pieces(Arena *arena, const Encoder *e) {
    uint8_t *data = arena_data(arena, encoder_size(e));
    size_t size = 0;
    for (int i = 0; i < encoder_piece_count(e); i++) {
        const Bytes piece = encoder_piece(e, i);
        copy_bytes(data + size, piece.data, piece.size);
        size += piece.size;
    }
    return (Bytes){data, size};
}

Status onnx_write_memory(Diag *diag, Arena *arena, const Module *module, Bytes *bytes) {
    Storage storage = {arena_create(arena), module};
    const Encoder e = encode(&storage);
    const bool fits = encoder_size(&e) <= PROTO_MAX_SIZE;
    if (fits) *bytes = join_pieces(arena, &e);
    arena_destroy(storage.arena);
    if (fits) return OK;
    return fail_as(ERROR_UNSUPPORTED, diag, "a model of more than 2 GB needs external data; write it to a file");
}

/* Runtimes map a tensor that starts on a page, and copy others. */
static Status stream_tensor(FileStream *s, Storage *storage, Bytes data) {
    void **offset = map_slot(storage->arena, &storage->offsets, &data, sizeof data);
    if (*offset) return OK;
    const int64_t start = round_up(s->size, data.size >= 64 * PAGE_BYTES ? PAGE_BYTES : DATA_ALIGNMENT);
    *offset = arena_copy(storage->arena, &start, sizeof start);
    TRY(stream_padding(s, start));
    return stream_bytes(s, data);
}

/* Writes the large tensors, which are what `whole` borrows. The file is named after its contents: so the same input
 * gives the same bytes, and the model that is about to be replaced never loses its own data. */
static Status write_data(Diag *diag, Arena *arena, Storage *storage, const Encoder *whole, const char *path,
                         ModelFiles *files) {
    uint64_t hash = 0;
    TRY(output_create(diag, arena, path, &files->data));
    FileStream s = {diag, storage->module->weights, files->data, .hash = &hash};
    for (int i = 0; i < whole->splices.count; i++)
        TRY(stream_tensor(&s, storage, whole->splices.items[i].bytes));
    TRY(output_close(diag, files->data));
    files->size = s.size;
    files->data_path = arena_printf(arena, "%s.%016" PRIx64 ".data", path, hash);
    const char *slash = strrchr(files->data_path, '/');
    storage->location = slash ? slash + 1 : files->data_path;
    return output_stage_as(diag, files->data, files->data_path);
}

static Status write_files(Diag *diag, Arena *arena, Storage *storage, const char *path, ModelFiles *files) {
    TRY(output_create(diag, arena, path, &files->model));
    Encoder e = encode(storage);
    if (encoder_size(&e) > PROTO_MAX_SIZE) {
        TRY(write_data(diag, arena, storage, &e, path, files));
        e = encode(storage);
    }
    if (encoder_size(&e) > PROTO_MAX_SIZE)
        return fail_as(ERROR_UNSUPPORTED, diag, "even without its weights the model passes protobuf's limit of 2 GB");
    FileStream s = {diag, storage->module->weights, files->model};
    for (int i = 0; i < encoder_piece_count(&e); i++)
        TRY(stream_bytes(&s, encoder_piece(&e, i)));
    files->size += s.size;
    return output_close(diag, files->model);
}

Status onnx_write_files(Diag *diag, Arena *arena, const Module *module, const char *path, ModelFiles *files) {
    *files = (ModelFiles){0};
    Storage storage = {arena_create(arena), module};
    const Status status = write_files(diag, arena, &storage, path, files);
    arena_destroy(storage.arena);
    return status;
}
