/* The normalizations that have a scale and a bias for each channel: by instance, by group and by batch. */
#include "ops/math/build.h"
#include "ops/norm/moments.h"
#include "ops/ops.h"
#include "ops/shape/operands.h"

/* Every input after the first is a vector with an element for each channel. */
static Status infer_per_channel(InferCtx *c, int least_rank) {
    static const char *const names[] = {"the scale", "the bias", "the mean", "the variance"};
    const Shape *shape = &c->in[0]->shape;
    if (is_ranked(c->in[0]) && shape->rank < least_rank)
        return fail(c->diag, "the input has rank %d, so it has no channels", shape->rank);
    const Shape channels = SHAPE(shape->rank == UNRANKED ? DIM_UNKNOWN : shape->rank == 1 ? 1 : shape->dims[1]);
    for (int i = 1; i < c->in_count; i++)
        TRY(check_shape(c, i, names[i - 1], &channels));
    for (int i = 0; i < c->out_count; i++)
        c->out[i].shape = i ? channels : *shape;
    return OK;
}

/* x as [N, C, the rest] if its rank is not known, since a per-channel vector could not be lined up with it. */
static Value *build_ranked(Builder *b, Value *x) {
    if (is_ranked(&x->type)) return x;
    Value *batch = build_extent(b, x, 0, 1), *channels = build_extent(b, x, 1, 2);
    return build_reshape_to(b, x, VALUES(batch, channels, build_extent(b, x, 2, MAX_RANK)));
}

static Value *build_shaped_like(Builder *b, Value *y, Value *x) {
    return shape_equal(&y->type.shape, &x->type.shape) ? y : build_reshape_to(b, y, VALUES(EMIT(b, Shape, x)));
}

/* A vector of x's type that broadcasts along x's axis 1. */
static Value *build_per_channel(Builder *b, Value *vector, const Value *x) {
    int64_t axes[MAX_RANK];
    const int count = value_rank(x) - 2;
    for (int i = 0; i < count; i++)
        axes[i] = i + 1;
    vector = build_cast(b, vector, x->type.dtype);
    return count > 0 ? EMIT(b, Unsqueeze, vector, build_ints(b, (Ints){axes, count})) : vector;
}

static Value *build_scale_and_shift(Builder *b, Value *x, Value *scale, Value *shift) {
    Value *scaled = EMIT(b, Mul, x, build_per_channel(b, scale, x));
    return EMIT(b, Add, scaled, build_per_channel(b, shift, x));
}

static Status instance_norm_infer(InferCtx *c) { return infer_per_channel(c, 2); }

static Status instance_norm_eval(EvalCtx *c) {
    const Tensor *x = c->in[0];
    const AxisView view = axis_view(&x->shape, 1);
    const double epsilon = norm_epsilon(c->attrs);
    Number *row = NEW_ARRAY(c->scratch, Number, view.inner);
    for (int64_t r = 0; r < view.outer * view.length; r++) {
        const double scale = tensor_real(c->in[1], r % view.length), bias = tensor_real(c->in[2], r % view.length);
        load_numbers(AS_REAL, x->dtype, tensor_at(x, r * view.inner), 1, view.inner, row);
        standardize(row, view.inner, true, epsilon);
        for (int64_t i = 0; i < view.inner; i++)
            row[i].real = row[i].real * scale + bias;
        store_numbers(AS_REAL, x->dtype, tensor_at(&c->out[0], r * view.inner), view.inner, row);
    }
    return OK;
}

const OpDef op_InstanceNormalization = {.name = "InstanceNormalization",
                                        .signature = "T T T -> T",
                                        .types = {FLOAT_TYPES},
                                        .attrs = "epsilon:f",
                                        .flags = OP_HAS_LAYOUT,
                                        .infer = instance_norm_infer,
                                        .eval = instance_norm_eval};

static Status group_norm_infer(InferCtx *c) {
    TRY(check_attr_positive(c->diag, c->attrs, "num_groups"));
    TRY(infer_per_channel(c, 2));
    const int64_t groups = attr_int(c->attrs, "num_groups", 1);
    const Dim channels = is_ranked(c->in[0]) ? c->in[0]->shape.dims[1] : DIM_UNKNOWN;
    if (!dim_is_const(channels) || channels % groups == 0) return OK;
    return fail(c->diag, "%" PRId64 " channels cannot form %" PRId64 " groups", channels, groups);
}

