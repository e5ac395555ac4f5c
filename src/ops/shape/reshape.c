/* The operators that keep the bytes and change the shape. */
#include "ops/shape/reshape.h"

#include "ops/ops.h"

/* The size that -1 stands for. Equal sizes cancel first, since a product cannot be divided by a sum. */
static Dim remaining_size(DimPool *pool, Shape from, Shape to, int inferred) {
    to.dims[inferred] = 1;
    for (int i = 0; i < to.rank; i++)
        for (int j = 0; j < from.rank; j++)
            if (dim_equal(to.dims[i], from.dims[j])) to.dims[i] = from.dims[j] = 1;
    return dim_div(pool, shape_product(pool, &from, 0, from.rank), shape_product(pool, &to, 0, to.rank));
}

/* Whether d is 0 whenever `factor` is. */
static bool vanishes_with(DimPool *pool, Dim d, Dim factor) {
    if (d == 0 || dim_equal(d, factor) || dim_at_least(pool, factor, 1)) return true;
    DimParts parts = dim_parts(pool, factor);
    if (parts.kind == DIM_MUL || parts.kind == DIM_MIN || parts.kind == DIM_BROADCAST)
        return vanishes_with(pool, d, parts.left) && vanishes_with(pool, d, parts.right);
    parts = dim_parts(pool, d);
    if (parts.kind == DIM_ADD)
        return vanishes_with(pool, parts.left, factor) && vanishes_with(pool, parts.right, factor);
    return (parts.kind == DIM_MUL || parts.kind == DIM_BROADCAST) &&
           (vanishes_with(pool, parts.left, factor) || vanishes_with(pool, parts.right, factor));
}

bool reshape_may_copy_zeros(const InferCtx *c) {
    const Shape *from = &c->in[0]->shape;
    const Ints target = known_dims(c, 1);
    bool infers = false, is_same = true;
    for (int i = 0; i < target.count; i++) {
        const Dim size = target.items[i];
        infers |= size == -1;
        is_same &= size == -1 || vanishes_with(c->dims, i < from->rank ? from->dims[i] : DIM_UNKNOWN, size);
    }
    return target.items && (infers || is_same); /* a size of 0 beside a -1 fails */
}

/* Whether the result has no 0 on its other axes, where a 0 in the target copies the input's size. */
static bool others_have_elements(DimPool *pool, const Shape *from, const Shape *to, int axis) {
    for (int i = 0; i < to->rank; i++)
        if (i != axis && i < from->rank && !dim_at_least(pool, to->dims[i], 1) && !dim_at_least(pool, from->dims[i], 1))
            return false;
    return true;
}

/* A symbolic size in a target may turn out to be the -1 or the 0 that means something else. */
static Dim computed_size(DimPool *pool, const Shape *from, const Shape *to, int axis, bool zero_copies, bool infers) {
    const Dim size = to->dims[axis];
    const bool is_known = from->rank != UNRANKED, copies = zero_copies && (!is_known || axis < from->rank);
    if (is_known && axis < from->rank && dim_equal(size, from->dims[axis])) return size;
    /* If the sizes make up the input's elements, a -1 among them fails, and a 0 means that there are none. */
    const bool is_complete = is_known && !infers &&
                             dim_equal(shape_product(pool, to, 0, to->rank), shape_product(pool, from, 0, from->rank));
    if (!is_complete && !infers && !dim_at_least(pool, size, 0)) return DIM_UNKNOWN;
    if (!copies || dim_at_least(pool, size, 1)) return size;
    if (!is_known) return DIM_UNKNOWN;
    const Dim own = from->dims[axis];
    if (vanishes_with(pool, own, size) || (is_complete && others_have_elements(pool, from, to, axis))) return size;
    return dim_max(pool, size, dim_mul(pool, own, dim_sub(pool, 1, dim_min(pool, size, 1))));
}

