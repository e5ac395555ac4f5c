/* Calls, conditionals and loops. */
#include "formats/foreign/nested.h"
#include "formats/tensorflow/ops/ops.h"

static Values all_inputs(Canon *c, int from) { return foreign_inputs(c, from, c->node->inputs.count); }

static bool has_bodies(Canon *c, int count) {
    if (c->node->bodies.count < count) foreign_fail(c, ERROR_MODEL, "a function is missing");
    return !foreign_failed(c);
}

static Value *pass_all(Canon *c) { return foreign_set_outputs(c, all_inputs(c, 0)), NULL; }
static Value *nothing(Canon *c) { return (void)c, NULL; }

static Value *call(Canon *c) {
    if (has_bodies(c, 1)) foreign_set_outputs(c, foreign_call(c, c->node->bodies.items[0], all_inputs(c, 0)));
    return NULL;
}

static Value *branch(Canon *c) {
    if (value_rank(IN(0)) > 0) return foreign_refuse(c, "a condition that is no scalar is not supported");
    if (has_bodies(c, 2))
        foreign_set_outputs(
            c, nested_if(c, IN(0), all_inputs(c, 1), nested_call, c->node->bodies.items[0], c->node->bodies.items[1]));
    return NULL;
}

typedef struct {
    int first;
    bool is_taken;
} Cases;

/* Input 0 chooses. Any number that names no other case takes the last. */
static Values make_cases(Canon *c, Values in, const void *context) {
    const Cases *cases = context;
    if (cases->is_taken || cases->first == c->node->bodies.count - 1 || foreign_failed(c))
        return foreign_call(c, c->node->bodies.items[cases->first], (Values){in.items + 1, in.count - 1});
    Value *is_first = EMIT(c->b, Equal, in.items[0], build_scalar_like(c->b, in.items[0], cases->first));
    return nested_if(c, is_first, in, make_cases, &(Cases){cases->first, true}, &(Cases){cases->first + 1});
}

static Value *choose(Canon *c) {
    if (c->node->bodies.count > MAX_NESTING) return foreign_refuse(c, "it has more than %d cases", MAX_NESTING);
    if (IN(0) && has_bodies(c, 1)) foreign_set_outputs(c, make_cases(c, all_inputs(c, 0), &(Cases){0}));
    return NULL;
}

/* A While passes everything round, weights too. Its Loop carries what changes, and captures the rest. */
typedef struct {
    const ForeignGraph *condition, *body;
    int *position; /* of each of the While's inputs among the Loop's */
    int carried_count;
} Carrying;

static Carrying plan_loop(Canon *c, int count) {
    Carrying plan = {c->node->bodies.items[0], c->node->bodies.items[1], NEW_ARRAY(c->arena, int, count)};
    const ForeignGraph *body = plan.body;
    Map aliases = {0};
    for (int i = 0; i < body->nodes.count; i++) {
        const ForeignNode *node = body->nodes.items[i];
        if (same_text(node->op, "Identity") && node->inputs.count)
            *map_slot_text(c->arena, &aliases, node->name) = (void *)node->inputs.items[0].tensor;
    }
    for (int i = 0; i < count; i++) {
        const char *tensor = body->outputs.items[i].tensor;
        for (int step = 0; step < MAX_NESTING && map_get_text(&aliases, tensor); step++)
            tensor = map_get_text(&aliases, tensor);
        plan.position[i] = same_text(tensor, body->inputs.items[i].tensor) ? -1 : plan.carried_count++;
    }
    for (int i = 0, next = plan.carried_count; i < count; i++)
        if (plan.position[i] < 0) plan.position[i] = next++;
    return plan;
}

static Values make_iteration(Canon *c, Values in, const void *context) {
    const Carrying *plan = context;
    Value **arguments = NEW_ARRAY(c->arena, Value *, in.count),
          **results = NEW_ARRAY(c->arena, Value *, plan->carried_count + 1);
    for (int i = 0; i < in.count; i++)
        arguments[i] = in.items[plan->position[i]];
    const Values next = foreign_call(c, plan->body, (Values){arguments, in.count});
    results[0] = foreign_call(c, plan->condition, next).items[0];
    for (int i = 0; i < in.count; i++)
        if (plan->position[i] < plan->carried_count) results[1 + plan->position[i]] = next.items[i];
    return (Values){results, plan->carried_count + 1};
}

/* One iteration, of which nothing is kept, shows what the blank lists will hold. */
static void start_lists(Canon *c, const Carrying *plan, Values given, Value **in) {
    Values next = {0};
    for (int i = 0; i < given.count && !foreign_failed(c); i++) {
        if (plan->position[i] >= plan->carried_count || !tf_is_blank_list(given.items[i])) continue;
        if (!next.count) next = foreign_call(c, plan->body, given);
        if (!tf_is_blank_list(next.items[i]))
            in[plan->position[i]] = tf_start_list(c, given.items[i], &next.items[i]->type);
    }
}

static Value *loop(Canon *c) {
    const Values given = all_inputs(c, 0);
    if (!has_bodies(c, 2)) return NULL;
    const ForeignGraph *const *bodies = c->node->bodies.items;
    if (bodies[0]->outputs.count != 1 || bodies[1]->inputs.count != given.count ||
        bodies[1]->outputs.count != given.count)
        return foreign_fail(c, ERROR_MODEL, "its functions do not fit its inputs");
    const Carrying plan = plan_loop(c, given.count);
    Value **in = NEW_ARRAY(c->arena, Value *, given.count);
    for (int i = 0; i < given.count; i++)
        in[plan.position[i]] = given.items[i];
    start_lists(c, &plan, given, in);
    Value *starts = foreign_call(c, plan.condition, given).items[0];
    Values out = nested_while(c, starts, (Values){in, given.count}, plan.carried_count, make_iteration, &plan);
    if (!foreign_failed(c)) out = tf_simplify_loop(c, out);
    for (int i = 0; i < given.count && !foreign_failed(c); i++)
        foreign_set_output(c, i, plan.position[i] < plan.carried_count ? out.items[plan.position[i]] : given.items[i]);
    return NULL;
}

const Canonicalizer tf_control[] = {
    {"Assert NoOp PrintV2", nothing, "*", .ignored_inputs = ALL_INPUTS},
    {"Case StatelessCase", choose, "branches output_shapes"},
    {"CheckNumerics DebugIdentity PreventGradient Print", foreign_identity, "*", .ignored_inputs = ALL_INPUTS - 1},
    {"Identity LoopCond NextIteration RefIdentity Snapshot StopGradient", foreign_identity},
    {"IdentityN", pass_all},
    {"If StatelessIf", branch, "then_branch else_branch output_shapes"},
    {"PartitionedCall StatefulPartitionedCall", call, "f config config_proto executor_type"},
    {"PlaceholderWithDefault", foreign_identity, "shape"},
    {"StatelessWhile While", loop, "cond body output_shapes parallel_iterations"},
    {0},
};
