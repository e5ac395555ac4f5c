/* A round sweeps over every node in order, then over the stale ones until none is left. A pattern may reach further
 * than staleness spreads, so rounds repeat until no rule fires. */
#include "base/poll.h"
#include "base/spelling.h"
#include "ir/verify.h"
#include "rewrite/rule.h"

/* Real graphs settle in a handful of sweeps. The bounds stop two rules that undo each other; the graph stays valid. */
enum { MAX_ROUNDS = 8, MAX_SWEEPS = 64, MAX_REWRITES_PER_NODE = 64 };

static const Rule *const rules[] = {
#define RULE(name) &rule_##name,
#include "rewrite/rules/rules.def"
#undef RULE
};

int rule_count(void) { return COUNT_OF(rules); }
const Rule *rule_at(int index) { return rules[index]; }

typedef VEC(int) RuleList;

typedef struct {
    const RewriteOptions *options;
    bool is_enabled[COUNT_OF(rules)];
    bool is_late, has_fired;
    bool has_run_away; /* a sweep has used up its rewrites, so no further rule fires */
    Diag *diag;
    Arena *arena, *scratch;
    Map candidates; /* a RuleList for each operator */
    VEC(Node *) dying;
} Driver;

Outcome rw_replace_all(Rewriter *rw, Node *node, Value *const *replacements) {
    Builder *b = rw->b;
    for (int i = 0; i < node->out_count && b->status == OK; i++) {
        const Value *old = node->out[i];
        if (replacements[i] ? types_conflict(&old->type, &replacements[i]->type) : old->uses != NULL)
            b->status = fail_as(ERROR_INTERNAL, b->diag, "the replacement of output %d has another type", i);
    }
    for (int i = 0; i < node->out_count && b->status == OK; i++) {
        if (!replacements[i]) continue;
        if (!replacements[i]->name) replacements[i]->name = node->out[i]->name;
        value_replace_uses(node->out[i], replacements[i]);
    }
    return REWRITTEN;
}

Outcome rw_replace(Rewriter *rw, Node *node, Value *replacement) {
    Value **replacements = NEW_ARRAY(builder_arena(rw->b), Value *, node->out_count);
    replacements[0] = replacement;
    return rw_replace_all(rw, node, replacements);
}

/* Removes a dead node and all that only it needed. Their origins pass to the heir, if there is one. */
static void remove_with_feeders(Driver *driver, Node *dead, Node *heir) {
    VEC_PUSH(driver->arena, driver->dying, dead);
    while (driver->dying.count) {
        Node *node = driver->dying.items[--driver->dying.count];
        if (!node->graph || !node_is_dead(node)) continue;
        for (int i = 0; i < node->in_count; i++)
            if (node->in[i] && node->in[i]->producer) VEC_PUSH(driver->arena, driver->dying, node->in[i]->producer);
        if (heir) heir->origins = origins_merge(node->graph->module->arena, heir->origins, node->origins);
        graph_remove(node);
    }
}

/* Drops what a rule built in vain, without making the root look changed. */
static void discard_built(Node *root, int first_id) {
    while (root->previous && root->previous->id >= first_id)
        graph_remove(root->previous);
    root->is_stale = false;
}

static bool is_root_of(const Rule *rule, const OpDef *op) {
    for (int i = 0; i < MAX_ROOTS && rule->roots[i]; i++)
        if (rule->roots[i] == op) return true;
    return !rule->roots[0];
}

static const RuleList *candidates_for(Driver *driver, const OpDef *op) {
    void **slot = map_slot_pointer(driver->arena, &driver->candidates, op);
    if (*slot) return *slot;
    RuleList *list = *slot = NEW(driver->arena, RuleList);
    for (int i = 0; i < COUNT_OF(rules); i++)
        if (driver->is_enabled[i] && is_root_of(rules[i], op)) VEC_PUSH(driver->arena, *list, i);
    return list;
}

/* In a body, which may never run, what cannot be built is no error: the node stays as it is. */
static Status try_rule(Driver *driver, Notes *notes, int index, Node *node, bool *fired) {
    const RewriteOptions *options = driver->options;
    if (options->firings_left && !*options->firings_left) return OK;
    const int first_id = node->graph->node_count;
    Builder b = builder_before(driver->diag, node);
    Rewriter rw = {&b, node->graph->module->dims, options->target, NULL, driver->scratch, notes, driver->is_late};
    const Outcome outcome = rules[index]->apply(&rw, node);
    if (outcome == REWRITTEN && node->graph->depth == 0)
        TRY_IN(b.status, driver->diag, "rule '%s'", rules[index]->name);
    *fired = outcome == REWRITTEN && b.status == OK;
    if (!*fired) discard_built(node, first_id);
    if (*fired && options->fired) options->fired[index]++;
    if (*fired && options->firings_left) --*options->firings_left;
    if (options->trace && (*fired || outcome == DECLINED))
        options->trace(options->trace_context, rules[index], node, rw.declined);
    return OK;
}

static bool reads_untyped_value(const Node *node) {
    for (int i = 0; i < node->in_count; i++)
        if (node->in[i] && !node->in[i]->type.dtype) return true;
    return false;
}

