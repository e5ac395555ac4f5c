#include "ops/shape/pad.h"

#include "ir/walk.h"
#include "ops/ops.h"

Status pad_resolve(const InferCtx *c, Pad *pad) {
    const int rank = c->in[0]->shape.rank;
    int mode;
    TRY(attr_choice(c->diag, c->attrs, "mode", "constant reflect edge wrap", &mode));
    *pad = (Pad){.mode = (PadMode)mode};
    Ints pads;
    TRY(known_vector(c, 1, "pads", &pads));

    const Ints given_axes = known_ints(c, 3);
    const bool axes_are_known = !c->in[3] || given_axes.items;
    const int count = given_axes.items ? given_axes.count : rank;
    int axes[MAX_RANK];
    TRY(listed_axes(c->diag, given_axes, count, rank, axes));
    if (!axes_are_known) pads = (Ints){0};
    TRY(check_length(c->diag, "pads", pads, 2 * (int64_t)count));
    for (int i = 0; i < count; i++) {
        pad->before[axes[i]] = ints_at(pads, i, DIM_UNKNOWN);
        pad->after[axes[i]] = ints_at(pads, count + i, DIM_UNKNOWN);
    }
    return OK;
}

/* How much of an axis survives cropping; negative if more is cropped than is there. */
static Dim kept_length(DimPool *pool, const Pad *pad, const Shape *shape, int axis) {
    const Dim rest = dim_add(pool, shape->dims[axis], dim_min(pool, pad->before[axis], 0));
    return dim_add(pool, rest, dim_min(pool, pad->after[axis], 0));
}

static Status pad_infer(InferCtx *c) {
    const Shape *from = &c->in[0]->shape;
    Pad pad;
    TRY(pad_resolve(c, &pad));
    /* Some exporters write an omitted constant as an empty tensor. */
    if (element_count(c, 2) != 0) TRY(check_single(c, 2, "constant_value"));
    c->out[0].shape.rank = from->rank;
    for (int i = 0; i < from->rank; i++) {
        const Dim size = dim_add(c->dims, from->dims[i], dim_add(c->dims, pad.before[i], pad.after[i]));
        if (pad.mode != PAD_CONSTANT && dim_at_least(c->dims, size, 1) &&
            dim_at_least(c->dims, 0, kept_length(c->dims, &pad, from, i)))
            return fail(c->diag, "axis %d of shape %s leaves nothing to pad with", i, shape_text(from).text);
        c->out[0].shape.dims[i] = size;
    }
    return OK;
}

/* The part of the output that is filled so far. */
typedef struct {
    const Tensor *y;
    Strides strides;
    Shape shape;
    int64_t offset;
} Box;

/* Grows the box by `amount` along an axis: at its end if `side` is 1, at its start if it is -1.
 * A reflection or wrap-around that is longer than the input's `length` goes piece by piece, each copied from the last.
 */
static void grow(Box *box, PadMode mode, const void *constant, int axis, int64_t length, int64_t side, int64_t amount) {
    if (length == 1 && mode != PAD_CONSTANT) mode = PAD_EDGE;
    const int64_t stride = box->strides.of[axis];
    const int64_t longest = mode == PAD_REFLECT ? length - 1 : mode == PAD_WRAP ? length : amount;
    while (amount > 0) {
        Shape piece = box->shape;
        const int64_t count = piece.dims[axis] = min_i64(amount, longest);
        const int64_t edge = box->offset + (side > 0 ? (box->shape.dims[axis] - 1) * stride : 0);
        const int64_t to = side > 0 ? edge + stride : edge - count * stride;

        Strides from_strides = mode == PAD_CONSTANT ? (Strides){0} : box->strides;
        if (mode == PAD_EDGE || mode == PAD_REFLECT) from_strides.of[axis] = mode == PAD_EDGE ? 0 : -stride;
        const int64_t from = mode == PAD_REFLECT ? 2 * edge - to
                             : mode == PAD_WRAP  ? to - side * length * stride
                                                 : edge;
        copy_strided(&piece, tensor_element_size(box->y), tensor_at(box->y, to), box->strides,
                     mode == PAD_CONSTANT ? constant : tensor_at(box->y, from), from_strides);

        box->shape.dims[axis] += count;
        box->offset = min_i64(box->offset, to);
        amount -= count;
    }
}

