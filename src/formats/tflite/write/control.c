/* If, Loop and Scan. A WHILE hands all that its body reads from one iteration to the next. */
#include "formats/tflite/write/select.h"
#include "rewrite/rules/match.h"

static void attach_bodies(Node *node, Graph *first, Graph *second) {
    node->bodies = arena_copy(node->graph->module->arena, (Graph *[]){first, second}, 2 * sizeof(Graph *));
    node->body_count = 2;
}

static Status select_if(Choice *c) {
    const Node *old = c->node;
    Node *node = emit_node(c->b, BUILTIN_IF, OPTIONS(If_then_subgraph_index, 0, If_else_subgraph_index, 0),
                           node_inputs(old), old->out_count);
    attach_bodies(node, old->bodies[0], old->bodies[1]);
    for (int i = 0; i < old->out_count; i++)
        (c->out[i] = node->out[i])->type = tensor_type(old->out[i]->type.dtype, *shape_of(old->out[i]));
    return OK;
}

enum { GOES_ON, COUNTER };

int while_carry(While *loop, Value *initial, Value *current, Value *next) {
    if (!current)
        current = graph_add_input(loop->inner.graph, NULL, tensor_type(initial->type.dtype, *shape_of(initial)));
    VEC_PUSH(builder_arena(loop->outer), loop->carried, (Carried){initial, current, next});
    return loop->carried.count - 1;
}

Value *while_capture(While *loop, Value *value) {
    if (is_const(value)) return graph_constant(loop->inner.graph, value->type.constant);
    const int position = while_carry(loop, value, NULL, NULL);
    return loop->carried.items[position].current;
}

While while_start(Builder *outer, Graph *body, Value *limit) {
    While loop = {outer, builder_before(outer->diag, body->first)};
    loop.inner.origins = outer->origins;
    while_carry(&loop, build_scalar(outer, DT_BOOL, true), NULL, NULL);
    while_carry(&loop, build_int(outer, 0), NULL, NULL);
    loop.counter = loop.carried.items[COUNTER].current;
    if (!limit) return loop;
    loop.carried.items[GOES_ON].initial = EMIT(outer, Greater, limit, build_int(outer, 0));
    loop.count = limit;
    loop.limit = while_capture(&loop, limit);
    return loop;
}

Value *while_item(While *loop, Value *x, int axis) {
    const DType dtype = x->type.dtype;
    if (dtype == DT_U16 || dtype == DT_U32 || dtype == DT_BF16) { /* which GATHER lacks */
        Value *wide = build_cast(loop->outer, x, dtype == DT_BF16 ? DT_F32 : DT_I64);
        return build_cast(&loop->inner, while_item(loop, wide, axis), dtype);
    }
    Shape shape = *shape_of(x);
    shape_splice(loop->inner.diag, &shape, axis, 1, (Ints){0});
    return emit(&loop->inner, BUILTIN_GATHER, OPTIONS(Gather_axis, axis), VALUES(while_capture(loop, x), loop->counter),
                x->type.dtype, &shape);
}

/* A size in the body, as it is known before the loop; or NULL. */
static Value *build_outer_size(While *loop, Dim size) {
    if (dim_is_const(size)) return build_ints(loop->outer, INTS(size));
    for (const Carried *carried = loop->carried.items; carried < loop->carried.items + loop->carried.count; carried++)
        for (int i = 0; i < value_rank(carried->initial); i++)
            if (dim_equal(shape_of(carried->initial)->dims[i], size))
                return build_size(loop->outer, carried->initial, i);
    return NULL;
}

static bool is_counted(const While *loop) { return loop->count && !loop->starts && !loop->goes_on; }

