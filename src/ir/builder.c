#include "ir/builder.h"

/* Keeps the first error's message: what goes wrong after it is only its echo. */
static Diag *diag_for(Builder *b, Diag *spare) { return b->status == OK ? b->diag : spare; }

static void record(Builder *b, Status status) {
    if (b->status == OK) b->status = status;
}

static Node *add_node(Builder *b, const OpDef *op, Attrs attrs, Values in, int out_count) {
    Node *node = graph_insert(b->graph, b->before, op, in.count, in.items, out_count);
    node->attrs = attrs_copy(builder_arena(b), attrs);
    node->origins = b->origins;
    return node;
}

static void check_node(Builder *b, Node *node) {
    if (b->status != OK) return;
    b->status = op_check_attrs(b->diag, node->op, node->attrs);
    if (b->status != OK)
        node_blame(b->diag, node);
    else
        b->status = node_infer(b->diag, node);
}

Value **build_outputs(Builder *b, const OpDef *op, Attrs attrs, Values in, int out_count) {
    while (in.count && !in.items[in.count - 1])
        in.count--;
    Node *node = add_node(b, op, attrs, in, out_count);
    check_node(b, node);
    if (b->status != OK || !b->folds || !node_can_fold(node)) return node->out;

    /* If evaluation fails the node stays, and reports that when it runs. */
    Diag ignored;
    Value **constants = NEW_ARRAY(builder_arena(b), Value *, out_count);
    if (node_fold(&ignored, node, constants) != OK) return node->out;
    graph_remove(node);
    return constants;
}

Value **build_with_bodies(Builder *b, const OpDef *op, Attrs attrs, Values in, int out_count, Graph *const *bodies,
                          int body_count, int capture_count) {
    Node *node = add_node(b, op, attrs, in, out_count);
    node->bodies = arena_copy(builder_arena(b), bodies, (size_t)body_count * sizeof(Graph *));
    node->body_count = body_count;
    node->capture_count = capture_count;
    check_node(b, node);
    return node->out;
}

Value **build_like(Builder *b, const Node *node, Attrs attrs, Values in) {
    const Origins around = b->origins;
    b->origins = origins_merge(builder_arena(b), node->origins, around);
    Value **out = node->body_count ? build_with_bodies(b, node->op, attrs, in, node->out_count, node->bodies,
                                                       node->body_count, node->capture_count)
                                   : build_outputs(b, node->op, attrs, in, node->out_count);
    b->origins = around;
    if (out[0]->producer) out[0]->producer->record = node->record;
    for (int i = 0; (node->op->flags & OP_OPAQUE) && i < node->out_count; i++)
        out[i]->type = node->out[i]->type;
    return out;
}

/* Its elements are still to be set. After an error it is empty. */
static Tensor new_constant(Builder *b, DType dtype, Shape shape) {
    Diag spare;
    Tensor tensor;
    record(b, tensor_allocate(diag_for(b, &spare), b->graph->module->weights, dtype, &shape, &tensor));
    return tensor.data ? tensor : (Tensor){.dtype = dtype, .shape = SHAPE(0)};
}

Value *build_reals(Builder *b, DType dtype, Shape shape, const double *elements) {
    const Tensor tensor = new_constant(b, dtype ? dtype : DT_F32, shape);
    tensor_set_reals(&tensor, elements);
    Value *value = graph_constant(b->graph, &tensor);
    if (!dtype) record(b, b->status ? b->status : fail_as(ERROR_UNSUPPORTED, b->diag, "an element type is not known"));
    return value;
}

Value *build_scalar(Builder *b, DType dtype, double x) { return build_reals(b, dtype, SCALAR_SHAPE, &x); }

static Value *build_i64(Builder *b, Shape shape, const int64_t *elements) {
    const Tensor tensor = new_constant(b, DT_I64, shape);
    tensor_set_ints(&tensor, elements);
    return graph_constant(b->graph, &tensor);
}

Value *build_ints(Builder *b, Ints elements) { return build_i64(b, SHAPE(elements.count), elements.items); }
Value *build_int(Builder *b, int64_t x) { return build_i64(b, SCALAR_SHAPE, &x); }
