/* Cutting a tensor into a sequence, and joining one into a tensor. */
#include "ir/walk.h"
#include "ops/ops.h"
#include "ops/sequence/sequence.h"

typedef enum { INTO_PIECE, INTO_WHOLE } Direction;

/* Copies between a piece and its place in the whole, which is `size` slices from `start` on. */
static void copy_piece(Direction direction, const Tensor *piece, const Tensor *whole, int axis, int64_t start,
                       int64_t size) {
    if (!piece->count) return;
    const AxisView view = axis_view(&whole->shape, axis);
    const Shape rows = SHAPE(view.outer, size * view.inner);
    const Strides dense = dense_strides(&rows), spaced = {{view.length * view.inner, 1}};
    char *place = tensor_at(whole, start * view.inner);
    if (direction == INTO_PIECE)
        copy_strided(&rows, tensor_element_size(whole), piece->data, dense, place, spaced);
    else
        copy_strided(&rows, tensor_element_size(whole), place, spaced, piece->data, dense);
}

static bool drops_axis(Attrs attrs, bool has_split) { return !has_split && !attr_int(attrs, "keepdims", 1); }

/* The size of every piece, if they are known to have the same. */
static Dim common_size(const InferCtx *c, Dim length) {
    if (!c->in[1]) return 1;
    const Ints sizes = known_ints(c, 1);
    if (!sizes.count || sizes.items[0] <= 0) return DIM_UNKNOWN;
    const int64_t size = sizes.items[0];
    if (c->in[1]->shape.rank == 0)
        return size == 1 || (dim_is_const(length) && length % size == 0) ? size : DIM_UNKNOWN;
    for (int i = 1; i < sizes.count; i++)
        if (sizes.items[i] != size) return DIM_UNKNOWN;
    return size;
}

static Status split_infer(InferCtx *c) {
    c->out[0] = sequence_type(c->in[0]->dtype, c->in[0]->shape);
    if (c->in[1] && c->in[1]->shape.rank > 1)
        return fail(c->diag, "split has rank %d, not 0 or 1", c->in[1]->shape.rank);
    if (!is_ranked(c->in[0])) return OK;
    Shape *item = &c->out[0].shape;
    int axis;
    TRY(checked_axis(c->diag, attr_int(c->attrs, "axis", 0), item->rank, &axis));
    item->dims[axis] = common_size(c, item->dims[axis]);
    return drops_axis(c->attrs, c->in[1]) ? shape_splice(c->diag, item, axis, 1, (Ints){0}) : OK;
}

static Status piece_sizes(const EvalCtx *c, int64_t length, int64_t **sizes, int64_t *count) {
    const Tensor *split = c->in[1];
    if (split && split->shape.rank == 1) {
        *sizes = tensor_ints(c->scratch, split);
        *count = split->count;
        int64_t left = length;
        for (int64_t i = 0; i < *count && left >= 0; i++)
            left = (*sizes)[i] < 0 ? -1 : left - (*sizes)[i];
        return left ? fail(c->diag, "split does not hold sizes that add up to %" PRId64, length) : OK;
    }
    const int64_t size = split ? tensor_int(split, 0) : 1;
    if (size <= 0) return fail(c->diag, "split is %" PRId64 ", but must be positive", size);
    *count = ceil_div(length, size);
    *sizes = NEW_ARRAY(c->scratch, int64_t, *count);
    for (int64_t i = 0; i < *count; i++)
        (*sizes)[i] = min_i64(size, length - i * size);
    return OK;
}

static Status split_eval(EvalCtx *c) {
    const Tensor *x = c->in[0];
    int axis;
    int64_t *sizes, count;
    TRY(checked_axis(c->diag, attr_int(c->attrs, "axis", 0), x->shape.rank, &axis));
    TRY(piece_sizes(c, x->shape.dims[axis], &sizes, &count));
    c->out[0] = sequence_allocate(c->heap, x->dtype, count);
    const int kept_axes = !drops_axis(c->attrs, c->in[1]);
    for (int64_t i = 0, start = 0; i < count; start += sizes[i++]) {
        Tensor *piece = &sequence_items(&c->out[0])[i];
        Shape shape = x->shape;
        TRY(shape_splice(c->diag, &shape, axis, 1, (Ints){&sizes[i], kept_axes}));
        TRY(tensor_allocate(c->diag, c->heap, x->dtype, &shape, piece));
        copy_piece(INTO_PIECE, piece, x, axis, start, sizes[i]);
    }
    return OK;
}

const OpDef op_SplitToSequence = {.name = "SplitToSequence",
                                  .signature = "T I? -> _",
                                  .attrs = "axis:i keepdims:i",
                                  .flags = OP_ANY_RANK | OP_SIZES_OUTPUTS,
                                  .infer = split_infer,
                                  .eval = split_eval};

/* Gives an item's shape the axis that is joined, if that is a new one. */
static Status joined_axis(Diag *diag, Attrs attrs, Shape *item, int *axis) {
    const bool is_new = attr_int(attrs, "new_axis", 0);
    TRY(checked_axis(diag, attr_int(attrs, "axis", 0), item->rank + is_new, axis));
    return is_new ? shape_splice(diag, item, *axis, 0, INTS(1)) : OK;
}

static Status concat_infer(InferCtx *c) {
    TRY(check_sequence_input(c, 0));
    c->out[0] = tensor_type(c->in[0]->dtype, c->in[0]->shape);
    if (!is_ranked(c->in[0])) return OK;
    int axis;
    TRY(joined_axis(c->diag, c->attrs, &c->out[0].shape, &axis));
    c->out[0].shape.dims[axis] = DIM_UNKNOWN;
    return OK;
}

static Status concat_eval(EvalCtx *c) {
    const Tensor *items = sequence_items(c->in[0]);
    const int64_t count = c->in[0]->count;
    if (!count) return fail(c->diag, "the sequence is empty");
    int axis;
    Shape whole = items[0].shape;
    TRY(joined_axis(c->diag, c->attrs, &whole, &axis));
    whole.dims[axis] = 0;

    const bool is_new = attr_int(c->attrs, "new_axis", 0);
    int64_t *sizes = NEW_ARRAY(c->scratch, int64_t, count);
    for (int64_t i = 0; i < count; i++) {
        Shape expected = items[0].shape;
        sizes[i] = is_new || items[i].shape.rank != expected.rank ? 1 : items[i].shape.dims[axis];
        if (!is_new) expected.dims[axis] = sizes[i];
        if (!shape_equal(&items[i].shape, &expected))
            return fail(c->diag, "item %" PRId64 " has shape %s, but item 0 has %s", i,
                        shape_text(&items[i].shape).text, shape_text(&items[0].shape).text);
        whole.dims[axis] = dim_add(NULL, whole.dims[axis], sizes[i]);
    }
    TRY(tensor_allocate(c->diag, c->heap, c->in[0]->dtype, &whole, &c->out[0]));
    for (int64_t i = 0, start = 0; i < count; start += sizes[i++])
        copy_piece(INTO_WHOLE, &items[i], &c->out[0], axis, start, sizes[i]);
    return OK;
}

const OpDef op_ConcatFromSequence = {.name = "ConcatFromSequence",
                                     .signature = "_ -> _",
                                     .attrs = "axis:i! new_axis:i",
                                     .flags = OP_ANY_RANK | OP_SIZES_OUTPUTS,
                                     .infer = concat_infer,
                                     .eval = concat_eval};