/* With a count the stack is filled in place. Otherwise it grows, from a spare item: XNNPACK takes no empty tensor. */
Status while_stack(While *loop, Value *item, int *position) {
    Builder *b = &loop->inner, *outer = loop->outer;
    if (!dtype_in(item->type.dtype, ARITHMETIC | BIT(DT_I8) | BIT(DT_I16) | BIT(DT_F16) | BIT(DT_BOOL)))
        return fail_as(ERROR_UNSUPPORTED, b->diag, "it cannot stack %s", dtype_name(item->type.dtype));
    Shape shape = *shape_of(item);
    TRY(shape_splice(b->diag, &shape, 0, 0, INTS(DIM_UNKNOWN)));
    Value *sizes[MAX_RANK] = {build_ints(outer, INTS(1))};
    if (is_counted(loop)) sizes[0] = EMIT(outer, Mul, sizes[0], EMIT(outer, Relu, loop->count));
    if (is_counted(loop) && is_const(sizes[0])) shape.dims[0] = tensor_int(sizes[0]->type.constant, 0);
    for (int i = 1; i < shape.rank; i++)
        if (!(sizes[i] = build_outer_size(loop, shape.dims[i])))
            return fail_as(ERROR_UNSUPPORTED, b->diag, "the shape of what it stacks must be known before it runs");
    Value *list = build_cast(outer, build_size_list(outer, (Values){sizes, shape.rank}), DT_I32);
    Value *blank =
        emit(outer, BUILTIN_FILL, NO_OPTIONS, VALUES(list, number(outer, item, 0)), item->type.dtype, &shape);

    Value *stack = graph_add_input(b->graph, NULL, blank->type), *row = build_unsqueeze(b, item, INTS(0)), *next;
    if (is_counted(loop)) {
        Value *corner =
            EMIT(b, Mul, build_cast(b, loop->counter, DT_I32), build_i32(b, SHAPE(shape.rank), (int64_t[MAX_RANK]){1}));
        next = emit(b, BUILTIN_DYNAMIC_UPDATE_SLICE, NO_OPTIONS, VALUES(stack, row, corner), item->type.dtype,
                    shape_of(stack));
    } else {
        next = EMIT_WITH(b, Concat, ATTRS(int_attr("axis", 0)), stack, row);
    }
    *position = while_carry(loop, blank, stack, next);
    return OK;
}

static Value *build_both(Builder *b, Value *first, Value *second) {
    if (!first || !second) return first ? first : second;
    return EMIT(b, And, first, second);
}

static Graph *build_condition(const While *loop) {
    const Graph *body = loop->inner.graph;
    Graph *graph = graph_create(body->module, body->depth);
    for (int i = 0; i < body->inputs.count; i++)
        graph_add_input(graph, NULL, body->inputs.items[i]->type);
    graph_set_outputs(graph, 1, &graph->inputs.items[GOES_ON], NULL);
    return graph;
}

Value **while_finish(While *loop) {
    Builder *b = &loop->inner;
    Graph *body = b->graph;
    Carried *carried = loop->carried.items;
    const int count = loop->carried.count;
    b->before = body->sink;
    carried[COUNTER].next = EMIT(b, Add, loop->counter, build_int(b, 1));
    carried[GOES_ON].next =
        build_both(b, loop->goes_on, loop->limit ? EMIT(b, Less, carried[COUNTER].next, loop->limit) : NULL);
    carried[GOES_ON].initial = build_both(loop->outer, loop->starts, carried[GOES_ON].initial);

    Value **in = NEW_ARRAY(builder_arena(b), Value *, count), **next = NEW_ARRAY(builder_arena(b), Value *, count);
    body->inputs.count = 0;
    for (int i = 0; i < count; i++) {
        Value *current = carried[i].current;
        in[i] = carried[i].initial;
        next[i] = carried[i].next ? carried[i].next : current;
        current->index = i;
        VEC_PUSH(builder_arena(b), body->inputs, current);
    }
    graph_set_outputs(body, count, next, NULL);
    Node *node =
        emit_node(loop->outer, BUILTIN_WHILE, OPTIONS(While_cond_subgraph_index, 0, While_body_subgraph_index, 0),
                  (Values){in, count}, count);
    attach_bodies(node, build_condition(loop), body);
    for (int i = 0; i < count; i++)
        node->out[i]->type = tensor_type(carried[i].current->type.dtype, *shape_of(carried[i].current));
    if (loop->outer->status == OK) loop->outer->status = b->status;
    return node->out;
}

