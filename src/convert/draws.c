#include "convert/draws.h"

#include "base/map.h"
#include "ops/ops.h"

typedef struct {
    Node *node;
    int seed;
    bool is_paired;
} Draw;

typedef VEC(Draw) Draws;

static bool draws_freely(const Node *node) {
    if (!(node->op->flags & OP_RANDOM) || attr_find(node->attrs, "seed")) return false;
    if (node->op != &op_Dropout) return op_attr_kind(node->op, "seed");
    const Value *training = node_input(node, 2);
    return training &&
           !(is_const(training) && training->type.constant->count == 1 && !tensor_int(training->type.constant, 0));
}

static void find_draws(Arena *arena, const Graph *graph, Draws *draws) {
    FOR_EACH_NODE (node, graph) {
        if (draws_freely(node)) VEC_PUSH(arena, *draws, (Draw){node, draws->count + 1});
        for (int i = 0; i < node->body_count; i++)
            find_draws(arena, node->bodies[i], draws);
    }
}

static void set_seed(Node *node, int seed) {
    const bool is_real = op_attr_kind(node->op, "seed") == ATTR_FLOAT;
    node->attrs = attrs_with(node->graph->module->arena, node->attrs,
                             is_real ? float_attr("seed", seed) : int_attr("seed", seed));
}

static void pair(Draw *draw, Draw *original) {
    if (!original || original->is_paired || draw->is_paired) return;
    set_seed(draw->node, original->seed);
    draw->is_paired = original->is_paired = true;
}

static const char *output_name(const Node *node) { return node->out[0]->name; }
static const char *node_name(const Node *node) { return node->origins.count ? node->origins.names[0] : NULL; }

static void pair_by_name(Arena *arena, Draws originals, Draws draws, const char *(*name_of)(const Node *)) {
    Map by_name = {0};
    for (int i = 0; i < originals.count; i++) {
        const char *name = name_of(originals.items[i].node);
        if (!name) continue;
        void **slot = map_slot_text(arena, &by_name, name);
        *slot = *slot ? &by_name : (void *)&originals.items[i]; /* a repeated name tells nothing */
    }
    for (int i = 0; i < draws.count; i++) {
        const char *name = name_of(draws.items[i].node);
        void *original = name ? map_get_text(&by_name, name) : NULL;
        if (original != &by_name) pair(&draws.items[i], original);
    }
}

void pair_random_draws(Arena *arena, Module *source, Module *result) {
    Draws originals = {0}, draws = {0};
    find_draws(arena, source->graph, &originals);
    if (result) find_draws(arena, result->graph, &draws);
    for (int i = 0; i < originals.count; i++)
        set_seed(originals.items[i].node, originals.items[i].seed);

    pair_by_name(arena, originals, draws, output_name);
    pair_by_name(arena, originals, draws, node_name);
    /* The rest go by their order. */
    for (int i = 0, next = 0; i < draws.count; i++) {
        while (next < originals.count && originals.items[next].is_paired)
            next++;
        if (next < originals.count) pair(&draws.items[i], &originals.items[next]);
        if (!draws.items[i].is_paired) set_seed(draws.items[i].node, originals.count + draws.items[i].seed);
    }
}
