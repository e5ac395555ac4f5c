/* Checkpoints: a sorted table of keys, whose entries point into files of raw data. */
#include "formats/tensorflow/reader.h"
#include "formats/tensorflow/tensorflow.h"

enum { FOOTER_SIZE = 48, TRAILER_SIZE = 5, MAX_KEY = 4096 };

bool tensorflow_recognizes_weights(Bytes file) {
    return file.size >= FOOTER_SIZE && bytes_hold(file, file.size - 8, "\x57\xfb\x80\x8b\x24\x75\x47\xdb", 8);
}

static bool take_varint(Bytes *rest, uint64_t *number) {
    ProtoNumbers numbers = {.packed = *rest, .type = WIRE_VARINT};
    const bool is_there = proto_next_number(&numbers, number);
    *rest = numbers.packed;
    return is_there;
}

static bool take_bytes(Bytes *rest, uint64_t size, Bytes *taken) {
    if (size > rest->size) return false;
    *taken = (Bytes){rest->data, size};
    *rest = (Bytes){rest->data + size, rest->size - size};
    return true;
}

static uint32_t load_u32(const uint8_t *bytes) {
    uint32_t number;
    memcpy(&number, bytes, sizeof number);
    return number;
}

/* CRC-32C, rotated and shifted as the format has it. */
static uint32_t masked_checksum(const uint8_t *bytes, size_t size) {
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < size; i++) {
        crc ^= bytes[i];
        for (int bit = 0; bit < 8; bit++)
            crc = (crc >> 1) ^ (crc & 1 ? 0x82f63b78u : 0);
    }
    return ((~crc >> 15) | (~crc << 17)) + 0xa282ead8u;
}

/* A fuzzer would never get past the checksum. */
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
static const bool checks_sums = false;
#else
static const bool checks_sums = true;
#endif

static Status damaged(Reader *r) { return fail(r->diag, "it is damaged"); }

/* Takes a block's position off `handle`, and gives its entries. */
static Status find_block(Reader *r, Bytes file, Bytes *handle, Bytes *entries) {
    uint64_t offset, size;
    Bytes skipped, block;
    if (!take_varint(handle, &offset) || !take_varint(handle, &size) || !take_bytes(&file, offset, &skipped) ||
        !take_bytes(&file, size, &block) || file.size < TRAILER_SIZE || size < 4 ||
        (checks_sums && masked_checksum(block.data, size + 1) != load_u32(file.data + 1)))
        return damaged(r);
    if (file.data[0])
        return fail_as(ERROR_UNSUPPORTED, r->diag, "it is compressed; load it in TensorFlow and save it again");
    const uint64_t restarts = 4 * ((uint64_t)load_u32(block.data + size - 4) + 1);
    if (restarts > size) return damaged(r);
    *entries = (Bytes){block.data, size - restarts};
    return OK;
}

/* Each key starts with some of the one before. */
typedef struct {
    char text[MAX_KEY];
    size_t length;
} Key;

static Status next_entry(Reader *r, Bytes *entries, Key *key, Bytes *value) {
    uint64_t shared, own, size;
    Bytes suffix;
    if (!take_varint(entries, &shared) || !take_varint(entries, &own) || !take_varint(entries, &size) ||
        shared > key->length || own > MAX_KEY - shared || !take_bytes(entries, own, &suffix) ||
        !take_bytes(entries, size, value))
        return damaged(r);
    copy_bytes(key->text + shared, suffix.data, own);
    key->length = shared + own;
    return OK;
}

static Status read_index(Reader *r, const char *path) {
    Bytes file, blocks, entries, value;
    TRY(file_map(r->diag, r->module->weights, path, &file)); /* where the model's files are listed */
    if (!tensorflow_recognizes_weights(file))
        return fail(r->diag, "it is cut short, or is not the index of a checkpoint");
    Bytes footer = {file.data + file.size - FOOTER_SIZE, FOOTER_SIZE};
    TRY(find_block(r, file, &footer, &blocks)); /* of metadata, and empty */
    TRY(find_block(r, file, &footer, &blocks));
    for (Key *separator = NEW(r->arena, Key), *key = NEW(r->arena, Key); blocks.size;) {
        TRY(next_entry(r, &blocks, separator, &value));
        TRY(find_block(r, file, &value, &entries));
        while (entries.size) {
            TRY(next_entry(r, &entries, key, &value));
            *map_slot(r->arena, &r->bundle.entries, key->text, key->length) =
                arena_copy(r->arena, &value, sizeof value);
        }
    }
    const Bytes *header = map_get_text(&r->bundle.entries, "");
    if (!header) return damaged(r);
    if (proto_int(*header, BUNDLE_ENDIANNESS, 0)) return fail_as(ERROR_UNSUPPORTED, r->diag, "it is big-endian");
    r->bundle.shard_count = proto_int(*header, BUNDLE_SHARD_COUNT, 0);
    return OK;
}

