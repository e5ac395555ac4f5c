#include "formats/foreign/nested.h"

#include "formats/foreign/build.h"
#include "formats/foreign/driver.h"

enum { LOOP_INPUTS = 2 }; /* the count and the condition */

Values nested_call(Canon *c, Values in, const void *graph) { return foreign_call(c, graph, in); }

static Value *single_bool(Builder *b, Value *x) {
    x = build_cast(b, x, DT_BOOL);
    return value_rank(x) == 0 ? x : build_reshape(b, x, (Ints){0});
}

static Type *types_of(Canon *c, Values values) {
    Type *types = NEW_ARRAY(c->arena, Type, values.count);
    for (int i = 0; i < values.count; i++)
        types[i] = values.items[i]->type;
    return types;
}

static Graph *make_body(Canon *c, bool is_loop, const Type *types, int count, BodyMaker make, const void *context) {
    Builder *outer = c->b;
    Graph *body = graph_create(outer->graph->module, outer->graph->depth + 1);
    if (is_loop) graph_add_input(body, NULL, tensor_type(DT_I64, SCALAR_SHAPE));
    if (is_loop) graph_add_input(body, NULL, tensor_type(DT_BOOL, SCALAR_SHAPE));
    Value **in = NEW_ARRAY(c->arena, Value *, count);
    for (int i = 0; i < count; i++) {
        in[i] = graph_add_input(body, NULL, types[i]);
        if (types[i].constant) in[i] = graph_constant(body, types[i].constant);
    }
    if (body->depth > MAX_NESTING) foreign_refuse(c, "bodies are nested more than %d deep", MAX_NESTING);
    Builder b = {body, body->sink, outer->origins, .folds = true, outer->status, outer->diag};
    c->b = &b;
    const Values made = make(c, (Values){in, count}, context);
    Value **results = arena_copy(c->arena, made.items, (size_t)made.count * sizeof(Value *));
    if (is_loop && made.count) results[0] = single_bool(&b, results[0]);
    c->b = outer;
    outer->status = b.status;
    if (b.status == OK) graph_set_outputs(body, made.count, results, NULL);
    return body;
}

static Values add_node(Canon *c, const OpDef *op, Values first, Values rest, int out_count, Graph **bodies,
                       int captures) {
    if (!out_count) foreign_fail(c, ERROR_MODEL, "it has no results");
    if (foreign_failed(c)) return (Values){0};
    Value **in = NEW_ARRAY(c->arena, Value *, first.count + rest.count);
    copy_bytes(in, first.items, (size_t)first.count * sizeof(Value *));
    copy_bytes(in + first.count, rest.items, (size_t)rest.count * sizeof(Value *));
    return (Values){build_with_bodies(c->b, op, NO_ATTRS, (Values){in, first.count + rest.count}, out_count, bodies,
                                      op == &op_If ? 2 : 1, captures),
                    out_count};
}

Values nested_if(Canon *c, Value *condition, Values captures, BodyMaker make, const void *then, const void *otherwise) {
    condition = single_bool(c->b, condition);
    if (is_const(condition))
        return make(c, captures, foreign_known_int(c, condition, "the condition") ? then : otherwise);
    const Type *types = types_of(c, captures);
    Graph *bodies[2];
    for (int i = 0; i < 2; i++)
        bodies[i] = make_body(c, false, types, captures.count, make, i ? otherwise : then);
    return add_node(c, &op_If, VALUES(condition), captures, bodies[0]->sink->in_count, bodies, captures.count);
}

enum { LOOSE_RANK = 1 << MAX_RANK }; /* beside a bit for each axis */

static void forget(DimPool *dims, Type *type, uint32_t loose) {
    if (type->is_sequence) return;
    if (loose & LOOSE_RANK) type->shape.rank = UNRANKED;
    for (int i = 0; i < type->shape.rank; i++)
        if (loose & BIT(i)) type->shape.dims[i] = dim_symbol(dims, NULL);
}

/* Forgets the sizes that an iteration changes. `loose` says what is forgotten already. */
static bool loosen(DimPool *dims, Type *assumed, const Type *result, uint32_t *loose) {
    if (!is_ranked(assumed) || assumed->is_sequence) return false;
    uint32_t changed = assumed->shape.rank == result->shape.rank ? 0 : LOOSE_RANK;
    for (int i = 0; i < assumed->shape.rank && changed != LOOSE_RANK; i++)
        if (!(*loose & BIT(i)) && !dim_equal(assumed->shape.dims[i], result->shape.dims[i])) changed |= BIT(i);
    forget(dims, assumed, changed);
    *loose |= changed;
    return changed;
}

/* An inner loop remembers what changes while those around it are built again, or each level would double the work. */
static uint32_t *loose_axes(Canon *c, int count) {
    Driver *d = c->driver;
    if (!d->open_loops) d->loose_axes = (Map){0};
    void **known = map_slot_pointer(d->arena, &d->loose_axes, c->node);
    if (!*known) *known = NEW_ARRAY(d->arena, uint32_t, count);
    return *known;
}

Values nested_while(Canon *c, Value *condition, Values in, int carried_count, BodyMaker make, const void *context) {
    DimPool *dims = c->b->graph->module->dims;
    Type *types = types_of(c, in);
    uint32_t *loose = loose_axes(c, in.count);
    if (carried_count < 0 || carried_count > in.count) foreign_fail(c, ERROR_MODEL, "its inputs are miscounted");
    for (int i = 0; i < carried_count && !foreign_failed(c); i++) {
        types[i].constant = types[i].contents = NULL;
        forget(dims, &types[i], loose[i]);
    }
    /* Canonicalizers build on the sizes that they see, so the body is built again until those hold in every turn. */
    Graph *body = NULL;
    c->driver->open_loops++;
    for (bool has_changed = true; has_changed && !foreign_failed(c);) {
        body = make_body(c, true, types, in.count, make, context);
        if (body->sink->in_count != carried_count + 1) foreign_fail(c, ERROR_MODEL, "its results are miscounted");
        has_changed = false;
        for (int i = 0; i < carried_count && !foreign_failed(c); i++)
            has_changed |= loosen(dims, &types[i], &body->sink->in[i + 1]->type, &loose[i]);
    }
    c->driver->open_loops--;
    Value *const first[LOOP_INPUTS] = {NULL, single_bool(c->b, condition)};
    return add_node(c, &op_Loop, (Values){first, LOOP_INPUTS}, in, carried_count, &body, in.count - carried_count);
}
