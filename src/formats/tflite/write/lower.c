/* From core operators to builtin ones. Selection goes from the first node to the last, and leaves QuantizeLinear and
 * DequantizeLinear for the passes that follow; a second round spells out those that remain. */
#include "formats/tflite/write.h"
#include "formats/tflite/write/select.h"

static const Selection *const families[] = {
    math_selections,    formula_selections,   reduce_selections,      shape_selections,  slice_selections,
    pad_selections,     index_selections,     window_selections,      resize_selections, product_selections,
    control_selections, recurrent_selections, quantization_selections};

typedef struct {
    Target target;
    bool is_circle;
    Map selections; /* by operator */
} LiteTarget;

static bool takes(const Target *target, const OpDef *op) {
    return map_get_pointer(&((const LiteTarget *)target)->selections, op);
}

static Status create_target(Diag *diag, Arena *arena, int64_t opset, bool is_circle, const Target **target) {
    if (opset) return fail_as(ERROR_ARGUMENT, diag, "an opset can be chosen only for ONNX");
    LiteTarget *t = NEW(arena, LiteTarget);
    *t = (LiteTarget){{.takes = takes, .channels_last = true}, is_circle};
    for (int i = 0; i < COUNT_OF(families); i++)
        for (const Selection *row = families[i]; row->op; row++)
            *map_slot_pointer(arena, &t->selections, row->op) = (void *)row;
    *target = &t->target;
    return OK;
}

Status tflite_target(Diag *diag, Module *module, int64_t opset, const Target **target) {
    return create_target(diag, module->arena, opset, false, target);
}

Status circle_target(Diag *diag, Module *module, int64_t opset, const Target **target) {
    return create_target(diag, module->arena, opset, true, target);
}

typedef struct {
    Diag *diag;
    Arena *scratch;
    const LiteTarget *target;
    Lowered *lowered;
    Complaints complaints;
} Lowering;

static Status check_type(Diag *diag, const Type *type, bool needs_rank) {
    TensorType unused;
    if (type->is_sequence || type->is_optional)
        return fail_as(ERROR_UNSUPPORTED, diag, "there are no sequences or optionals");
    if (!type->dtype) return fail_as(ERROR_UNSUPPORTED, diag, "an element type is not known");
    if (!tensor_type_of(type->dtype, &unused))
        return fail_as(ERROR_UNSUPPORTED, diag, "it has tensors of %s", dtype_name(type->dtype));
    if (needs_rank && !is_ranked(type)) return fail_as(ERROR_UNSUPPORTED, diag, "a rank is not known");
    for (int i = 0; i < type->shape.rank; i++)
        if (dim_is_const(type->shape.dims[i]) && type->shape.dims[i] > INT32_MAX)
            return fail_as(ERROR_UNSUPPORTED, diag, "a size does not fit in 32 bits");
    return OK;
}

/* Constants of other types may still be converted. */
static Status check_types(Diag *diag, const Node *node, bool needs_rank) {
    for (int i = 0; i < node->in_count; i++)
        if (node->in[i] && !(is_const(node->in[i]) && dtype_is_int(node->in[i]->type.dtype)))
            TRY(check_type(diag, &node->in[i]->type, needs_rank));
    for (int i = 0; i < node->out_count; i++)
        if (node->out[i]->uses) TRY(check_type(diag, &node->out[i]->type, needs_rank));
    return OK;
}

/* The narrowest of the types that holds every value of this one. Small integers stay exact in floats. */
static DType wider_type(DType dtype, DTypeSet types) {
    static const struct {
        DType wide;
        DTypeSet holds;
    } ladder[] = {
        {DT_I32, BYTE_TYPES | BIT(DT_I16) | BIT(DT_U16) | BIT(DT_BOOL)},
        {DT_I64, BIT(DT_I32) | BIT(DT_U32)},
        {DT_F32, BYTE_TYPES | BIT(DT_I16) | BIT(DT_U16) | BIT(DT_BOOL) | HALF_TYPES},
    };
    for (int i = 0; i < COUNT_OF(ladder); i++)
        if (dtype_in(ladder[i].wide, types) && dtype_in(dtype, ladder[i].holds)) return ladder[i].wide;
    return DT_UNKNOWN;
}

static Status select_wider(Choice *c, uint32_t data, DType dtype) {
    const Node *node = c->node;
    const DType wide = wider_type(dtype, c->row->types);
    if (!wide) return refuse(c, "it cannot compute in %s", dtype_name(dtype));
    /* A reduction would start from the wider type's extremes. */
    if (node->in_count <= 2 && is_empty(node->in[0]) && !is_empty(node->out[0]))
        return refuse(c, "it takes no empty tensor");
    Value **in = NEW_ARRAY(c->scratch, Value *, node->in_count);
    for (int i = 0; i < node->in_count; i++) {
        const bool is_data = node->in[i] && input_in(data, i) && node->in[i]->type.dtype == dtype;
        in[i] = is_data ? build_cast(c->b, node->in[i], wide) : node->in[i];
    }

    Value **out = build_like(c->b, node, node->attrs, (Values){in, node->in_count});
    for (int i = 0; i < node->out_count; i++)
        c->out[i] = build_cast(c->b, out[i], node->out[i]->type.dtype);
    return OK;
}

static Status choose(Choice *c) {
    const Node *node = c->node;
    if (node->failure) return refuse(c, "%s", node->failure);
    if (!c->row && node->op->decompose) return node->op->decompose(c->b, node, c->out);
    if (!c->row) return refuse(c, "no builtin operators stand for it");
    if ((c->out[0] = build_moved_weights(c->b, node))) return OK;
    TRY(check_types(c->b->diag, node, !c->row->any_rank));
    if (!c->row->types) return c->row->select(c);
    const uint32_t data = c->row->data ? c->row->data : BIT(0);
    const DType dtype = node->in[__builtin_ctz(data)]->type.dtype;
    return dtype_in(dtype, c->row->types) ? c->row->select(c) : select_wider(c, data, dtype);
}