/* InstanceNormalization with a group for a channel, which is also how PyTorch exports it. */
static Status group_norm_decompose(Builder *b, const Node *node, Value **out) {
    Value *x = build_ranked(b, node->in[0]);
    Value *groups = build_ints(b, INTS(attr_int(node->attrs, "num_groups", 0)));
    Value *group_size =
        EMIT(b, Mul, EMIT(b, Div, build_extent(b, x, 1, 2), groups), build_extent(b, x, 2, value_rank(x)));
    Value *grouped = build_reshape_to(b, x, VALUES(build_extent(b, x, 0, 1), groups, group_size));
    Value *ones = EMIT(b, Expand, build_scalar(b, x->type.dtype, 1), groups);
    Value *zeros = EMIT(b, Expand, build_scalar(b, x->type.dtype, 0), groups);
    const Attrs attrs = ATTRS(float_attr("epsilon", norm_epsilon(node->attrs)));
    Value *standard = build_shaped_like(b, EMIT_WITH(b, InstanceNormalization, attrs, grouped, ones, zeros), x);
    Value *y = build_scale_and_shift(b, standard, node->in[1], node->in[2]);
    out[0] = x == node->in[0] ? y : build_shaped_like(b, y, node->in[0]);
    return OK;
}

const OpDef op_GroupNormalization = {.name = "GroupNormalization",
                                     .signature = "T T T -> T",
                                     .types = {FLOAT_TYPES},
                                     .attrs = "num_groups:i! epsilon:f stash_type:i",
                                     .flags = OP_ANY_RANK,
                                     .infer = group_norm_infer,
                                     .decompose = group_norm_decompose};

static Status batch_norm_infer(InferCtx *c) {
    if (c->out_count > 1 && !attr_int(c->attrs, "training_mode", 0))
        return fail(c->diag, "it has %d outputs, but gives only one outside training", c->out_count);
    return infer_per_channel(c, 1);
}

/* Replaces the running statistics with the batch's own, and moves the running ones toward those. */
static void build_batch_statistics(Builder *b, const Node *node, Value *x, Value **statistics, Value **running) {
    int64_t axes[MAX_RANK] = {0};
    const int count = (int)max_i64(value_rank(x) - 1, 1);
    for (int i = 1; i < count; i++)
        axes[i] = i + 1;
    const MomentValues moments = build_moments(b, build_cast(b, x, statistics[0]->type.dtype), (Ints){axes, count});
    const double momentum = attr_float(node->attrs, "momentum", 0.9f);
    for (int i = 0; i < 2; i++) {
        Value *kept = build_scaled(b, statistics[i], momentum);
        statistics[i] = EMIT(b, Reshape, i ? moments.variance : moments.mean, build_ints(b, INTS(-1)));
        if (i + 1 >= node->out_count) continue;
        Value *moved = EMIT(b, Add, kept, build_scaled(b, statistics[i], 1 - momentum));
        running[i] = build_cast(b, moved, node->out[i + 1]->type.dtype);
    }
}

static Status batch_norm_decompose(Builder *b, const Node *node, Value **out) {
    Value *x = build_ranked(b, node->in[0]);
    const DType dtype = x->type.dtype == DT_F64 ? DT_F64 : DT_F32;
    Value *statistics[] = {build_cast(b, node->in[3], dtype), build_cast(b, node->in[4], dtype)};
    if (attr_int(node->attrs, "training_mode", 0)) build_batch_statistics(b, node, x, statistics, out + 1);
    Value *deviation = build_deviation(b, statistics[1], node->attrs);
    Value *scale = EMIT(b, Div, build_cast(b, node->in[1], dtype), deviation);
    Value *scaled_mean = EMIT(b, Mul, statistics[0], scale);
    Value *y = build_scale_and_shift(b, x, scale, EMIT(b, Sub, build_cast(b, node->in[2], dtype), scaled_mean));
    out[0] = x == node->in[0] ? y : build_shaped_like(b, y, node->in[0]);
    return OK;
}

const OpDef op_BatchNormalization = {.name = "BatchNormalization",
                                     .signature = "T U U V V -> T V? V?",
                                     .types = {FLOAT_TYPES, FLOAT_TYPES, FLOAT_TYPES},
                                     .attrs = "epsilon:f momentum:f training_mode:i",
                                     .flags = OP_ANY_RANK,
                                     .infer = batch_norm_infer,
                                     .decompose = batch_norm_decompose};
