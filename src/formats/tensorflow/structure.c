/* TF 1 has no nested graphs: Enter and Exit frame a loop, and Switch and Merge route tensors through a branch. This
 * finds the region that each node runs in, and turns the regions into the bodies of While and If nodes. */
#include "formats/tensorflow/reader.h"

/* What becomes one While or If. */
typedef struct {
    Region *sides[2];     /* the loop twice, or the branches for true and false */
    VEC(TfNode *) merges; /* one for each result */
    const char *condition;
} Construct;

struct Region {
    Region *parent;
    int depth;
    Construct *loop; /* NULL for a branch */
    const char *predicate;
    bool is_true;
};

/* What computes a tensor, once the regions within have become nodes. */
typedef struct {
    ForeignNode *node;
    const Region *region;
} Source;

typedef struct {
    Arena *arena;
    ForeignGraph *graph;
    Map regions, groups, sources;
    VEC(Construct *) constructs;
} Structurer;

static int depth_of(const Region *region) { return region ? region->depth : 0; }

static void place(Structurer *s, ForeignNode *node, const Region *region) {
    const Source *source = arena_copy(s->arena, &(Source){node, region}, sizeof(Source));
    for (int i = 0; i < node->outputs.count; i++)
        *map_slot_text(s->arena, &s->sources, node->outputs.items[i].tensor) = (void *)source;
    if (!region) VEC_PUSH(s->arena, s->graph->nodes, node);
}

static void place_alias(Structurer *s, const char *name, const char *tensor, const Region *region) {
    ForeignNode *node = NEW(s->arena, ForeignNode);
    *node = (ForeignNode){"Identity", name};
    VEC_PUSH(s->arena, node->inputs, (ForeignPort){NULL, tensor});
    VEC_PUSH(s->arena, node->outputs, (ForeignPort){NULL, name});
    place(s, node, region);
}

static Region *find_region(Structurer *s, Region *parent, const char *key) {
    Region **slot = (Region **)map_slot_text(s->arena, &s->regions, key);
    if (!*slot) *slot = arena_copy(s->arena, &(Region){parent, depth_of(parent) + 1}, sizeof(Region));
    return *slot;
}

static Construct *add_construct(Structurer *s, Region *first, Region *second) {
    Construct *construct = arena_copy(s->arena, &(Construct){{first, second}}, sizeof(Construct));
    VEC_PUSH(s->arena, s->constructs, construct);
    return construct;
}

static bool is_switch(const TfNode *node) {
    return (op_is(node, "Switch") || op_is(node, "RefSwitch")) && node->node->inputs.count == 2;
}
static bool is_loop_switch(const TfNode *node) {
    return is_switch(node) && op_is(node->edges.items[1].from, "LoopCond");
}
static bool is_enter(const TfNode *node) {
    return (op_is(node, "Enter") || op_is(node, "RefEnter")) && node->node->inputs.count == 1;
}

static Region *edge_region(Structurer *s, Edge edge) {
    const TfNode *from = edge.from;
    if (edge.output == CONTROL_EDGE || !is_switch(from) || is_loop_switch(from)) return from->region;
    const char *predicate = edge_tensor(tf_skip_identities(from->edges.items[1]));
    Region *branch =
        find_region(s, from->region, arena_printf(s->arena, "%p %d %s", (void *)from->region, edge.output, predicate));
    branch->predicate = predicate;
    branch->is_true = edge.output;
    return branch;
}

static void visit_enter(Structurer *s, TfNode *node) {
    const ForeignAttr *frame = foreign_find_attr(node->node, "frame_name");
    node->region =
        find_region(s, node->region, arena_printf(s->arena, "loop %s", frame && frame->text ? frame->text : ""));
    if (!node->region->loop) node->region->loop = add_construct(s, node->region, node->region);
    place_alias(s, node->node->name, edge_tensor(node->edges.items[0]), node->region);
}

/* False if it joins neither a loop's edges nor two branches. */
static bool visit_merge(Structurer *s, TfNode *node) {
    Edge *in = node->edges.items;
    Region *first = edge_region(s, in[0]), *second = edge_region(s, in[1]);
    if (is_enter(in[1].from) || (second && second->is_true)) {
        const Edge other = in[0];
        in[0] = in[1];
        in[1] = other;
        first = second;
        second = edge_region(s, other);
    }
    if (is_enter(in[0].from) && first && first->loop && op_is(in[1].from, "NextIteration")) {
        VEC_PUSH(s->arena, first->loop->merges, node);
        return true;
    }
    if (!first || !second || !first->is_true || !second->predicate || second->is_true ||
        first->parent != second->parent || !same_text(first->predicate, second->predicate))
        return false;
    /* Several conditionals may share a predicate, and one may feed the next. Each has a scope of its own. */
    const char *name = node->node->name, *slash = strrchr(name, '/');
    const char *key = arena_printf(s->arena, "%p %.*s", (void *)first, (int)(slash ? slash - name : INT32_MAX), name);
    Construct **group = (Construct **)map_slot_text(s->arena, &s->groups, key);
    if (!*group) *group = add_construct(s, first, second);
    (*group)->condition = first->predicate;
    VEC_PUSH(s->arena, (*group)->merges, node);
    node->region = first->parent;
    return true;
}

static void visit_switch(Structurer *s, TfNode *node) {
    for (int i = 0; i < node->node->outputs.count && i < 2; i++)
        place_alias(s, edge_tensor((Edge){node, i}), edge_tensor(node->edges.items[0]),
                    edge_region(s, (Edge){node, i}));
}