/* The steps that stand for a node may not show all that was known of its result. */
static void keep_shape(Value *value, const Value *old) {
    Shape *shape = &value->type.shape;
    if (!value->producer || is_const(value) || !is_ranked(&old->type)) return;
    if (shape->rank == UNRANKED) *shape = old->type.shape;
    for (int i = 0; i < shape->rank; i++)
        if (!dim_is_const(shape->dims[i])) shape->dims[i] = old->type.shape.dims[i];
    if (!value->type.contents) value->type.contents = old->type.contents;
}

static void select_node(Lowering *l, Node *node) {
    Builder b = builder_before(l->diag, node);
    Value **in = NEW_ARRAY(l->scratch, Value *, node->in_count + MIN_INPUT_SLOTS);
    copy_bytes(in, node->in, (size_t)node->in_count * sizeof(Value *));
    Choice c = {&b,
                node,
                in,
                NEW_ARRAY(l->scratch, Value *, node->out_count),
                map_get_pointer(&l->target->selections, node->op),
                l->scratch,
                l->lowered};
    const int first_id = node->graph->node_count;
    if (choose(&c) == OK && b.status == OK) {
        for (int i = 0; i < node->out_count; i++)
            if (c.out[i]) keep_shape(c.out[i], node->out[i]);
        replace_outputs(node, c.out);
        graph_remove(node);
    } else {
        complain(&l->complaints, node->op->name, l->diag->message, node->origins);
        while (node->previous && node->previous->id >= first_id)
            graph_remove(node->previous);
    }
    arena_reset(l->scratch);
}

/* Sizes are known before anything runs, even where the rule that folds them was skipped. */
static bool take_known_results(Node *node) {
    for (int i = 0; i < node->out_count; i++)
        if (!is_const(node->out[i])) return false;
    for (int i = 0; i < node->out_count; i++)
        value_replace_uses(node->out[i], graph_constant(node->graph, node->out[i]->type.constant));
    return true;
}

static bool waits(const Node *node, bool is_last_round) {
    if (node->op == &op_Transpose) return is_const(node->in[0]) && attr_find(node->attrs, "waits");
    return !is_last_round && (node->op == &op_QuantizeLinear || node->op == &op_DequantizeLinear);
}

static void select_graph(Lowering *l, Graph *graph, bool is_last_round) {
    graph_remove_dead(graph);
    for (Node *node = graph->first; node != graph->sink;) {
        Node *previous = node->previous;
        if (!is_builtin(node) && !waits(node, is_last_round) && !take_known_results(node) && !node_is_dead(node))
            select_node(l, node);
        node = node->graph ? node->next : previous ? previous->next : graph->first;
    }
    graph_remove_dead(graph);
}

/* A tensor has one name, so an output needs one of its own. A loop's body may hand back what it was given. */
static void separate_outputs(Lowering *l, Graph *graph, bool is_loop) {
    Builder b = builder_at_end(l->diag, graph);
    Map seen = {0};
    for (int i = 0; i < graph->sink->in_count; i++) {
        Value *value = graph->sink->in[i];
        void **is_taken = map_slot_pointer(l->scratch, &seen, value);
        if (*is_taken || !(value->producer || (is_loop && value->index == i)) || is_const(value))
            node_set_input(graph->sink, i, build_copy(&b, value));
        *is_taken = value;
    }
}

static void check_port(Lowering *l, const char *role, const char *name, const Value *value) {
    if (check_type(l->diag, &value->type, false) == OK) return;
    complain(&l->complaints, arena_printf(l->scratch, "%s '%s'", role, name), l->diag->message, (Origins){0});
}

static void lower_graph(Lowering *l, Graph *graph, bool is_loop) {
    select_graph(l, graph, false);
    if (!l->complaints.list.count) {
        fuse_builtins(graph);
        quantize_builtins(l->diag, l->lowered, graph);
        select_graph(l, graph, true);
        defer_transposes(l->lowered, graph);
        separate_outputs(l, graph, is_loop);
        protect_shared_values(l->diag, graph);
    }
    FOR_EACH_NODE (node, graph)
        for (int i = 0; i < node->body_count; i++)
            lower_graph(l, node->bodies[i], node->op == builtin_op(BUILTIN_WHILE) && i == 1);
}

Status tflite_lower(Diag *diag, Module *module, const Target *target) {
    Graph *graph = module->graph;
    Arena *arena = arena_create(module->arena);
    Lowering l = {diag, arena_create(arena), (const LiteTarget *)target, NEW(module->arena, Lowered), {arena}};
    l.lowered->is_circle = l.target->is_circle;
    module->lowered = l.lowered;
    module->opset = 0;
    /* Tables and masks are better stored than computed. */
    module->fold_growth = 2;
    module->fold_slack = 1 << 20;
    lower_graph(&l, graph, false);
    if (!l.complaints.list.count) store_state(l.lowered, graph);
    for (int i = 0; i < graph->inputs.count; i++)
        check_port(&l, "input", graph->inputs.items[i]->name, graph->inputs.items[i]);
    for (int i = 0; i < graph->sink->in_count; i++)
        check_port(&l, "output", graph->output_names[i], graph->sink->in[i]);
    const Status status = l.complaints.list.count
                              ? fail_as(ERROR_UNSUPPORTED, diag, "%s cannot express the model:%s",
                                        l.target->is_circle ? "Circle" : "TFLite", complaint_lines(&l.complaints))
                              : OK;
    arena_destroy(arena);
    return status;
}
