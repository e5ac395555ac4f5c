/* Joins the products of one input in a file. For running they stay apart, since kernels fuse what follows each. */
#include "rewrite/rules/layer.h"

enum { MAX_SIBLINGS = 8, MAX_READERS_SEEN = 32 };

/* Products of one input and constant weights, each with its bias if it has one. */
typedef struct {
    int count, bias_count;
    Node *ends[MAX_SIBLINGS]; /* each one's last node */
    Layer layers[MAX_SIBLINGS];
} Siblings;

static void add_sibling(Arena *arena, Node *product, Siblings *siblings) {
    Layer *layer = &siblings->layers[siblings->count];
    Node *end = sole_reader(product->out[0], &op_Add);
    if (end && node_is_dead(end)) return;
    if (!end || !match_layer(end->out[0], layer) || !layer_bias(arena, layer)) end = product;
    if (node_is_dead(end) || !match_layer(end->out[0], layer)) return;
    siblings->ends[siblings->count++] = end;
    siblings->bias_count += end != product;
}

static void find_siblings(Arena *arena, const Value *x, Siblings *siblings) {
    int seen = 0;
    for (const Use *use = x->uses; use && seen < MAX_READERS_SEEN && siblings->count < MAX_SIBLINGS; use = use->next) {
        Node *reader = use->user;
        if (reader->op == &op_MatMul && use->index == 0 && is_const(reader->in[1]) && has_one_use(reader->in[1]))
            add_sibling(arena, reader, siblings);
        seen++;
    }
}

static Outcome sibling_products(Rewriter *rw, Node *root) {
    Value *x = root->in[0];
    if (rw->target->runs || has_one_use(x) || !is_const(root->in[1])) return NO_MATCH;
    Builder *b = rw->b;
    Module *module = b->graph->module;
    Siblings siblings = {0};
    find_siblings(rw->scratch, x, &siblings);
    const int count = siblings.count;
    if (count < 2) return NO_MATCH;
    /* A matrix's bias is no node of its own, once Gemm has it. */
    const int saved = count - 2 + (value_rank(x) == 2 || !siblings.bias_count ? 0 : siblings.bias_count - 1);
    GUARD(rw, saved > 0, "it would save no node");
    GUARD(rw, dtype_is_float(x->type.dtype), "the products are of integers");

    Value *weights[MAX_SIBLINGS], *biases[MAX_SIBLINGS];
    int64_t widths[MAX_SIBLINGS];
    for (int i = 0; i < count; i++) {
        const Layer *layer = &siblings.layers[i];
        weights[i] = layer->node->in[1];
        widths[i] = layer->out.count;
        biases[i] = build_reals(b, x->type.dtype, SHAPE(widths[i]), layer_bias(rw->scratch, layer));
        b->origins = origins_merge(module->arena, b->origins, siblings.ends[i]->origins);
    }
    rw_build_after(rw, x);
    const Attrs last_axis = ATTRS(int_attr("axis", -1));
    Value *y = EMIT(b, MatMul, x, build_outputs(b, &op_Concat, last_axis, (Values){weights, count}, 1)[0]);
    if (siblings.bias_count)
        y = EMIT(b, Add, y, build_outputs(b, &op_Concat, last_axis, (Values){biases, count}, 1)[0]);
    const Attrs split = ATTRS(int_attr("axis", value_rank(x) - 1));
    Value **parts = build_outputs(b, &op_Split, split, VALUES(y, build_ints(b, (Ints){widths, count})), count);
    for (int i = 0; i < count; i++) {
        const Tensor *copied = weights[i]->type.constant;
        arena_release_file_pages(module->weights, copied->data, tensor_bytes(copied));
        rw_replace(rw, siblings.ends[i], parts[i]);
    }
    return REWRITTEN;
}

const Rule rule_sibling_products = {.name = "sibling-products",
                                    .summary = "write the MatMuls of one input as one MatMul and a Split",
                                    .roots = {&op_MatMul},
                                    .rounds = true,
                                    .is_late = true,
                                    .apply = sibling_products};
