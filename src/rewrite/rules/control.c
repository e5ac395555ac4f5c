/* If, Loop and the other operators with bodies. */
#include "rewrite/rules/match.h"

/* Loop's own inputs and its body's come before what it carries, and the body's condition before its other outputs. */
enum { LOOP_CARRIED_IN = 2, LOOP_CARRIED_OUT = 1 };

static Value *outer_capture(const Node *node, int capture) { return node->in[node_operand_count(node) + capture]; }

static void lift_bodies(const Node *node) {
    for (int i = 0; i < node->body_count; i++) {
        node->bodies[i]->depth--;
        FOR_EACH_NODE (inner, node->bodies[i])
            lift_bodies(inner);
    }
}

/* `copies` holds the outer value for each of the body's, by id. */
static Value **copied_inputs(Rewriter *rw, const Node *node, Value **copies) {
    Value **in = NEW_ARRAY(rw->scratch, Value *, node->in_count);
    for (int i = 0; i < node->in_count; i++) {
        const Value *value = node->in[i];
        if (!value) continue;
        if (!copies[value->id]) copies[value->id] = graph_constant(rw->b->graph, value->type.constant);
        in[i] = copies[value->id];
    }
    return in;
}

static Outcome inline_branch(Rewriter *rw, Node *node) {
    double condition;
    if (!scalar_value(node->in[0], &condition)) return NO_MATCH;
    const Graph *body = node->bodies[!condition];
    FOR_EACH_NODE (inner, body)
        GUARD(rw, !inner->failure, "the branch fails, which running it will report");
    for (int i = 0; i < node->out_count; i++)
        GUARD(rw, body->sink->in[i]->type.is_optional == node->out[i]->type.is_optional,
              "the If makes a result optional");

    Value **copies = NEW_ARRAY(rw->scratch, Value *, body->value_count);
    for (int i = 0; i < node->capture_count; i++)
        copies[body->inputs.items[i]->id] = outer_capture(node, i);
    rw->b->folds = false; /* that is for the rule that weighs it */
    rw->b->origins = (Origins){0};
    FOR_EACH_NODE (inner, body) {
        Value **out =
            build_like(rw->b, inner, inner->attrs, (Values){copied_inputs(rw, inner, copies), inner->in_count});
        for (int i = 0; i < inner->out_count; i++)
            copies[inner->out[i]->id] = out[i];
    }
    FOR_EACH_NODE (inner, body)
        if (rw->b->status == OK) lift_bodies(inner);
    return rw_replace_all(rw, node, copied_inputs(rw, body->sink, copies));
}

const Rule rule_constant_if = {.name = "constant-if",
                               .summary = "replace an If whose condition is known with the branch that it takes",
                               .roots = {&op_If},
                               .apply = inline_branch};

static int reading_bodies(const Node *node, int capture) {
    int count = 0;
    for (int i = 0; i < node->body_count; i++)
        count += inner_capture(node, i, capture)->uses != NULL;
    return count;
}

/* A file holds a constant once in each graph that has it. */
static bool moves_inside(const Rewriter *rw, const Node *node, int capture) {
    const Value *value = outer_capture(node, capture);
    if (!is_const(value)) return false;
    return rw->target->runs || (!is_graph_input(value) && has_one_use(value) && reading_bodies(node, capture) == 1);
}

static void swap_captures(Node *node, int a, int b) {
    Value *outer = outer_capture(node, a);
    node_set_input(node, node_operand_count(node) + a, outer_capture(node, b));
    node_set_input(node, node_operand_count(node) + b, outer);
    for (int body = 0; body < node->body_count; body++) {
        Value *first = inner_capture(node, body, a), *second = inner_capture(node, body, b);
        const int first_index = first->index;
        first->index = second->index;
        second->index = first_index;
        node->bodies[body]->inputs.items[first->index] = first;
        node->bodies[body]->inputs.items[second->index] = second;
    }
}

/* They go to the end first, since removing one shifts all that follow it. */
static void remove_unread_captures(Node *node) {
    int kept = 0;
    for (int i = 0; i < node->capture_count; i++) {
        if (!reading_bodies(node, i)) continue;
        if (kept < i) swap_captures(node, kept, i);
        kept++;
    }
    while (node->capture_count > kept)
        node_remove_capture(node, node->capture_count - 1);
}

static Outcome prune_captures(Rewriter *rw, Node *node) {
    const int old_count = node->capture_count;
    Map first_capture = {0};
    for (int i = 0; i < old_count; i++) {
        Value *value = outer_capture(node, i);
        const int **first = (const int **)map_slot_pointer(rw->scratch, &first_capture, value);
        if (!*first) *first = arena_copy(rw->scratch, &i, sizeof i);
        const bool moves = moves_inside(rw, node, i);
        for (int body = 0; body < node->body_count; body++) {
            Value *inner =
                moves ? graph_constant(node->bodies[body], value->type.constant) : inner_capture(node, body, **first);
            if (moves) inner->name = value->name;
            value_replace_uses(inner_capture(node, body, i), inner);
        }
    }
    remove_unread_captures(node);
    return node->capture_count < old_count ? REWRITTEN : NO_MATCH;
}

const Rule rule_captures = {.name = "captures",
                            .summary = "move constants into bodies, and stop passing what they do not read",
                            .roots = {&op_If, &op_Loop, &op_Scan, &op_SequenceMap},
                            .apply = prune_captures};

