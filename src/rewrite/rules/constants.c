/* Making constants, and keeping one of each. */
#include "ops/shape/packing.h"
#include "rewrite/rules/integers.h"
#include "rewrite/rules/match.h"

enum { MAX_COUNTED_READERS = 64, SAMPLE_BYTES = 64, WORTH_SHARING_AT_LOAD = 256 };

static double stored_bytes(const Type *type) {
    if (!shape_is_static(&type->shape)) return 0;
    return (double)shape_span(&type->shape, 0, type->shape.rank) * dtype_info[type->dtype].bits / 8;
}

static bool reads_only_constants(const Node *node) {
    if (!node->op || node->body_count || node->in_count > MAX_COUNTED_READERS) return false;
    for (int i = 0; i < node->in_count; i++)
        if (node->in[i] && !is_const(node->in[i])) return false;
    return true;
}

/* A constant leaves the file once all its readers are folded, so each may count on its share of the room. */
static double freed_bytes(const Value *value) {
    if (!is_const(value) || is_graph_input(value)) return 0;
    if (has_one_use(value)) return stored_bytes(&value->type);
    int readers = 0;
    FOR_EACH_USE (use, value)
        if (++readers > MAX_COUNTED_READERS || !reads_only_constants(use->user)) return 0;
    return stored_bytes(&value->type) / readers;
}

static bool bloats_file(const Node *node) {
    double growth = 0;
    for (int i = 0; i < node->out_count; i++)
        if (node->out[i]->uses) growth += stored_bytes(&node->out[i]->type);
    for (int i = 0; i < node->in_count; i++)
        growth -= freed_bytes(node->in[i]);
    return growth > (double)node->graph->module->fold_slack;
}

static Outcome fold_constants(Rewriter *rw, Node *node) {
    if (!node_can_fold(node)) return NO_MATCH;
    GUARD(rw, node->op != &op_DequantizeLinear || (rw->target->runs && !stays_quantized(node)),
          "it would undo quantization");
    GUARD(rw, rw->target->runs || !bloats_file(node), "the file would hold both the operand and the result");
    GUARD(rw, !is_left_to_packing(node->out[0]), "the kernel transposes or widens the weights as it packs them");
    Diag ignored;
    Value **constants = NEW_ARRAY(rw->scratch, Value *, node->out_count);
    GUARD(rw, node_fold(&ignored, node, constants) == OK, "evaluating it fails, which running it will report");
    return rw_replace_all(rw, node, constants);
}

const Rule rule_fold_constants = {
    .name = "fold-constants", .summary = "evaluate nodes whose inputs are known", .apply = fold_constants};

/* The first constant noted under a hash of the type and of this many bytes from each end. */
static Value *first_with_hash(Notes *notes, Value *value, size_t length) {
    const Tensor *tensor = value->type.constant;
    const char *tail = (const char *)tensor->data + tensor_bytes(tensor) - length;
    const uint64_t key[] = {tensor->dtype, hash_bytes(tensor->shape.dims, (size_t)tensor->shape.rank * sizeof(Dim)),
                            hash_bytes(tensor->data, length), tail == tensor->data ? 0 : hash_bytes(tail, length)};
    void **slot = map_slot(notes->arena, &notes->constants, key, sizeof key);
    if (!*slot) *slot = value;
    return *slot;
}

static bool is_same_constant(const Value *a, const Value *b) {
    return a == b || (has_type_of(a, b) && tensor_same_bytes(a->type.constant, b->type.constant));
}

/* Weights nearly always differ at their ends, so their pages stay unread. */
static Value *first_equal_constant(Notes *notes, Value *value) {
    const size_t bytes = tensor_bytes(value->type.constant);
    if (bytes > SAMPLE_BYTES) {
        void **compared = map_slot_pointer(notes->arena, &notes->constants, value);
        if (*compared) return value;
        *compared = value;
        Value *similar = first_with_hash(notes, value, SAMPLE_BYTES);
        if (is_same_constant(similar, value)) return similar;
    }
    Value *first = first_with_hash(notes, value, bytes);
    return is_same_constant(first, value) ? first : value;
}

static Outcome share_constants(Rewriter *rw, Node *node) {
    Outcome outcome = NO_MATCH;
    for (int i = 0; i < node->in_count; i++) {
        Value *value = node->in[i];
        if (!is_const(value) || is_graph_input(value) || value->producer || !is_plain_tensor(&value->type)) continue;
        const size_t bytes = tensor_bytes(value->type.constant);
        if (!bytes || (rw->target->runs && bytes > WORTH_SHARING_AT_LOAD)) continue;
        Value *first = first_equal_constant(rw->notes, value);
        if (first == value) continue;
        value_replace_uses(value, first);
        outcome = REWRITTEN;
    }
    return outcome;
}

/* Late, since rules are wary of changing a constant that others read. */
const Rule rule_share_constants = {.name = "share-constants",
                                   .summary = "keep one of several equal constants",
                                   .is_late = true,
                                   .apply = share_constants};