static Status reshape_infer(InferCtx *c) {
    const Shape *from = &c->in[0]->shape;
    Shape *to = &c->out[0].shape;
    if (c->in[1]->shape.rank > 1) return fail(c->diag, "the target has rank %d, not 1", c->in[1]->shape.rank);
    const Ints target = known_dims(c, 1);
    if (!target.items) return OK;
    TRY(check_rank(c->diag, target.count));

    const bool zero_copies = !attr_int(c->attrs, "allowzero", 0);
    int inferred = -1;
    to->rank = target.count;
    for (int i = 0; i < target.count; i++) {
        Dim size = target.items[i];
        if (size == 0 && zero_copies) {
            if (from->rank != UNRANKED && i >= from->rank)
                return fail(c->diag, "the target copies axis %d, which the input lacks", i);
            size = from->rank == UNRANKED ? DIM_UNKNOWN : from->dims[i];
        } else if (size == -1) {
            if (inferred >= 0) return fail(c->diag, "the target has more than one -1");
            inferred = i;
            size = 1;
        } else if (!dim_is_const(size) && c->in[1]->constant) {
            return fail(c->diag, "the target has the negative size %" PRId64, size);
        }
        to->dims[i] = size;
    }
    const Shape stated = *to;
    for (int i = 0; i < target.count; i++)
        if (!dim_is_const(target.items[i]))
            to->dims[i] = computed_size(c->dims, from, &stated, i, zero_copies, inferred >= 0);

    const Dim count = from->rank == UNRANKED ? DIM_UNKNOWN : shape_product(c->dims, from, 0, from->rank);
    const Dim given = shape_product(c->dims, to, 0, to->rank);
    bool fits = !dim_conflict(count, given) && (dim_is_const(given) || !shape_is_static(to));
    if (inferred >= 0) {
        to->dims[inferred] = -1;
        fits = given != 0 && (!dim_is_const(count) || !dim_is_const(given) || count % given == 0);
    }
    if (!fits) return fail(c->diag, "shape %s cannot become %s", shape_text(from).text, shape_text(to).text);
    if (inferred >= 0)
        to->dims[inferred] = from->rank == UNRANKED ? DIM_UNKNOWN : remaining_size(c->dims, *from, *to, inferred);
    return OK;
}

static Status flatten_infer(InferCtx *c) {
    const Shape *from = &c->in[0]->shape;
    c->out[0].shape = shape_unknown(2);
    if (!is_ranked(c->in[0])) return OK;
    int axis = from->rank;
    if (attr_int(c->attrs, "axis", 1) != axis)
        TRY(checked_axis(c->diag, attr_int(c->attrs, "axis", 1), from->rank, &axis));
    c->out[0].shape = SHAPE(shape_product(c->dims, from, 0, axis), shape_product(c->dims, from, axis, from->rank));
    return OK;
}

static Status squeeze_infer(InferCtx *c) {
    const Shape *from = &c->in[0]->shape;
    const Ints given = known_ints(c, 1);
    if (c->in[1] && !given.items) return OK;
    if (!given.count && !shape_is_static(from)) return OK; /* any symbol may turn out to be 1 */
    uint32_t axes;
    TRY(checked_axes(c->diag, given, from->rank, &axes));

    Shape *to = &c->out[0].shape;
    to->rank = 0;
    for (int i = 0; i < from->rank; i++) {
        if (given.count ? !(axes & BIT(i)) : from->dims[i] != 1)
            to->dims[to->rank++] = from->dims[i];
        else if (dim_conflict(from->dims[i], 1))
            return fail(c->diag, "axis %d of shape %s is not of size 1", i, shape_text(from).text);
    }
    return OK;
}

static Status unsqueeze_infer(InferCtx *c) {
    const Shape *from = &c->in[0]->shape;
    const Ints given = known_ints(c, 1);
    if (!given.items) return OK;
    TRY(check_rank(c->diag, (int64_t)from->rank + given.count));
    Shape *to = &c->out[0].shape;
    to->rank = from->rank + given.count;
    uint32_t axes;
    TRY(checked_axes(c->diag, given, to->rank, &axes));
    for (int i = 0, kept = 0; i < to->rank; i++)
        to->dims[i] = axes & BIT(i) ? 1 : from->dims[kept++];
    return OK;
}

static Status identity_infer(InferCtx *c) {
    c->out[0] = *c->in[0];
    return OK;
}

#define RESHAPING_OP(Name, more_flags, ...)                                                                            \
    const OpDef op_##Name = {.name = #Name, .flags = OP_RESHAPES | (more_flags), .dim_inputs = BIT(0), __VA_ARGS__}

RESHAPING_OP(Reshape, OP_ANY_RANK, .signature = "T i64 -> T", .attrs = "allowzero:i", .shape_inputs = BIT(1),
             .infer = reshape_infer);
RESHAPING_OP(Flatten, OP_ANY_RANK, .signature = "T -> T", .attrs = "axis:i", .infer = flatten_infer);
RESHAPING_OP(Squeeze, 0, .signature = "T i64? -> T", .shape_inputs = BIT(1), .infer = squeeze_infer);
RESHAPING_OP(Unsqueeze, 0, .signature = "T i64 -> T", .shape_inputs = BIT(1), .infer = unsqueeze_infer);
RESHAPING_OP(Identity, OP_ANY_RANK, .signature = "_ -> _", .infer = identity_infer);
