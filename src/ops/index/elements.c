/* GatherElements and ScatterElements: each index stands for the element at its own place, but for one axis. */
#include "ops/index/elements.h"

#include "ir/walk.h"
#include "ops/index/slices.h"
#include "ops/ops.h"
#include "ops/shape/operands.h"

static Status check_indices(const InferCtx *c) {
    const Shape *data = &c->in[0]->shape, *indices = &c->in[1]->shape;
    int axis;
    TRY(checked_axis(c->diag, attr_int(c->attrs, "axis", 0), data->rank, &axis));
    bool fits = indices->rank == data->rank;
    for (int i = 0; fits && i < data->rank; i++)
        fits = i == axis || !dim_conflict(indices->dims[i], data->dims[i]) || indices->dims[i] < data->dims[i];
    if (fits) return OK;
    return fail(c->diag, "indices of shape %s do not fit data of shape %s beside axis %d", shape_text(indices).text,
                shape_text(data).text, axis);
}

/* Yields the positions in the data that the indices stand for, in order, as many at a time as are asked for. */
typedef struct {
    Walk walk; /* over the indices, following the data with the axis held at 0 */
    Cursor cursor;
    int64_t column, length, stride; /* the place in the walk's row; the size and stride of the axis */
    const Tensor *indices;
    int64_t next;
} Locator;

static Status locator_start(const EvalCtx *c, int64_t first, Locator *locator) {
    const Shape *data = &c->in[0]->shape;
    int axis;
    TRY(checked_axis(c->diag, attr_int(c->attrs, "axis", 0), data->rank, &axis));
    Strides strides = dense_strides(data);
    *locator = (Locator){.length = data->dims[axis], .stride = strides.of[axis], .indices = c->in[1], .next = first};
    strides.of[axis] = 0;
    walk_init(&locator->walk, &c->in[1]->shape, 1, &strides);
    if (!first) return OK;
    walk_seek(&locator->walk, first / locator->walk.length, &locator->cursor);
    locator->column = first % locator->walk.length;
    return OK;
}

/* Turns indices into positions in place. False, with nothing changed, if one is out of range. */
VECTORIZED static bool locate_run(const Locator *locator, int64_t count, int64_t *indices) {
    const int64_t step = locator->walk.step[0], length = locator->length, stride = locator->stride;
    const int64_t base = locator->cursor.offset[0] + locator->column * step;
    int64_t strays = 0;
    for (int64_t i = 0; i < count; i++)
        strays |= (indices[i] < -length) | (indices[i] >= length);
    if (strays) return false;
    for (int64_t i = 0, start = base; i < count; i++, start += step)
        indices[i] = start + (indices[i] < 0 ? indices[i] + length : indices[i]) * stride;
    return true;
}

static Status locate(Diag *diag, Locator *locator, int64_t count, int64_t *positions) {
    load_ints(locator->indices->dtype, tensor_at(locator->indices, locator->next), 1, count, positions);
    locator->next += count;
    while (count) {
        const int64_t run = min_i64(count, locator->walk.length - locator->column);
        if (!locate_run(locator, run, positions))
            for (int64_t i = 0; i < run; i++)
                TRY(checked_index(diag, positions[i], locator->length, &positions[i]));
        count -= run;
        positions += run;
        locator->column += run;
        if (locator->column < locator->walk.length) continue;
        locator->column = 0;
        walk_next(&locator->walk, &locator->cursor);
    }
    return OK;
}

static Status gather_elements_infer(InferCtx *c) {
    c->out[0].shape = c->in[1]->shape;
    return check_indices(c);
}

Status gather_elements_between(const EvalCtx *c, int64_t first, int64_t end) {
    const Tensor *y = &c->out[0];
    Locator locator;
    TRY(locator_start(c, first, &locator));
    int64_t positions[512]; /* few enough to stay in the cache between the two loops */
    for (int64_t done = first; done < end; done += COUNT_OF(positions)) {
        const int64_t count = min_i64(end - done, COUNT_OF(positions));
        TRY(locate(c->diag, &locator, count, positions));
        gather_slices(tensor_at(y, done), c->in[0]->data, (Positions){positions, count}, tensor_element_size(y));
    }
    return OK;
}

static Status gather_elements_eval(EvalCtx *c) { return gather_elements_between(c, 0, c->out[0].count); }

const OpDef op_GatherElements = {.name = "GatherElements",
                                 .signature = "T I -> T",
                                 .attrs = "axis:i",
                                 .dim_inputs = BIT(0),
                                 .infer = gather_elements_infer,
                                 .eval = gather_elements_eval,
                                 .eval_dims = gather_elements_eval};

static Status scatter_elements_infer(InferCtx *c) {
    c->out[0].shape = c->in[0]->shape;
    TRY(check_reduction(c));
    TRY(check_indices(c));
    return check_shape(c, 2, "updates", &c->in[1]->shape);
}

static Status scatter_elements_eval(EvalCtx *c) {
    Locator locator;
    TRY(locator_start(c, 0, &locator));
    const int64_t count = c->in[1]->count;
    int64_t *positions = arena_data(c->scratch, (size_t)count * sizeof *positions);
    TRY(locate(c->diag, &locator, count, positions));
    return scatter_slices(c, (Positions){positions, count}, 1);
}

const OpDef op_ScatterElements = {.name = "ScatterElements",
                                  .signature = "T I T -> T",
                                  .attrs = "axis:i reduction:s",
                                  .infer = scatter_elements_infer,
                                  .eval = scatter_elements_eval};
