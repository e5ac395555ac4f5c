#include "ops/control/iteration.h"

#include "ir/walk.h"
#include "ops/control/body.h"

/* Each pass infers the nested loops again, so the passes multiply. Carried shapes that have not settled within these
 * bounds are given up, which leaves one more pass. */
enum { MAX_WIDENING_PASSES = 4, MAX_WIDENING_DEPTH = 4 };

static int body_out_count(BodyLayout layout, int node_out_count) { return layout.carried_out + node_out_count; }

static Status widen(Diag *diag, Type *carried, const Type *next, bool *changed) {
    TRY(check_same_kind(diag, carried, next));
    if (carried->dtype && next->is_optional && !carried->is_optional) return fail(diag, "it becomes an optional");
    const Shape both = shape_union(&carried->shape, &next->shape);
    *changed |= both.rank != carried->shape.rank;
    for (int i = 0; i < both.rank; i++)
        *changed |= both.dims[i] != carried->shape.dims[i];
    carried->shape = both;
    return OK;
}

Status infer_iterations(InferCtx *c, BodyLayout layout, Type *in, const Type **results) {
    if (c->out_count < layout.carried_count)
        return fail(c->diag, "it carries %d values, but has %d outputs", layout.carried_count, c->out_count);
    const int out_count = body_out_count(layout, c->out_count);
    Type *out = NEW_ARRAY(c->arena, Type, out_count), *carried = in + layout.carried_in;
    const Type *next = out + layout.carried_out;
    for (int i = 0; i < layout.carried_count; i++) {
        carried[i] = *c->in[layout.carried_in + i];
        carried[i].constant = carried[i].contents = NULL;
    }

    int passes_left = c->depth < MAX_WIDENING_DEPTH ? MAX_WIDENING_PASSES : 0;
    for (bool changed = true; changed; passes_left--) {
        for (int i = 0; i < layout.carried_count && !passes_left; i++)
            carried[i].shape = shape_unknown(UNRANKED);
        TRY(c->infer_body(c, 0, in, layout.in_count, out, out_count));
        changed = false;
        for (int i = 0; i < layout.carried_count; i++)
            TRY_IN(widen(c->diag, &carried[i], &next[i], &changed), c->diag, "carried value %d changes its type", i);
    }

    for (int i = 0; i < layout.carried_count; i++) {
        c->out[i] = carried[i];
        /* ONNX lets a body unwrap an optional, and the result is then no optional either. */
        if (next[i].dtype) c->out[i].is_optional &= next[i].is_optional;
    }
    *results = out;
    return OK;
}

Status infer_stacked(InferCtx *c, int output, const Type *item, Dim length, int64_t axis) {
    if (item->is_sequence || item->is_optional) return fail(c->diag, "output %d stacks what is not a tensor", output);
    c->out[output].dtype = item->dtype;
    if (!is_ranked(item)) return OK;
    Shape shape = shape_outside_body(c, item->shape);
    /* With no iteration to tell them, symbolic sizes come out as 0. */
    for (int i = 0; i < shape.rank; i++)
        if (!dim_is_const(shape.dims[i]) && !dim_at_least(c->dims, length, 1)) shape.dims[i] = DIM_UNKNOWN;
    int at;
    TRY(checked_axis(c->diag, axis, shape.rank + 1, &at));
    TRY(shape_splice(c->diag, &shape, at, 0, INTS(length)));
    c->out[output].shape = shape;
    return OK;
}

struct Stack {
    Tensor item; /* the type of each, with the data of all */
    int64_t capacity;
};

static Status stack_push(EvalCtx *c, Stack *stack, int64_t index, const Tensor *item) {
    if (item->is_sequence || item->is_absent) return fail(c->diag, "it stacks what is not a tensor");
    if (!index) stack->item = *item;
    if (item->dtype != stack->item.dtype || !shape_equal(&item->shape, &stack->item.shape))
        return fail(c->diag, "iteration %" PRId64 " gives %s%s, but the first gave %s%s", index,
                    dtype_name(item->dtype), shape_text(&item->shape).text, dtype_name(stack->item.dtype),
                    shape_text(&stack->item.shape).text);

    const size_t bytes = tensor_bytes(item);
    if (!bytes) return OK;
    if (index == stack->capacity) {
        stack->capacity = max_i64(2 * index, 1);
        void *grown = arena_data(c->scratch, (size_t)stack->capacity * bytes);
        copy_bytes(grown, stack->item.data, (size_t)index * bytes);
        stack->item.data = grown;
    }
    const void *data = item->dtype == DT_STRING ? tensor_copy(c->heap, item).data : item->data;
    memcpy(tensor_at(&stack->item, index * item->count), data, bytes);
    return OK;
}