static void visit(Structurer *s, TfNode *node) {
    for (int i = 0; i < node->edges.count; i++) {
        Region *region = edge_region(s, node->edges.items[i]);
        if (depth_of(region) > depth_of(node->region)) node->region = region;
    }
    const int in_count = node->node->inputs.count;
    Construct *loop = node->region ? node->region->loop : NULL;
    if (op_is(node, "Merge") && in_count == 2 && visit_merge(s, node)) return;
    if (is_enter(node)) {
        visit_enter(s, node);
    } else if (is_switch(node)) {
        visit_switch(s, node);
    } else if (loop && op_is(node, "Exit") && in_count == 1 && is_loop_switch(node->edges.items[0].from)) {
        const TfNode *merge = node->edges.items[0].from->edges.items[0].from;
        node->region = node->region->parent;
        place_alias(s, node->node->name, arena_printf(s->arena, "%s:final", merge->node->name), node->region);
    } else {
        if (loop && op_is(node, "LoopCond")) loop->condition = node->node->name;
        place(s, node->node, node->region);
    }
}

/* Gives a body the region's nodes that its outputs need. What they read from outside joins the owner's inputs. */
static void fill_body(Structurer *s, ForeignGraph *body, const Region *region, ForeignNode *owner, Map *is_passed) {
    Map is_added = {0};
    VEC(const char *) pending = {0};
    for (int i = 0; i < body->outputs.count; i++)
        VEC_PUSH(s->arena, pending, body->outputs.items[i].tensor);
    while (pending.count) {
        const char *tensor = pending.items[--pending.count];
        if (map_get_text(is_passed, tensor)) continue;
        const Source *source = map_get_text(&s->sources, tensor);
        if (!source || source->region != region) {
            *map_slot_text(s->arena, is_passed, tensor) = owner;
            VEC_PUSH(s->arena, owner->inputs, (ForeignPort){NULL, tensor});
        } else if (!map_get_pointer(&is_added, source)) {
            *map_slot_pointer(s->arena, &is_added, source) = body;
            VEC_PUSH(s->arena, body->nodes, source->node);
            for (int i = 0; i < source->node->inputs.count; i++)
                VEC_PUSH(s->arena, pending, source->node->inputs.items[i].tensor);
        }
    }
}

static void build_construct(Structurer *s, const Construct *construct) {
    const bool is_loop = construct->sides[0]->loop;
    ForeignNode *owner = NEW(s->arena, ForeignNode);
    *owner = (ForeignNode){is_loop ? "While" : "If", construct->merges.items[0]->node->name};
    ForeignGraph *bodies = NEW_ARRAY(s->arena, ForeignGraph, 2);
    Map is_passed = {0};
    if (is_loop)
        VEC_PUSH(s->arena, bodies[0].outputs, (ForeignEnd){.tensor = construct->condition});
    else
        VEC_PUSH(s->arena, owner->inputs, (ForeignPort){NULL, construct->condition});
    for (int i = 0; i < construct->merges.count; i++) {
        const TfNode *merge = construct->merges.items[i];
        const char *name = merge->node->name, *first = edge_tensor(merge->edges.items[0]);
        VEC_PUSH(s->arena, owner->outputs,
                 (ForeignPort){NULL, is_loop ? arena_printf(s->arena, "%s:final", name) : name});
        VEC_PUSH(s->arena, bodies[1].outputs, (ForeignEnd){.tensor = edge_tensor(merge->edges.items[1])});
        if (!is_loop) {
            VEC_PUSH(s->arena, bodies[0].outputs, (ForeignEnd){.tensor = first});
            continue;
        }
        VEC_PUSH(s->arena, owner->inputs, (ForeignPort){NULL, edge_tensor(merge->edges.items[0].from->edges.items[0])});
        *map_slot_text(s->arena, &is_passed, name) = owner;
        for (int side = 0; side < 2; side++)
            VEC_PUSH(s->arena, bodies[side].inputs, (ForeignEnd){.tensor = name});
    }
    const int first_capture = owner->inputs.count;
    for (int side = 0; side < 2; side++) {
        fill_body(s, &bodies[side], construct->sides[side], owner, &is_passed);
        VEC_PUSH(s->arena, owner->bodies, &bodies[side]);
    }
    for (int i = first_capture; i < owner->inputs.count; i++) {
        const ForeignEnd capture = {.tensor = owner->inputs.items[i].tensor};
        for (int side = 0; side < 2; side++)
            VEC_PUSH(s->arena, bodies[side].inputs, capture);
        if (is_loop) VEC_PUSH(s->arena, bodies[1].outputs, capture);
    }
    place(s, owner, construct->sides[0]->parent);
}

Status tf_structure(Reader *r, TfGraph *graph) {
    Structurer s = {r->arena, &graph->graph};
    for (int i = 0; i < graph->nodes.count; i++) {
        visit(&s, graph->nodes.items[i]);
        if (depth_of(graph->nodes.items[i]->region) > MAX_NESTING)
            return fail_as(ERROR_UNSUPPORTED, r->diag, "control flow is nested more than %d deep", MAX_NESTING);
    }
    for (int depth = MAX_NESTING; depth > 0; depth--)
        for (int i = 0; i < s.constructs.count; i++) {
            const Construct *construct = s.constructs.items[i];
            if (construct->sides[0]->depth == depth && construct->condition && construct->merges.count)
                build_construct(&s, construct);
        }
    return OK;
}