static Status decompose(Driver *driver, Node *node, bool *fired) {
    const int first_id = node->graph->node_count;
    Builder b = builder_before(driver->diag, node);
    Value **out = NEW_ARRAY(builder_arena(&b), Value *, node->out_count);
    const Status status = node->op->decompose(&b, node, out);
    if (status == OK) {
        *fired = true;
        rw_replace_all(&(Rewriter){.b = &b}, node, out);
        return b.status;
    }
    /* A writer lists all that it cannot express in one error. */
    if (status == ERROR_UNSUPPORTED && !driver->options->target->runs) {
        discard_built(node, first_id);
        return OK;
    }
    /* It follows a node that fails, in a body that may never run. */
    if (node->graph->depth > 0 && driver->options->target->runs && reads_untyped_value(node)) {
        discard_built(node, first_id);
        node->failure = arena_strdup(builder_arena(&b), driver->diag->message);
        return OK;
    }
    node_blame(driver->diag, node);
    return status;
}

static Status rewrite_node(Driver *driver, Notes *notes, Node *node, bool *fired) {
    if (node->is_stale) TRY(node_infer(driver->diag, node));
    node->is_stale = false;
    if (node->failure) return OK;
    const RuleList *candidates = candidates_for(driver, node->op);
    for (int i = 0; i < candidates->count && !driver->has_run_away && !*fired; i++)
        if (driver->is_late || !rules[candidates->items[i]]->is_late)
            TRY(try_rule(driver, notes, candidates->items[i], node, fired));
    arena_reset(driver->scratch);
    if (*fired || !node->op->decompose || target_takes(driver->options->target, node->op)) return OK;
    return decompose(driver, node, fired);
}

static Status settle(Driver *driver, Graph *graph, bool visits_all);

static Status sweep(Driver *driver, Graph *graph, bool visits_all, bool *visited) {
    Notes notes = {.arena = arena_create(driver->arena)};
    int64_t budget = (int64_t)graph->node_count * MAX_REWRITES_PER_NODE;
    for (Node *node = graph->first, *next; node != graph->sink; node = next) {
        next = node->next;
        if (!node->is_stale && !visits_all) continue;
        TRY(poll_check(driver->diag));
        *visited = true;
        const int first_id = graph->node_count;
        bool fired = false;
        if (!node_is_dead(node)) TRY(rewrite_node(driver, &notes, node, &fired));

        if (!fired && !node_is_dead(node) && node->body_count) {
            for (int i = 0; i < node->body_count; i++)
                TRY(settle(driver, node->bodies[i], visits_all));
            /* Simpler bodies may know more of their outputs, or no longer need a capture. */
            node->is_stale = true;
            TRY(rewrite_node(driver, &notes, node, &fired));
        }
        driver->has_run_away |= fired && --budget == 0;
        driver->has_fired |= fired;
        node->is_stale |= fired;

        /* Go on with what was built. Removed nodes keep their links, so the walk can step over them. */
        Node *heir = node->previous && node->previous->id >= first_id ? node->previous : NULL;
        next = fired && !node_is_dead(node) ? node : node->next;
        for (Node *built = heir; built && built->id >= first_id; built = built->previous)
            next = built;
        if (node_is_dead(node)) remove_with_feeders(driver, node, heir);
        while (!next->graph)
            next = next->next;
    }
    arena_destroy(notes.arena);
    return OK;
}

static Status settle(Driver *driver, Graph *graph, bool visits_all) {
    bool visited = true;
    for (int i = 0; i < MAX_SWEEPS && visited; i++) {
        visited = false;
        TRY(sweep(driver, graph, visits_all && i == 0, &visited));
    }
    return OK;
}

static Status run_rounds(Driver *driver, Graph *graph) {
    driver->has_fired = true;
    for (int i = 0; i < MAX_ROUNDS && driver->has_fired; i++) {
        driver->has_fired = false;
        TRY(settle(driver, graph, true));
    }
    return OK;
}

static void mark_stale(Graph *graph) {
    FOR_EACH_NODE (node, graph) {
        node->is_stale = true;
        for (int i = 0; i < node->body_count; i++)
            mark_stale(node->bodies[i]);
    }
}

Status find_rule(Diag *diag, const char *name, int *index) {
    Spelling spelling = {name};
    for (*index = 0; *index < COUNT_OF(rules); ++*index)
        if (same_text(rules[*index]->name, name)) return OK;
    for (int i = 0; i < COUNT_OF(rules); i++)
        spelling_offer(&spelling, rules[i]->name);
    return fail_as(ERROR_ARGUMENT, diag, "there is no rule '%s'%s; `planish rules` lists them", name,
                   spelling_hint(&spelling).text);
}

static Status enable_rules(Driver *driver) {
    const RewriteOptions *options = driver->options;
    for (int i = 0; i < COUNT_OF(rules); i++)
        driver->is_enabled[i] =
            rules[i]->apply && (!options->legalize_only || (options->keeps_kernel_rules && rules[i]->serves_kernels));
    for (int s = 0; s < options->skip_count; s++) {
        int i;
        TRY(find_rule(driver->diag, options->skip[s], &i));
        driver->is_enabled[i] = false;
    }
    return OK;
}

Status rewrite_module(Diag *diag, Module *module, const RewriteOptions *options) {
    Driver driver = {.options = options, .diag = diag, .arena = arena_create(module->arena)};
    driver.scratch = arena_create(driver.arena);
    TRY(enable_rules(&driver));
    for (int i = 0; i < COUNT_OF(rules) && options->fired; i++)
        if (rules[i] == &rule_freeze_weights) options->fired[i] = module->frozen_weights;
    graph_remove_dead(module->graph);
    mark_stale(module->graph);
    TRY(run_rounds(&driver, module->graph));
    driver.is_late = true;
    if (!options->legalize_only || options->keeps_kernel_rules) TRY(run_rounds(&driver, module->graph));
    arena_destroy(driver.arena);
    return OK;
}
