#include "ops/shape/split.h"

#include "ir/walk.h"
#include "ops/ops.h"

/* Equal parts, but for a smaller last one. */
static void split_evenly(DimPool *pool, Dim length, int parts, Dim *sizes) {
    const Dim size = dim_ceil_div(pool, length, parts);
    for (int i = 0; i < parts - 1; i++)
        sizes[i] = size;
    sizes[parts - 1] = dim_sub(pool, length, dim_mul(pool, size, parts - 1));
}

Status split_resolve(const InferCtx *c, Split *split) {
    const int parts = c->out_count;
    Dim *offsets = NEW_ARRAY(c->arena, Dim, parts), *sizes = NEW_ARRAY(c->arena, Dim, parts);
    *split = (Split){.offsets = offsets, .sizes = sizes};
    TRY(checked_axis(c->diag, attr_int(c->attrs, "axis", 0), c->in[0]->shape.rank, &split->axis));
    const Dim length = c->in[0]->shape.dims[split->axis];
    const int64_t declared = attr_int(c->attrs, "num_outputs", parts);
    if (declared != parts) return fail(c->diag, "num_outputs is %" PRId64 ", but it has %d outputs", declared, parts);

    Ints given;
    TRY(known_vector(c, 1, "split", &given));
    if (!c->in[1] || (given.items && !given.count)) {
        split_evenly(c->dims, length, parts, sizes);
    } else {
        TRY(check_length(c->diag, "split", given, parts));
        for (int i = 0; i < parts; i++)
            sizes[i] = ints_at(given, i, DIM_UNKNOWN);
    }

    Dim total = 0;
    bool all_const = true;
    for (int i = 0; i < parts; i++) {
        if (dim_is_negative(sizes[i])) return fail(c->diag, "part %d would have the size %" PRId64, i, sizes[i]);
        all_const &= dim_is_const(sizes[i]);
        offsets[i] = total;
        total = dim_add(c->dims, total, sizes[i]);
    }
    if (dim_conflict(total, length) || (all_const && !dim_is_const(total)))
        return fail(c->diag, "the parts do not add up to axis %d of shape %s", split->axis,
                    shape_text(&c->in[0]->shape).text);
    return OK;
}

static Status split_infer(InferCtx *c) {
    Split split;
    TRY(split_resolve(c, &split));
    for (int i = 0; i < c->out_count; i++) {
        c->out[i].shape = c->in[0]->shape;
        c->out[i].shape.dims[split.axis] = split.sizes[i];
    }
    return OK;
}

static Status split_eval(EvalCtx *c) {
    int axis;
    TRY(checked_axis(c->diag, attr_int(c->attrs, "axis", 0), c->in[0]->shape.rank, &axis));
    const Strides strides = dense_strides(&c->in[0]->shape);
    int64_t offset = 0;
    for (const Tensor *part = c->out; part < c->out + c->out_count; offset += part++->shape.dims[axis])
        tensor_fill_from(part, tensor_at(c->in[0], offset * strides.of[axis]), strides);
    return OK;
}

const OpDef op_Split = {.name = "Split",
                        .signature = "T i64? -> T*",
                        .attrs = "axis:i num_outputs:i",
                        .shape_inputs = BIT(1),
                        .dim_inputs = BIT(0),
                        .infer = split_infer,
                        .eval = split_eval,
                        .eval_dims = split_eval};
