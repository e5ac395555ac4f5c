/* Computing each result once. */
#include "rewrite/rules/match.h"

/* Larger constants are the same only if they are one value, so that weights are never read. */
enum { MAX_COMPARED_BYTES = 512 };
enum { FEW_READERS = 8 };

static uint64_t mixed(uint64_t hash, uint64_t more) { return random_bits(&(uint64_t){hash * 31 + more}); }

static const Tensor *small_constant(const Value *value) {
    if (!is_const(value) || !is_plain_tensor(&value->type) || value->type.dtype == DT_STRING) return NULL;
    return tensor_bytes(value->type.constant) <= MAX_COMPARED_BYTES ? value->type.constant : NULL;
}

static uint64_t hash_tensor(const Tensor *tensor) {
    const uint64_t shape = hash_bytes(tensor->shape.dims, (size_t)tensor->shape.rank * sizeof(Dim));
    return mixed(mixed(shape, tensor->dtype), tensor->count ? hash_bytes(tensor->data, tensor_bytes(tensor)) : 0);
}

static uint64_t hash_attr(const Attr *attr) {
    switch (attr->kind) {
    case ATTR_INT: return (uint64_t)attr->integer;
    case ATTR_FLOAT: return hash_bytes(&attr->real, sizeof attr->real);
    case ATTR_STRING: return hash_bytes(attr->string, strlen(attr->string));
    case ATTR_TENSOR: return hash_tensor(attr->tensor);
    case ATTR_INTS: return attr->count ? hash_bytes(attr->ints, (size_t)attr->count * sizeof *attr->ints) : 0;
    default: return (uint64_t)attr->count;
    }
}

static uint64_t hash_operand(const Value *value) {
    const Tensor *constant = small_constant(value);
    return constant ? hash_tensor(constant) : mixed(0, (uintptr_t)value);
}

static bool commutes(const Node *node) { return (node->op->flags & OP_COMMUTATIVE) && node->in_count == 2; }

static uint64_t hash_node(const Node *node) {
    uint64_t hash = mixed((uintptr_t)node->op, (uint64_t)node->out_count);
    for (const Attr *attr = node->attrs.items; attr != node->attrs.items + node->attrs.count; attr++)
        hash += mixed(hash_bytes(attr->name, strlen(attr->name)), hash_attr(attr));
    for (int i = 0; i < node->in_count; i++)
        hash += mixed(commutes(node) ? 0 : (uint64_t)i, hash_operand(node->in[i]));
    return hash;
}

static bool same_operand(const Value *a, const Value *b) {
    return a == b || (small_constant(a) && small_constant(b) && has_type_of(a, b) &&
                      tensor_same_bytes(a->type.constant, b->type.constant));
}

static bool same_computation(const Node *a, const Node *b) {
    if (a->op != b->op || a->in_count != b->in_count || a->out_count != b->out_count) return false;
    if (!attrs_equal(a->attrs, b->attrs)) return false;
    if (commutes(a) && same_operand(a->in[0], b->in[1]) && same_operand(a->in[1], b->in[0])) return true;
    for (int i = 0; i < a->in_count; i++)
        if (!same_operand(a->in[i], b->in[i])) return false;
    return true;
}

/* The elements of the node's one output, if each is a known expression in the model's dimensions. */
static const Tensor *known_sizes(const Node *node) {
    const Tensor *contents = node->out_count == 1 ? node->out[0]->type.contents : NULL;
    for (int64_t i = 0; contents && i < contents->count; i++)
        if (((const Dim *)contents->data)[i] == DIM_UNKNOWN) return NULL;
    return contents;
}

static bool same_sizes(const Node *a, const Node *b) {
    return known_sizes(a) && has_type_of(a->out[0], b->out[0]) && tensor_same_bytes(known_sizes(a), known_sizes(b));
}

static const Node *twin_by_hash(Notes *notes, Node *node) {
    const Tensor *sizes = known_sizes(node);
    const uint64_t key = sizes ? mixed(hash_tensor(sizes), node->out[0]->type.dtype) : hash_node(node);
    void **slot = map_slot(notes->arena, &notes->results, &key, sizeof key);
    const Node *earlier = *slot;
    if (earlier && earlier != node && earlier->graph &&
        (sizes ? same_sizes(earlier, node) : same_computation(earlier, node)))
        return earlier;
    *slot = node;
    return NULL;
}

static bool has_few_readers(const Value *value) {
    int count = 0;
    FOR_EACH_USE (use, value)
        if (++count > FEW_READERS) return false;
    return true;
}

/* A twin reads the same operands, and a short list of readers is quicker to search than a large table. */
static const Node *earlier_twin(Notes *notes, Node *node) {
    for (int i = 0; i < node->in_count && !known_sizes(node); i++) {
        if (!node->in[i] || small_constant(node->in[i]) || !has_few_readers(node->in[i])) continue;
        FOR_EACH_USE (use, node->in[i]) {
            const Node *reader = use->user;
            const bool is_earlier =
                reader != node && reader->id < notes->is_passed.count && notes->is_passed.items[reader->id];
            if (is_earlier && same_computation(reader, node)) return reader;
        }
        return NULL;
    }
    return twin_by_hash(notes, node);
}

static Outcome merge_results(Rewriter *rw, Node *node) {
    if (node->body_count || (node->op->flags & OP_OPAQUE)) return NO_MATCH;
    GUARD(rw, !(node->op->flags & OP_RANDOM), "each random node is a draw of its own");
    Notes *notes = rw->notes;
    const Node *twin = earlier_twin(notes, node);
    if (twin) return rw_replace_all(rw, node, twin->out);
    while (notes->is_passed.count <= node->id)
        VEC_PUSH(notes->arena, notes->is_passed, false);
    notes->is_passed.items[node->id] = true;
    return NO_MATCH;
}

/* It is tried last. A node that it notes then stays as it is, and so comes before every later root of the sweep. */
const Rule rule_common_subexpression = {.name = "common-subexpression",
                                        .summary = "merge nodes that compute the same values or sizes",
                                        .apply = merge_results};