/* Carries the body's captures and its first `count` results, and stacks the others. */
static Status finish_body(Choice *c, While *loop, int first_in, int first_out, int count) {
    const Node *node = c->node;
    Graph *body = node->bodies[0];
    Value *const *results = body->sink->in + first_out;
    int *positions = NEW_ARRAY(c->scratch, int, node->out_count);
    const int first_capture = (int)max_i64(node_operand_count(node), first_in);
    for (int i = 0; i < count; i++)
        positions[i] = while_carry(loop, node->in[first_in + i], body->inputs.items[first_in + i], results[i]);
    for (int i = 0; i < node->capture_count; i++)
        while_carry(loop, node->in[node_operand_count(node) + i], body->inputs.items[first_capture + i], NULL);
    loop->inner.before = body->sink;
    for (int i = count; i < node->out_count; i++)
        TRY(while_stack(loop, results[i], &positions[i]));
    Value **out = while_finish(loop);
    for (int i = 0; i < node->out_count; i++)
        c->out[i] =
            i < count || is_counted(loop) ? out[positions[i]] : build_slice(c->b, out[positions[i]], 0, 1, INT64_MAX);
    return OK;
}

static Value *build_single(Builder *b, Value *x) {
    return x && value_rank(x) ? EMIT(b, Reshape, x, build_ints(b, (Ints){0})) : x;
}

static Value *build_flag(Builder *b, Value *x) { return is_filled_with(x, true) ? NULL : build_single(b, x); }

static Status select_loop(Choice *c) {
    enum { FIRST_CARRIED = 2 };
    const int operands = node_operand_count(c->node);
    Graph *body = c->node->bodies[0];
    While loop = while_start(c->b, body, build_single(c->b, operands > 0 ? c->in[0] : NULL));
    Value *was_true = body->inputs.items[1];
    value_replace_uses(body->inputs.items[0], loop.counter);
    value_replace_uses(was_true, build_reals(&loop.inner, DT_BOOL, *shape_of(was_true), &(double){true}));
    loop.starts = build_flag(c->b, operands > 1 ? c->in[1] : NULL);
    loop.inner.before = body->sink;
    loop.goes_on = build_flag(&loop.inner, body->sink->in[0]);
    return finish_body(c, &loop, FIRST_CARRIED, 1, (int)max_i64(operands - FIRST_CARRIED, 0));
}

static int listed_axis(const Choice *c, const char *name, int index, const Value *value) {
    const int64_t axis = ints_at(attr_ints(c->node->attrs, name), index, 0);
    return (int)(axis < 0 ? axis + value_rank(value) : axis);
}

static Status select_scan(Choice *c) {
    Builder *b = c->b;
    const Attrs attrs = c->node->attrs;
    const int sources = (int)attr_int(attrs, "num_scan_inputs", 0), states = node_operand_count(c->node) - sources;
    Graph *body = c->node->bodies[0];
    const int time = listed_axis(c, "scan_input_axes", 0, c->in[states]);
    While loop = while_start(b, body, build_length(b, c->in[states], time));
    for (int i = 0; i < sources; i++) {
        Value *x = c->in[states + i];
        const int axis = listed_axis(c, "scan_input_axes", i, x);
        if (ints_at(attr_ints(attrs, "scan_input_directions"), i, 0)) x = build_flipped(b, x, axis);
        Value *item = while_item(&loop, x, axis);
        value_replace_uses(body->inputs.items[states + i], item);
    }
    TRY(finish_body(c, &loop, 0, 0, states));
    for (int i = states; i < c->node->out_count; i++) {
        Value *y = c->out[i];
        const int axis = listed_axis(c, "scan_output_axes", i - states, y);
        if (ints_at(attr_ints(attrs, "scan_output_directions"), i - states, 0)) y = build_flipped(b, y, 0);
        int64_t perm[MAX_RANK];
        for (int j = 0; j < value_rank(c->out[i]); j++)
            perm[j] = j < axis ? j + 1 : j == axis ? 0 : j;
        c->out[i] = build_transpose(b, y, (Ints){perm, value_rank(c->out[i])});
    }
    return OK;
}

const Selection control_selections[] = {
    {&op_If, select_if, .any_rank = true},
    {&op_Loop, select_loop},
    {&op_Scan, select_scan},
    {0},
};