static Status stack_finish(EvalCtx *c, const Stack *stack, int64_t length, int64_t axis, bool reversed, Tensor *out) {
    Shape shape = stack->item.shape;
    int at;
    TRY(checked_axis(c->diag, axis, shape.rank + 1, &at));
    TRY(shape_splice(c->diag, &shape, at, 0, INTS(length)));
    TRY(check_result_kind(c->diag, &stack->item, out));
    TRY(tensor_allocate(c->diag, c->heap, stack->item.dtype, &shape, out));
    if (!out->count) return OK;

    const AxisView view = axis_view(&shape, at);
    const int64_t step = stack->item.count;
    copy_strided(&SHAPE(view.outer, length, view.inner), tensor_element_size(out), out->data,
                 (Strides){{length * view.inner, view.inner, 1}},
                 tensor_at(&stack->item, reversed ? (length - 1) * step : 0),
                 (Strides){{view.inner, reversed ? -step : step, 1}});
    return OK;
}

/* Nothing ran, so all that is known is the inferred type, which the output comes with. */
static Status stack_nothing(EvalCtx *c, Tensor *out) {
    if (!out->dtype) return fail(c->diag, "there are no iterations, and its element type is not known");
    const Shape shape = out->shape.rank > 0 ? out->shape : SHAPE(0);
    return tensor_allocate(c->diag, c->heap, out->dtype, &shape, out);
}

Iterations iterations_start(EvalCtx *c, BodyLayout layout) {
    Tensor *in = NEW_ARRAY(c->scratch, Tensor, layout.in_count);
    for (int i = layout.carried_in; i < layout.carried_in + layout.carried_count; i++)
        in[i] = *c->in[i];
    return (Iterations){.c = c,
                        .layout = layout,
                        .in = in,
                        .results = NEW_ARRAY(c->scratch, Tensor, body_out_count(layout, c->out_count)),
                        .arena = arena_create(c->scratch),
                        .previous = arena_create(c->scratch),
                        .items = arena_create(c->scratch),
                        .stacks = NEW_ARRAY(c->scratch, Stack, c->out_count)};
}

static void move_carried_items(const Iterations *run, Arena *to, const Arena *from) {
    for (int i = 0; i < run->layout.carried_count; i++)
        tensor_move_items(to, &run->in[run->layout.carried_in + i], from);
}

/* Erased items are left behind whenever the arena has doubled, so copies and memory both stay in proportion. */
static void keep_new_items(Iterations *run) {
    enum { WORTH_SWEEPING = 256 << 10 };
    move_carried_items(run, run->items, run->arena);
    if (arena_size(run->items) < 2 * run->swept_size + WORTH_SWEEPING) return;
    Arena *swept = arena_create(run->c->scratch);
    move_carried_items(run, swept, run->items);
    arena_destroy(run->items);
    run->items = swept;
    run->swept_size = arena_size(swept);
}

Status iterations_step(Iterations *run) {
    EvalCtx *c = run->c;
    TRY(c->run_body(c, 0, run->in, run->results, run->arena));
    const Tensor *next = run->results + run->layout.carried_out;
    for (int i = 0; i < run->layout.carried_count; i++) {
        TRY_IN(check_result_kind(c->diag, &next[i], &c->out[i]), c->diag, "carried value %d changes its type", i);
        run->in[run->layout.carried_in + i] = next[i];
    }
    for (int i = run->layout.carried_count; i < c->out_count; i++)
        TRY_IN(stack_push(c, &run->stacks[i], run->count, &next[i]), c->diag, "output %d", i);
    run->count++;

    keep_new_items(run);
    Arena *spent = run->previous;
    run->previous = run->arena;
    run->arena = spent;
    arena_reset(spent);
    return OK;
}

Status iterations_finish(Iterations *run, Ints axes, Ints reversed) {
    EvalCtx *c = run->c;
    const int carried_count = run->layout.carried_count;
    for (int i = 0; i < carried_count; i++)
        c->out[i] = tensor_copy_out(c->heap, &run->in[run->layout.carried_in + i], run->items);
    for (int i = carried_count; i < c->out_count; i++) {
        const int64_t axis = ints_at(axes, i - carried_count, 0);
        const bool is_reversed = ints_at(reversed, i - carried_count, 0);
        TRY_IN(run->count ? stack_finish(c, &run->stacks[i], run->count, axis, is_reversed, &c->out[i])
                          : stack_nothing(c, &c->out[i]),
               c->diag, "output %d", i);
    }
    return OK;
}
