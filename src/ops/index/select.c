/* The operators whose result depends on how many elements qualify: NonZero, Compress and Unique. */
#include "ir/walk.h"
#include "ops/index/order.h"
#include "ops/index/slices.h"
#include "ops/ops.h"
#include "ops/shape/operands.h"

#include <stdlib.h>

enum { SELECTABLE_TYPES = NUMBER_TYPES | BIT(DT_BOOL) | BIT(DT_STRING) | BIT(DT_C64) | BIT(DT_C128) };

static int parts_of(DType dtype) { return dtype == DT_C64 || dtype == DT_C128 ? 2 : 1; }
static DType part_type(DType dtype) { return dtype == DT_C64 ? DT_F32 : dtype == DT_C128 ? DT_F64 : dtype; }

/* Sets a flag to something other than 0 for each of the elements that is not zero. `flags` holds twice `count`. */
static void flag_nonzero(const Tensor *x, int64_t first, int64_t count, int64_t *flags) {
    if (x->dtype == DT_STRING) {
        for (int64_t i = 0; i < count; i++)
            flags[i] = ((const String *)x->data)[first + i].length != 0;
        return;
    }
    const int parts = parts_of(x->dtype);
    load_keys(x->dtype == DT_U64 ? DT_I64 : part_type(x->dtype), tensor_at(x, first), 1, count * parts, flags);
    for (int64_t i = 0; i < count && parts == 2; i++)
        flags[i] = flags[2 * i] | flags[2 * i + 1];
}

static Positions nonzero_positions(Arena *arena, const Tensor *x) {
    enum { BLOCK = 256 };
    int64_t *positions = arena_data(arena, (size_t)x->count * sizeof *positions), found = 0, flags[2 * BLOCK];
    for (int64_t done = 0; done < x->count; done += BLOCK) {
        const int64_t count = min_i64(x->count - done, BLOCK);
        flag_nonzero(x, done, count, flags);
        for (int64_t i = 0; i < count; i++) {
            positions[found] = done + i; /* kept only if it counts, which needs no branch */
            found += flags[i] != 0;
        }
    }
    return (Positions){positions, found};
}

static Status non_zero_infer(InferCtx *c) {
    c->out[0].shape = SHAPE(is_ranked(c->in[0]) ? c->in[0]->shape.rank : DIM_UNKNOWN, DIM_UNKNOWN);
    return OK;
}

static Status non_zero_eval(EvalCtx *c) {
    const Shape *shape = &c->in[0]->shape;
    const Positions found = nonzero_positions(c->scratch, c->in[0]);
    TRY(tensor_allocate(c->diag, c->heap, DT_I64, &SHAPE(shape->rank, found.count), &c->out[0]));
    if (!shape->rank) return OK;

    const int last = shape->rank - 1;
    const int64_t length = shape->dims[last];
    int64_t *y = c->out[0].data, row[MAX_RANK] = {0}, row_start = 0;
    for (int64_t i = 0; i < found.count; i++) {
        for (; found.items[i] - row_start >= length; row_start += length)
            next_index(last, shape->dims, row);
        for (int axis = 0; axis < last; axis++)
            y[axis * found.count + i] = row[axis];
        y[last * found.count + i] = found.items[i] - row_start;
    }
    return OK;
}

const OpDef op_NonZero = {.name = "NonZero",
                          .signature = "T -> i64",
                          .types = {SELECTABLE_TYPES},
                          .flags = OP_ANY_RANK | OP_SIZES_OUTPUTS,
                          .infer = non_zero_infer,
                          .eval = non_zero_eval};

/* Compress and Unique choose along `axis`, or from the flattened input if there is none. */
static Status choosing_axis(Diag *diag, Attrs attrs, Shape *shape, int *axis) {
    if (!attr_find(attrs, "axis")) *shape = SHAPE(shape_product(NULL, shape, 0, shape->rank));
    return checked_axis(diag, attr_int(attrs, "axis", 0), shape->rank, axis);
}

static Status choose_infer(InferCtx *c) {
    int axis;
    c->out[0].shape = c->in[0]->shape;
    TRY(choosing_axis(c->diag, c->attrs, &c->out[0].shape, &axis));
    c->out[0].shape.dims[axis] = DIM_UNKNOWN;
    for (int i = 1; i < c->out_count; i++)
        c->out[i].shape = shape_unknown(1);
    return OK;
}

static Status output_chosen(EvalCtx *c, Shape shape, int axis, Positions chosen) {
    const Tensor *x = c->in[0];
    const AxisView view = axis_view(&shape, axis);
    shape.dims[axis] = chosen.count;
    TRY(tensor_allocate(c->diag, c->heap, x->dtype, &shape, &c->out[0]));
    gather_along(c->out[0].data, x->data, view, chosen, tensor_element_size(x));
    return OK;
}

static Status compress_infer(InferCtx *c) {
    TRY(check_shape(c, 1, "condition", &SHAPE(DIM_UNKNOWN)));
    return choose_infer(c);
}