/* The outer value that every run of the node gives as this output, or NULL. */
static Value *unchanged_result(const Node *node, int output) {
    if (node->op == &op_Loop) {
        if (LOOP_CARRIED_IN + output >= node_operand_count(node)) return NULL;
        const Graph *body = node->bodies[0];
        const bool is_kept = body->sink->in[LOOP_CARRIED_OUT + output] == body->inputs.items[LOOP_CARRIED_IN + output];
        return is_kept ? node->in[LOOP_CARRIED_IN + output] : NULL;
    }
    const Value *then = node->bodies[0]->sink->in[output], *otherwise = node->bodies[1]->sink->in[output];
    const bool is_same = is_graph_input(then) && is_graph_input(otherwise) && then->index == otherwise->index;
    return is_same ? outer_capture(node, then->index) : NULL;
}

static Outcome forward_results(Rewriter *rw, Node *node) {
    (void)rw;
    Outcome outcome = NO_MATCH;
    for (int i = 0; i < node->out_count; i++) {
        Value *same = node->out[i]->uses ? unchanged_result(node, i) : NULL;
        if (!same) continue;
        value_replace_uses(node->out[i], same);
        outcome = REWRITTEN;
    }
    return outcome;
}

const Rule rule_unchanged_results = {.name = "unchanged-results",
                                     .summary = "bypass an If or a Loop for the values that it passes on as they are",
                                     .roots = {&op_If, &op_Loop},
                                     .apply = forward_results};

/* Marks the carried values that the condition or a needed result depends on, over any number of iterations. */
static void mark_needed_carried(Arena *arena, const Node *loop, bool *is_needed) {
    const Graph *body = loop->bodies[0];
    bool *seen = NEW_ARRAY(arena, bool, body->node_count);
    VEC(const Value *) pending = {0};
    for (int i = 0; i < body->sink->in_count; i++)
        if (i < LOOP_CARRIED_OUT || is_needed[i - LOOP_CARRIED_OUT]) VEC_PUSH(arena, pending, body->sink->in[i]);
    while (pending.count) {
        const Value *value = pending.items[--pending.count];
        const Node *producer = value->producer;
        const int carried = value->index - LOOP_CARRIED_IN;
        if (!producer && carried >= 0 && value->index < node_operand_count(loop) && !is_needed[carried]) {
            is_needed[carried] = true;
            VEC_PUSH(arena, pending, body->sink->in[LOOP_CARRIED_OUT + carried]);
        }
        if (!producer || seen[producer->id]) continue;
        seen[producer->id] = true;
        for (int i = 0; i < producer->in_count; i++)
            if (producer->in[i]) VEC_PUSH(arena, pending, producer->in[i]);
    }
}

/* `is_needed` has an entry for each output from `first` on. */
static void keep_outputs(Arena *scratch, Graph *body, int first, const bool *is_needed) {
    const int old_count = body->sink->in_count;
    Value **values = NEW_ARRAY(scratch, Value *, old_count);
    const char **names = NEW_ARRAY(scratch, const char *, old_count);
    Type *declared = body->declared_outputs ? NEW_ARRAY(body->module->arena, Type, old_count) : NULL;
    int count = 0;
    for (int i = 0; i < old_count; i++) {
        if (i >= first && !is_needed[i - first]) continue;
        if (declared) declared[count] = body->declared_outputs[i];
        names[count] = body->output_names[i];
        values[count++] = body->sink->in[i];
    }
    graph_set_outputs(body, count, values, names);
    body->declared_outputs = declared;
    graph_remove_dead(body);
}

static Outcome prune_results(Rewriter *rw, Node *node) {
    const bool is_loop = node->op == &op_Loop;
    const int carried_count = is_loop ? (int)max_i64(node_operand_count(node) - LOOP_CARRIED_IN, 0) : 0;
    bool *is_needed = NEW_ARRAY(rw->scratch, bool, node->out_count);
    int needed_count = 0;
    for (int i = 0; i < node->out_count; i++)
        needed_count += is_needed[i] = node->out[i]->uses != NULL;
    if (needed_count == node->out_count) return NO_MATCH;
    if (is_loop) mark_needed_carried(rw->scratch, node, is_needed);
    /* Before opset 11 a Loop must carry something. */
    if (carried_count && !target_has_opset(rw->target, 11) && !is_needed[0]) {
        is_needed[0] = true;
        mark_needed_carried(rw->scratch, node, is_needed);
    }
    GUARD(rw, memchr(is_needed, false, (size_t)node->out_count), "later iterations need what is not read outside");

    for (int i = 0; i < node->body_count; i++)
        keep_outputs(rw->scratch, node->bodies[i], is_loop ? LOOP_CARRIED_OUT : 0, is_needed);
    for (int i = carried_count - 1; i >= 0; i--)
        if (!is_needed[i]) graph_remove_input(node->bodies[0], LOOP_CARRIED_IN + i);
    Value **in = NEW_ARRAY(rw->scratch, Value *, node->in_count);
    int in_count = 0;
    for (int i = 0; i < node->in_count; i++) {
        const int carried = i - LOOP_CARRIED_IN;
        if (carried < 0 || carried >= carried_count || is_needed[carried]) in[in_count++] = node->in[i];
    }

    Node smaller = *node;
    smaller.out_count = 0;
    for (int i = 0; i < node->out_count; i++)
        smaller.out_count += is_needed[i];
    Value **kept = build_like(rw->b, &smaller, node->attrs, (Values){in, in_count});
    Value **out = NEW_ARRAY(rw->scratch, Value *, node->out_count);
    for (int i = 0; i < node->out_count; i++)
        if (is_needed[i]) out[i] = *kept++;
    return rw_replace_all(rw, node, out);
}

const Rule rule_unused_results = {.name = "unused-results",
                                  .summary = "drop the results and carried values of If and Loop that nothing needs",
                                  .roots = {&op_If, &op_Loop},
                                  .apply = prune_results};
