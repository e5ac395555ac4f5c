#include "convert/points.h"

#include "ops/ops.h"

enum { SOURCE, RESULT, SIDES };

/* What is known of a name on each side. */
typedef struct {
    const Value *value[SIDES];
    int count[SIDES];
    bool feeds_choice[SIDES];
} Name;

typedef struct {
    Arena *arena;
    Map by_text;
    VEC(Name *) names;
    Map feeders; /* the values that reach a choice without passing a shared name */
} Chooser;

/* Operators from floats to floats that jump. Those that give other types are found by that. */
static const OpDef *const steps[] = {
    &op_Bernoulli,
    &op_Ceil,
    &op_Floor,
    &op_GridSample,
    &op_Hardmax,
    &op_MaxRoiPool,
    &op_Mod,
    &op_Range,
    &op_RoiAlign,
    &op_Round,
    &op_Shrink,
    &op_Sign,
    &op_ThresholdedRelu,
    &op_MsDynamicQuantizeMatMul,
};

static bool is_real(const Value *value) { return value && dtype_in(value->type.dtype, FLOAT_TYPES); }

bool is_discontinuous(const Node *node) {
    if (node->op == &op_IsNaN || node->op == &op_IsInf || node->body_count) return false;
    for (int i = 0; i < COUNT_OF(steps); i++)
        if (node->op == steps[i]) return true;
    for (int i = 0; i < node->out_count; i++)
        if (node->out[i]->uses && !is_real(node->out[i])) return true;
    return false;
}

static void note_names(Chooser *c, const Graph *graph, int side) {
    FOR_EACH_NODE (node, graph) {
        for (int i = 0; i < node->body_count; i++)
            note_names(c, node->bodies[i], side);
        for (int i = 0; i < node->out_count; i++) {
            if (!node->out[i]->name) continue;
            Name **name = (Name **)map_slot_text(c->arena, &c->by_text, node->out[i]->name);
            if (!*name) VEC_PUSH(c->arena, c->names, *name = NEW(c->arena, Name));
            (*name)->value[side] = node->out[i];
            (*name)->count[side]++;
        }
    }
}

static bool is_shared(const Name *name) {
    for (int side = 0; side < SIDES; side++)
        if (name->count[side] != 1 || !is_computed(name->value[side]) || !name->value[side]->uses) return false;
    return name->value[SOURCE]->type.dtype == name->value[RESULT]->type.dtype;
}

static void add_feeder(Chooser *c, Value *value) {
    if (is_real(value)) *map_slot_pointer(c->arena, &c->feeders, value) = value;
}

static bool is_feeder(const Chooser *c, const Value *value) { return map_get_pointer(&c->feeders, value); }

/* Marks the shared outputs that feed a choice. Returns whether another does, so that the search must go on above. */
static bool passes_on_choice(Chooser *c, const Node *node, int side) {
    bool passes = false;
    for (int i = 0; i < node->out_count; i++) {
        if (!is_feeder(c, node->out[i])) continue;
        Name *name = node->out[i]->name ? map_get_text(&c->by_text, node->out[i]->name) : NULL;
        if (name && is_shared(name))
            name->feeds_choice[side] = true;
        else
            passes = true;
    }
    return passes;
}

static void find_feeders(Chooser *c, const Graph *graph, int side) {
    for (const Node *node = graph->sink->previous; node; node = node->previous) {
        bool feeds = passes_on_choice(c, node, side) || is_discontinuous(node);
        for (int b = 0; b < node->body_count; b++) {
            const Graph *body = node->bodies[b];
            find_feeders(c, body, side);
            for (int i = 0; i < body->inputs.count; i++)
                feeds |= is_feeder(c, body->inputs.items[i]);
        }
        for (int i = 0; i < node->in_count; i++)
            if ((feeds || input_in(node->op->shape_inputs, i)) && !input_in(node->op->type_inputs, i))
                add_feeder(c, node->in[i]);
    }
}

static Point *add_point(Arena *arena, Points *points, const char *name, bool is_pinned) {
    Point *point = NEW(arena, Point);
    *point = (Point){arena_strdup(arena, name), points->all.count, is_pinned};
    VEC_PUSH(arena, points->all, point);
    return point;
}

Points choose_points(Arena *arena, const Module *source, const Module *result, PointChoice choice) {
    Points points = {.output_count = source->graph->sink->in_count};
    for (int i = 0; i < points.output_count; i++)
        add_point(arena, &points, source->graph->output_names[i], false);

    Chooser c = {arena_create(arena)};
    note_names(&c, source->graph, SOURCE);
    note_names(&c, result->graph, RESULT);
    find_feeders(&c, source->graph, SOURCE);
    find_feeders(&c, result->graph, RESULT);
    for (int i = 0; i < c.names.count; i++) {
        const Name *name = c.names.items[i];
        const bool is_pinned =
            choice == ALL_PINNED ? is_shared(name) : name->feeds_choice[SOURCE] && name->feeds_choice[RESULT];
        if (!is_pinned && !(choice == ALL_COMPARED && is_shared(name))) continue;
        Point *point = add_point(arena, &points, name->value[SOURCE]->name, is_pinned);
        *map_slot_text(arena, &points.inner, point->name) = point;
    }
    arena_destroy(c.arena);
    return points;
}