void fill_border(const Pad *pad, const Tensor *y, const Shape *kept, int64_t offset, const void *constant) {
    Box box = {y, dense_strides(&y->shape), *kept, offset};
    for (int axis = kept->rank - 1; axis >= 0; axis--) {
        grow(&box, pad->mode, constant, axis, kept->dims[axis], 1, pad->after[axis]);
        grow(&box, pad->mode, constant, axis, kept->dims[axis], -1, pad->before[axis]);
    }
}

static Status pad_eval(EvalCtx *c) {
    const Tensor *x = c->in[0], *y = &c->out[0];
    const InferCtx operands = eval_context(c);
    Pad pad;
    TRY(pad_resolve(&operands, &pad));
    const void *constant = c->in[2] && c->in[2]->count ? c->in[2]->data : zero_element(y->dtype);

    Shape kept = x->shape;
    for (int i = 0; i < kept.rank; i++) {
        kept.dims[i] = kept_length(NULL, &pad, &x->shape, i);
        if (kept.dims[i] > 0) continue;
        tensor_fill_from(y, constant, (Strides){0});
        return OK;
    }
    const Strides x_strides = dense_strides(&x->shape);
    const Strides y_strides = dense_strides(&y->shape);
    int64_t x_offset = 0, y_offset = 0;
    for (int i = 0; i < kept.rank; i++) {
        x_offset -= min_i64(pad.before[i], 0) * x_strides.of[i];
        y_offset += max_i64(pad.before[i], 0) * y_strides.of[i];
    }
    copy_strided(&kept, tensor_element_size(y), tensor_at(y, y_offset), y_strides, tensor_at(x, x_offset), x_strides);
    fill_border(&pad, y, &kept, y_offset, constant);
    return OK;
}

const OpDef op_Pad = {.name = "Pad",
                      .signature = "T i64 T? I? -> T",
                      .attrs = "mode:s",
                      .shape_inputs = BIT(1) | BIT(3),
                      .dim_inputs = BIT(0) | BIT(2),
                      .infer = pad_infer,
                      .eval = pad_eval,
                      .eval_dims = pad_eval};

static Status center_crop_pad_infer(InferCtx *c) {
    Shape *shape = &c->out[0].shape, target;
    *shape = c->in[0]->shape;
    const Ints given_axes = attr_ints(c->attrs, "axes");
    const int count = given_axes.items ? given_axes.count : shape->rank;
    int axes[MAX_RANK];
    TRY(listed_axes(c->diag, given_axes, count, shape->rank, axes));
    TRY(check_shape(c, 1, "shape", &SHAPE(count)));
    TRY(given_shape(c, 1, "shape", &target));
    for (int i = 0; i < count; i++)
        shape->dims[axes[i]] = ints_at(shape_dims(&target), i, DIM_UNKNOWN);
    return OK;
}

/* Div truncates, which leaves the odd element at the end, whether it is added or cropped. */
static Status center_crop_pad_decompose(Builder *b, const Node *node, Value **out) {
    const Ints given_axes = attr_ints(node->attrs, "axes");
    Value *axes = given_axes.items ? build_ints(b, given_axes) : NULL, *sizes = EMIT(b, Shape, node->in[0]);
    if (axes) sizes = EMIT(b, Gather, sizes, axes);
    Value *target = EMIT_WITH(b, Cast, ATTRS(int_attr("to", DT_I64)), node->in[1]);
    Value *growth = EMIT(b, Sub, target, sizes);
    Value *before = EMIT(b, Div, growth, build_int(b, 2));
    Value *pads = EMIT_WITH(b, Concat, ATTRS(int_attr("axis", 0)), before, EMIT(b, Sub, growth, before));
    out[0] = EMIT(b, Pad, node->in[0], pads, NULL, axes);
    return b->status;
}

const OpDef op_CenterCropPad = {.name = "CenterCropPad",
                                .signature = "T I -> T",
                                .attrs = "axes:I",
                                .shape_inputs = BIT(1),
                                .infer = center_crop_pad_infer,
                                .decompose = center_crop_pad_decompose};
