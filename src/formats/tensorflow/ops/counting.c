/* A While that counts from 0 to a limit becomes a Loop with a trip count. A list that it fills in order is then a
 * stacked output, which saves copying the whole list in each iteration. */
#include "formats/tensorflow/ops/counting.h"

enum { MAX_LIMITS = 4 };

static Dim known_scalar(const Value *x) {
    const Tensor *known = is_const(x) ? x->type.constant : x->type.contents;
    return known && known->count == 1 && dtype_is_int(known->dtype) ? tensor_int(known, 0) : DIM_UNKNOWN;
}

Value *tf_carried_result(const Node *loop, const Value *input) {
    const bool is_carried =
        is_graph_input(input) && input->index >= FIRST_CARRIED && input->index < node_operand_count(loop);
    return is_carried ? loop->bodies[0]->sink->in[input->index - 1] : NULL;
}

bool tf_is_counter(const Node *loop, const Value *input) {
    const Node *add = producer_if(tf_carried_result(loop, input), &op_Add);
    return add && add->in[0] == input && value_rank(add->out[0]) == 0 && known_scalar(add->in[1]) == 1 &&
           known_scalar(loop->in[input->index]) == 0;
}

/* The number of iterations for which the condition holds, or NULL if it does more than compare counters. */
static Value *trip_count(Builder *b, const Node *loop, const Value *condition, int depth) {
    const Node *both = producer_if(condition, &op_And), *less = producer_if(condition, &op_Less);
    if (both && depth < MAX_LIMITS) {
        Value *first = trip_count(b, loop, both->in[0], depth + 1),
              *second = trip_count(b, loop, both->in[1], depth + 1);
        if (!first || !second) return NULL;
        return dim_equal(known_scalar(first), known_scalar(second)) ? first : EMIT(b, Min, first, second);
    }
    const Node *step = less ? producer_if(less->in[0], &op_Add) : NULL;
    if (!step || !tf_is_counter(loop, step->in[0]) || tf_carried_result(loop, step->in[0]) != less->in[0]) return NULL;
    const Value *limit = less->in[1];
    if (is_const(limit)) return build_cast(b, graph_constant(b->graph, limit->type.constant), DT_I64);
    return is_graph_input(limit) && limit->index >= node_operand_count(loop)
               ? build_cast(b, loop->in[limit->index], DT_I64)
               : NULL;
}

Value *tf_stacked_item(Canon *c, const Node *loop, const Value *list, Dim trips) {
    const ListWrite *write = map_get_pointer(&((Conversion *)c->context)->list_writes, tf_carried_result(loop, list));
    const Type *initial = &loop->in[list->index]->type;
    if (!write || write->list != list || !tf_is_counter(loop, write->index) || initial->shape.rank < 1) return NULL;
    return dim_equal(initial->shape.dims[0], trips) ? write->item : NULL;
}

Values tf_simplify_loop(Canon *c, Values results) {
    Node *loop = results.items[0]->producer;
    Graph *body = loop->bodies[0];
    Value *trips = trip_count(c->b, loop, body->sink->in[0], 0);
    if (!trips || foreign_failed(c)) return results;
    Value **raised = tf_raise_recurrence(c, loop, trips, known_scalar(trips));
    if (raised) return (Values){raised, results.count};

    Builder inner = builder_before(c->b->diag, body->first);
    inner.origins = c->b->origins;
    Value **outputs = NEW_ARRAY(c->arena, Value *, 2 * results.count + 1),
          **carried = body->inputs.items + FIRST_CARRIED;
    int *position = NEW_ARRAY(c->arena, int, results.count), count = results.count;
    for (int i = 0; i < results.count; i++) {
        Value *item = tf_stacked_item(c, loop, carried[i], known_scalar(trips));
        position[i] = item ? count++ : i;
        if (item) outputs[count] = item;
    }
    for (int i = 0; i < results.count; i++) {
        if (tf_is_counter(loop, carried[i]))
            value_replace_uses(carried[i], build_cast(&inner, body->inputs.items[0], carried[i]->type.dtype));
        outputs[1 + i] = body->sink->in[1 + i];
    }
    outputs[0] = body->inputs.items[1];
    graph_set_outputs(body, 1 + count, outputs, NULL);

    Value **in = arena_copy(c->arena, loop->in, (size_t)loop->in_count * sizeof(Value *));
    in[0] = trips;
    in[1] = build_scalar(c->b, DT_BOOL, true);
    const Values all = {in, loop->in_count};
    const int captures = loop->capture_count;
    graph_remove(loop);
    Value **out = build_with_bodies(c->b, &op_Loop, NO_ATTRS, all, count, &body, 1, captures);
    for (int i = 0; i < results.count; i++)
        outputs[i] = out[position[i]];
    return (Values){outputs, results.count};
}
