#include "convert/census.h"

#include "base/map.h"
#include "rewrite/rule.h"

#include <stdlib.h>

typedef struct {
    Census census;
    Arena *arena, *scratch;
    Map positions; /* from an operator's name to its place in the list */
    Map weights;   /* the tensors that are already counted */
} Counter;

static void count_weight(Counter *counter, const Tensor *tensor) {
    if (!tensor) return;
    void **seen = map_slot_pointer(counter->scratch, &counter->weights, tensor->data);
    if (!*seen) counter->census.weight_bytes += (int64_t)tensor_bytes(tensor);
    *seen = counter;
}

static void count_operator(Counter *counter, const OpDef *op) {
    Census *census = &counter->census;
    const char *name = op->domain ? arena_printf(counter->scratch, "%s.%s", op->domain, op->name) : op->name;
    int **position = (int **)map_slot_text(counter->scratch, &counter->positions, name);
    if (!*position) {
        *position = arena_copy(counter->scratch, &census->operators.count, sizeof(int));
        VEC_PUSH(counter->arena, census->operators,
                 (OperatorCount){arena_strdup(counter->arena, name), 0, op->flags & OP_OPAQUE});
    }
    census->operators.items[**position].count++;
    census->node_count++;
}

static void count_graph(Counter *counter, const Graph *graph) {
    for (int i = 0; i < graph->inputs.count; i++)
        count_weight(counter, graph->inputs.items[i]->default_value);
    for (const Node *node = graph->first; node; node = node->next) {
        if (node->op) count_operator(counter, node->op);
        for (int i = 0; i < node->in_count; i++)
            if (is_const(node->in[i]) && node->in[i]->index < 0) count_weight(counter, node->in[i]->type.constant);
        for (int i = 0; i < node->body_count; i++)
            count_graph(counter, node->bodies[i]);
    }
}

static int by_frequency(const void *left, const void *right) {
    const OperatorCount *a = left, *b = right;
    return a->count == b->count ? strcmp(a->name, b->name) : a->count < b->count ? 1 : -1;
}

Census take_census(Arena *arena, const Module *module) {
    Counter counter = {.arena = arena, .scratch = arena_create(arena)};
    count_graph(&counter, module->graph);
    arena_destroy(counter.scratch);
    const Census census = counter.census;
    if (census.operators.count)
        qsort(census.operators.items, (size_t)census.operators.count, sizeof(OperatorCount), by_frequency);
    return census;
}

static int by_firings(const void *left, const void *right) {
    const RuleCount *a = left, *b = right;
    return a->count == b->count ? strcmp(a->name, b->name) : a->count < b->count ? 1 : -1;
}

RuleCounts list_firings(Arena *arena, const int64_t *fired) {
    RuleCounts rules = {0};
    for (int i = 0; i < rule_count(); i++)
        if (fired[i]) VEC_PUSH(arena, rules, (RuleCount){rule_at(i)->name, fired[i]});
    if (rules.count) qsort(rules.items, (size_t)rules.count, sizeof(RuleCount), by_firings);
    return rules;
}
