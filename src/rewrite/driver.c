/* Sweeps the graph in order, looking only at stale nodes, until none is left. */
#include "ir/verify.h"
#include "rewrite/rule.h"

/* Real graphs settle in a handful of sweeps. The bounds stop two rules that undo each other; the graph stays valid. */
enum { MAX_SWEEPS = 64, MAX_REWRITES_PER_NODE = 64 };

static const Rule *const rules[] = {
#define RULE(name) &rule_##name,
#include "rewrite/rules/rules.def"
#undef RULE
};

int rule_count(void) { return COUNT_OF(rules); }
const Rule *rule_at(int index) { return rules[index]; }

typedef struct {
    const RewriteOptions *options;
    bool is_enabled[COUNT_OF(rules)];
    bool is_late;
    Diag *diag;
    Arena *arena;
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

static bool is_root_of(const Rule *rule, const Node *node) {
    for (int i = 0; i < MAX_ROOTS && rule->roots[i]; i++)
        if (rule->roots[i] == node->op) return true;
    return !rule->roots[0];
}

/* In a body, which may never run, what cannot be built is no error: the node stays as it is. */
static Status try_rule(Driver *driver, int index, Node *node, bool *fired) {
    const RewriteOptions *options = driver->options;
    if (options->firings_left && !*options->firings_left) return OK;
    const int first_id = node->graph->node_count;
    Builder b = builder_before(driver->diag, node);
    Rewriter rw = {&b, node->graph->module->dims, options->target, NULL};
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

static Status decompose(Driver *driver, Node *node) {
    Builder b = builder_before(driver->diag, node);
    Value **out = NEW_ARRAY(builder_arena(&b), Value *, node->out_count);
    Status status = node->op->decompose(&b, node, out);
    if (status == OK) {
        rw_replace_all(&(Rewriter){.b = &b}, node, out);
        return b.status;
    }
    node_blame(driver->diag, node);
    return status;
}

static Status rewrite_node(Driver *driver, Node *node, bool may_fire, bool *fired) {
    TRY(node_infer(driver->diag, node));
    for (int i = 0; i < COUNT_OF(rules) && may_fire && !node->failure && !*fired; i++)
        if (driver->is_enabled[i] && (driver->is_late || !rules[i]->is_late) && is_root_of(rules[i], node))
            TRY(try_rule(driver, i, node, fired));
    if (*fired || node->failure || !node->op->decompose || target_takes(driver->options->target, node->op)) return OK;
    *fired = true;
    return decompose(driver, node);
}

static Status settle(Driver *driver, Graph *graph);

static Status sweep(Driver *driver, Graph *graph, bool *found_stale) {
    int64_t budget = (int64_t)graph->node_count * MAX_REWRITES_PER_NODE;
    for (Node *node = graph->first, *next; node != graph->sink; node = next) {
        next = node->next;
        if (!node->is_stale) continue;
        *found_stale = true;
        node->is_stale = false;
        const int first_id = graph->node_count;
        bool fired = false;
        if (!node_is_dead(node)) TRY(rewrite_node(driver, node, budget > 0, &fired));
        budget -= fired;

        if (!fired && !node_is_dead(node) && node->body_count) {
            for (int i = 0; i < node->body_count; i++)
                TRY(settle(driver, node->bodies[i]));
            /* Simpler bodies may know more of their outputs, or no longer need a capture. */
            TRY(rewrite_node(driver, node, budget > 0, &fired));
        }
        /* Go on with what was built. Removed nodes keep their links, so the walk can step over them. */
        Node *heir = node->previous && node->previous->id >= first_id ? node->previous : NULL;
        next = fired && !node_is_dead(node) ? node : node->next;
        for (Node *built = heir; built && built->id >= first_id; built = built->previous)
            next = built;
        remove_with_feeders(driver, node, heir);
        while (!next->graph)
            next = next->next;
    }
    return OK;
}

static Status settle(Driver *driver, Graph *graph) {
    bool found_stale = true;
    for (int i = 0; i < MAX_SWEEPS && found_stale; i++) {
        found_stale = false;
        TRY(sweep(driver, graph, &found_stale));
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

static Status enable_rules(Driver *driver) {
    const RewriteOptions *options = driver->options;
    for (int i = 0; i < COUNT_OF(rules); i++)
        driver->is_enabled[i] =
            rules[i]->apply && (!options->legalize_only || (options->keeps_kernel_rules && rules[i]->serves_kernels));
    for (int s = 0; s < options->skip_count; s++) {
        int i = 0;
        while (i < COUNT_OF(rules) && !same_text(rules[i]->name, options->skip[s]))
            i++;
        if (i == COUNT_OF(rules))
            return fail_as(ERROR_ARGUMENT, driver->diag, "there is no rule '%s'; `planish rules` lists them",
                           options->skip[s]);
        driver->is_enabled[i] = false;
    }
    return OK;
}

Status rewrite_module(Diag *diag, Module *module, const RewriteOptions *options) {
    Driver driver = {.options = options, .diag = diag, .arena = module->arena};
    TRY(enable_rules(&driver));
    for (int i = 0; i < COUNT_OF(rules) && options->fired; i++)
        if (rules[i] == &rule_freeze_weights) options->fired[i] = module->frozen_weights;
    graph_remove_dead(module->graph);
    for (int phase = 0; phase < 2; phase++) {
        driver.is_late = phase > 0;
        mark_stale(module->graph);
        TRY(settle(&driver, module->graph));
    }
    return OK;
}
