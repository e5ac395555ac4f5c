/* AffineGrid makes grids for GridSample. Their coordinates run from -1 to 1, innermost axis first. */
#include "ir/walk.h"
#include "ops/nn/window.h"
#include "ops/ops.h"
#include "ops/shape/operands.h"

static Status affine_grid_infer(InferCtx *c) {
    Shape size;
    TRY(given_shape(c, 1, "size", &size));
    if (size.rank == UNRANKED) return OK;
    if (size.rank != 4 && size.rank != 5) return fail(c->diag, "size has %d elements, but needs 4 or 5", size.rank);
    const int rank = size.rank - 2;
    TRY(check_shape(c, 0, "theta", &SHAPE(size.dims[0], rank, rank + 1)));
    c->out[0].shape = SHAPE(dim_either(c->in[0]->shape.dims[0], size.dims[0]), rank);
    return shape_splice(c->diag, &c->out[0].shape, 1, 0, spatial_dims(&size));
}

static double grid_coordinate(int64_t index, int64_t size, bool aligns_corners) {
    if (size == 1) return aligns_corners ? -1 : 0;
    return (double)(2 * index + !aligns_corners) / (double)(size - aligns_corners) - 1;
}

static Status affine_grid_eval(EvalCtx *c) {
    const Tensor *y = &c->out[0];
    const int rank = y->shape.rank - 2;
    const bool aligns_corners = attr_int(c->attrs, "align_corners", 0);
    const double *thetas = tensor_reals(c->scratch, c->in[0]);
    double *grid = NEW_ARRAY(c->scratch, double, y->count), *next = grid;
    int64_t index[MAX_RANK] = {0}; /* the item of the batch, then the point */
    do {
        double point[MAX_SPATIAL];
        for (int i = 0; i < rank; i++)
            point[i] = grid_coordinate(index[rank - i], y->shape.dims[rank - i], aligns_corners);
        const double *row = thetas + index[0] * rank * (rank + 1);
        for (int i = 0; i < rank; i++, row += rank + 1, next++) {
            *next = row[rank];
            for (int j = 0; j < rank; j++)
                *next += row[j] * point[j];
        }
    } while (next_index(rank + 1, y->shape.dims, index));
    tensor_set_reals(y, grid);
    return OK;
}

const OpDef op_AffineGrid = {.name = "AffineGrid",
                             .signature = "T i64 -> T",
                             .types = {FLOAT_TYPES},
                             .attrs = "align_corners:i",
                             .shape_inputs = BIT(1),
                             .infer = affine_grid_infer,
                             .eval = affine_grid_eval};
