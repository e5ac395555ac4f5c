/* Pad, in all its modes. TFLite's operators only grow a tensor, so negative amounts become slices. */
#include "ops/shape/pad.h"
#include "formats/tflite/write/select.h"
#include "rewrite/rules/match.h"

/* For the modes that repeat the edge or wrap around. */
static Value *build_gathered_pad(Builder *b, Value *x, int axis, PadMode mode, const int64_t *amounts) {
    Value *size = build_length(b, x, axis), *one = build_int(b, 1);
    Value *places = EMIT(b, Range, build_int(b, -amounts[0]), EMIT(b, Add, size, build_int(b, amounts[1])), one);
    places =
        mode == PAD_WRAP ? EMIT(b, Mod, places, size) : EMIT(b, Clip, places, build_int(b, 0), EMIT(b, Sub, size, one));
    return EMIT_WITH(b, Gather, ATTRS(int_attr("axis", axis)), x, places);
}

/* `amounts` has a row for each axis, and none is negative. */
static Value *build_pad(Choice *c, const Pad *pad, Value *x, Value *amounts) {
    Builder *b = c->b;
    DimPool *dims = b->graph->module->dims;
    Shape shape = *shape_of(x);
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = dim_add(dims, shape.dims[i],
                                dim_add(dims, dim_max(dims, pad->before[i], 0), dim_max(dims, pad->after[i], 0)));
    const DType dtype = x->type.dtype;
    if (pad->mode == PAD_REFLECT)
        return emit(b, BUILTIN_MIRROR_PAD, OPTIONS(MirrorPad_mode, MirrorPadMode_REFLECT), VALUES(x, amounts), dtype,
                    &shape);
    Value *fill = c->in[2] && !is_empty(c->in[2]) ? EMIT(b, Squeeze, c->in[2]) : number(b, x, 0);
    /* PAD fills quantized tensors with their zero point. */
    if (is_filled_with(fill, 0) && !dtype_in(dtype, BYTE_TYPES))
        return emit(b, BUILTIN_PAD, NO_OPTIONS, VALUES(x, amounts), dtype, &shape);
    return emit(b, BUILTIN_PADV2, NO_OPTIONS, VALUES(x, amounts, fill), dtype, &shape);
}

static bool is_fixed(const Pad *pad, int rank) {
    for (int i = 0; i < rank; i++)
        if (!dim_is_const(pad->before[i]) || !dim_is_const(pad->after[i])) return false;
    return true;
}

/* Does what the negative amounts ask. */
static Value *build_cropped(Choice *c, const Pad *pad, Value *x) {
    Builder *b = c->b;
    DimPool *dims = b->graph->module->dims;
    const int rank = value_rank(c->in[0]);
    for (int i = 0; i < rank; i++) {
        if (dim_at_least(dims, pad->before[i], 0) && dim_at_least(dims, pad->after[i], 0)) continue;
        if (is_fixed(pad, rank)) {
            x = build_slice(b, x, i, -clamp_i64(pad->before[i], -INT64_MAX, 0),
                            pad->after[i] < 0 ? pad->after[i] : INT64_MAX);
            continue;
        }
        Value *crops = EMIT(b, Relu, EMIT(b, Neg, c->in[1]));
        Value *ends = EMIT(b, Sub, EMIT(b, Shape, x), build_slice(b, crops, 0, rank, INT64_MAX));
        return EMIT(b, Slice, x, build_slice(b, crops, 0, 0, rank), ends);
    }
    return x;
}

static Status build_grown(Choice *c, const Pad *pad, Value **x) {
    Builder *b = c->b;
    const int rank = value_rank(c->in[0]);
    const bool gathers = pad->mode == PAD_EDGE || pad->mode == PAD_WRAP;
    if (!is_fixed(pad, rank)) {
        if (c->in[3] || gathers) return refuse(c, "`pads` and `axes` must be constants");
        Value *amounts = EMIT(b, Reshape, build_cast(b, EMIT(b, Relu, c->in[1]), DT_I32), build_ints(b, INTS(2, rank)));
        return *x = build_pad(c, pad, *x, EMIT(b, Transpose, amounts)), OK;
    }
    int64_t amounts[2 * MAX_RANK], *row = amounts;
    bool grows = false;
    for (int i = 0; i < rank; i++, row += 2) {
        row[0] = max_i64(pad->before[i], 0);
        row[1] = max_i64(pad->after[i], 0);
        const Dim size = shape_of(*x)->dims[i], most = max_i64(row[0], row[1]);
        if (pad->mode == PAD_REFLECT && most && dim_is_const(size) && most >= size)
            return refuse(c, "it reflects only once");
        if (most && gathers) *x = build_gathered_pad(b, *x, i, pad->mode, row);
        grows |= most && !gathers;
    }
    if (grows) *x = build_pad(c, pad, *x, build_i32(b, SHAPE(rank, 2), amounts));
    return OK;
}

/* A crop may reach into constant padding, but other modes repeat only what is left. */
static Status select_pad(Choice *c) {
    const InferCtx context = node_context(c->b->diag, c->scratch, c->node);
    Pad pad;
    TRY(pad_resolve(&context, &pad));
    TRY(limit_rank(c, c->in[0], 5));
    Value *x = pad.mode == PAD_CONSTANT ? c->in[0] : build_cropped(c, &pad, c->in[0]);
    TRY(build_grown(c, &pad, &x));
    return give(c, pad.mode == PAD_CONSTANT ? build_cropped(c, &pad, x) : x);
}

const Selection pad_selections[] = {
    {&op_Pad, select_pad, ARITHMETIC | BYTE_TYPES, .data = BIT(0) | BIT(2)},
    {0},
};