static Status compress_eval(EvalCtx *c) {
    Shape shape = c->in[0]->shape;
    int axis;
    TRY(choosing_axis(c->diag, c->attrs, &shape, &axis));
    const Positions chosen = nonzero_positions(c->scratch, c->in[1]);
    int64_t last;
    if (chosen.count) TRY(checked_index(c->diag, chosen.items[chosen.count - 1], shape.dims[axis], &last));
    return output_chosen(c, shape, axis, chosen);
}

const OpDef op_Compress = {.name = "Compress",
                           .signature = "T bool -> T",
                           .attrs = "axis:i",
                           .flags = OP_SIZES_OUTPUTS,
                           .infer = compress_infer,
                           .eval = compress_eval};

static int compare_strings(const void *a, const void *b) {
    const String *x = *(const String *const *)a, *y = *(const String *const *)b;
    const size_t common = x->length < y->length ? x->length : y->length;
    const int order = common ? memcmp(x->data, y->data, common) : 0;
    return order ? order : (x->length > y->length) - (x->length < y->length);
}

/* A key for each part of each element. That of a string is its place among the distinct strings. */
static int64_t *keys_of(Arena *arena, const Tensor *x) {
    int64_t *keys = NEW_ARRAY(arena, int64_t, x->count * parts_of(x->dtype));
    if (x->dtype != DT_STRING) {
        load_keys(part_type(x->dtype), x->data, 1, x->count * parts_of(x->dtype), keys);
        return keys;
    }
    const String *strings = x->data, **sorted = NEW_ARRAY(arena, const String *, x->count);
    for (int64_t i = 0; i < x->count; i++)
        sorted[i] = &strings[i];
    qsort(sorted, (size_t)x->count, sizeof(const String *), compare_strings);
    for (int64_t i = 1; i < x->count; i++)
        keys[sorted[i] - strings] = keys[sorted[i - 1] - strings] + (compare_strings(&sorted[i - 1], &sorted[i]) != 0);
    return keys;
}

/* Gives each slice of the view its place among the distinct slices, in lexicographic order. Each column of keys, from
 * the last to the first, is one stable sort. */
static int64_t *rank_slices(Arena *arena, const int64_t *keys, AxisView view) {
    Keyed *order = NEW_ARRAY(arena, Keyed, view.length), *spare = NEW_ARRAY(arena, Keyed, view.length);
    int64_t *ranks = NEW_ARRAY(arena, int64_t, view.length);
    for (int64_t i = 0; i < view.length; i++)
        order[i].index = i;
    for (int64_t column = view.length ? view.outer * view.inner : 0; column-- > 0;) {
        const int64_t *first = keys + column / view.inner * view.length * view.inner + column % view.inner;
        for (int64_t i = 0; i < view.length; i++)
            order[i].key = first[order[i].index * view.inner];
        sort_keyed(order, spare, view.length);
        for (int64_t i = 0, rank = 0, previous = 0; i < view.length; i++) {
            int64_t *own = &ranks[order[i].index];
            rank += i && (order[i].key != order[i - 1].key || *own != previous);
            previous = *own;
            *own = rank;
        }
    }
    return ranks;
}

/* Numbers the groups in the order in which they first occur. */
static void renumber(Arena *arena, int64_t *groups, int64_t count) {
    int64_t *numbers = NEW_ARRAY(arena, int64_t, count), seen = 0; /* from 1 */
    for (int64_t i = 0; i < count; i++) {
        if (!numbers[groups[i]]) numbers[groups[i]] = ++seen;
        groups[i] = numbers[groups[i]] - 1;
    }
}

static Status unique_eval(EvalCtx *c) {
    Shape shape = c->in[0]->shape;
    int axis;
    TRY(choosing_axis(c->diag, c->attrs, &shape, &axis));
    AxisView view = axis_view(&shape, axis);
    view.inner *= parts_of(c->in[0]->dtype);
    int64_t *groups = rank_slices(c->scratch, keys_of(c->scratch, c->in[0]), view);
    if (!attr_int(c->attrs, "sorted", 1)) renumber(c->scratch, groups, view.length);

    int64_t *firsts = NEW_ARRAY(c->scratch, int64_t, view.length),
            *counts = NEW_ARRAY(c->scratch, int64_t, view.length);
    int64_t distinct = 0;
    for (int64_t i = 0; i < view.length; i++) {
        if (counts[groups[i]]++) continue;
        firsts[groups[i]] = i;
        distinct++;
    }
    const Positions lists[] = {{firsts, distinct}, {groups, view.length}, {counts, distinct}};
    for (int i = 0; i < COUNT_OF(lists) && i + 1 < c->out_count; i++) {
        TRY(tensor_allocate(c->diag, c->heap, DT_I64, &SHAPE(lists[i].count), &c->out[i + 1]));
        tensor_set_ints(&c->out[i + 1], lists[i].items);
    }
    return output_chosen(c, shape, axis, lists[0]);
}

const OpDef op_Unique = {.name = "Unique",
                         .signature = "T -> T i64? i64? i64?",
                         .types = {SELECTABLE_TYPES},
                         .attrs = "axis:i sorted:i",
                         .flags = OP_SIZES_OUTPUTS,
                         .infer = choose_infer,
                         .eval = unique_eval};