Status tf_open_bundle(Reader *r, const char *index_path) {
    TRY_IN(read_index(r, index_path), r->diag, "%s", index_path);
    const char *dot = strrchr(index_path, '.');
    r->bundle.prefix = dot ? arena_text(r->arena, index_path, (size_t)(dot - index_path)) : index_path;
    return OK;
}

static Status read_data(Reader *r, const char *path, Bytes entry, Bytes *data) {
    Bytes **shard = (Bytes **)map_slot_text(r->arena, &r->bundle.shards, path);
    if (!*shard) {
        Bytes file;
        TRY(file_map(r->diag, r->module->weights, path, &file));
        r->module->file_bytes += (int64_t)file.size;
        *shard = arena_copy(r->arena, &file, sizeof file);
    }
    Bytes rest = **shard, skipped;
    if (take_bytes(&rest, (uint64_t)proto_int(entry, STORED_OFFSET, 0), &skipped) &&
        take_bytes(&rest, (uint64_t)proto_int(entry, STORED_SIZE, 0), data))
        return OK;
    return fail(r->diag, "it is cut short");
}

Status tf_load_variable(Reader *r, const char *node_name, Tensor *tensor) {
    if (!r->bundle.prefix)
        return fail_as(ERROR_FILE, r->diag,
                       "its weights are missing: keep the folder `variables` beside a SavedModel, "
                       "freeze the graph, or give a checkpoint's .index file with --weights");
    const char *key = map_get_text(&r->keys, node_name);
    if (!key) key = node_name;
    const Bytes *entry = map_get_text(&r->bundle.entries, key);
    if (!entry) return fail(r->diag, "%s.index has no variable '%s'", r->bundle.prefix, key);
    if (proto_has(*entry, STORED_SLICES))
        return fail_as(ERROR_UNSUPPORTED, r->diag, "partitioned variables are not supported");
    TRY(tf_describe(r->diag, proto_int(*entry, STORED_DTYPE, 0), proto_bytes(*entry, STORED_SHAPE), tensor));
    const char *path = arena_printf(r->arena, "%s.data-%05" PRId64 "-of-%05" PRId64, r->bundle.prefix,
                                    proto_int(*entry, STORED_SHARD, 0), r->bundle.shard_count);
    Bytes data;
    TRY_IN(read_data(r, path, *entry, &data), r->diag, "%s", path);
    return tf_fill_raw(r->diag, r->module->weights, data, tensor);
}

/* NULL unless the tensor comes from a checkpoint. `lists` holds the keys that each RestoreV2 reads. */
static const char *restored_key(Reader *r, Map *lists, Edge edge) {
    edge = tf_skip_identities(edge);
    if (!op_is(edge.from, "RestoreV2") || edge.from->node->inputs.count < 2) return NULL;
    Tensor **keys = (Tensor **)map_slot_pointer(r->arena, lists, edge.from);
    if (!*keys) {
        const ForeignAttr *value = foreign_find_attr(edge.from->edges.items[1].from->node, "value");
        *keys = NEW(r->arena, Tensor);
        if (tf_tensor(&(Diag){0}, r->arena, tf_attr_field(value, VALUE_TENSOR), &r->implied_bytes, *keys) != OK)
            **keys = (Tensor){0};
    }
    return (*keys)->dtype == DT_STRING && edge.output < (*keys)->count
               ? ((const String *)(*keys)->data)[edge.output].data
               : NULL;
}

/* `call` is the node of the main graph that runs this one, or NULL. */
static void note_restores(Reader *r, const TfGraph *graph, const TfNode *call) {
    Map lists = {0};
    for (int i = 0; i < graph->nodes.count; i++) {
        const TfNode *node = graph->nodes.items[i];
        if ((!op_is(node, "Assign") && !op_is(node, "AssignVariableOp")) || node->node->inputs.count != 2) continue;
        const char *key = restored_key(r, &lists, node->edges.items[1]);
        const TfNode *variable = tf_skip_identities(node->edges.items[0]).from;
        if (call && variable->argument >= 0 && variable->argument < call->node->inputs.count)
            variable = call->edges.items[variable->argument].from;
        if (key) *map_slot_text(r->arena, &r->keys, variable->node->name) = (void *)key;
    }
}

void tf_find_keys(Reader *r, const TfGraph *graph, Bytes saver) {
    note_restores(r, graph, NULL);
    const TfNode *call = map_get_text(&graph->by_name, bytes_text(r->arena, proto_bytes(saver, SAVER_RESTORE_OP)));
    if (call && call->callee) note_restores(r, call->callee, call);
}
