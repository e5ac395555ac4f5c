/* Operators that gather and scatter. */
#include "formats/tflite/read/reader.h"

#include <float.h>

static Status gather(Operator *op) {
    BatchedGather g = {rank_in(op, 0), rank_in(op, 1), .batch = option(op, Gather_batch_dims)};
    TRY(checked_axis(op->diag, option(op, Gather_axis), g.rank, &g.axis));
    op->out[0] = stored_in(op, 0);
    if (g.batch && g.batch != -g.index_rank) return build_batched_gather(op->b, g, &op->out[0], stored_in(op, 1));
    return give(op, EMIT_WITH(op->b, Gather, ATTRS(int_attr("axis", g.axis)), op->out[0], indices_in(op, 1)));
}

static Status gather_nd(Operator *op) { return give(op, EMIT(op->b, GatherND, stored_in(op, 0), indices_in(op, 1))); }

static Status embedding_lookup(Operator *op) {
    return give(op, EMIT(op->b, Gather, weights_in(op, 1, (Ints){0}), indices_in(op, 0)));
}

/* Updates of the same place add up. */
static Status scatter_nd(Operator *op) {
    Builder *b = op->b;
    Value *updates = op->in[1]->dtype == DT_BOOL ? build_cast(b, stored_in(op, 1), DT_I32) : real_in(op, 1);
    Value *zeros = build_fill(b, vector_in(op, 2), build_scalar(b, updates->type.dtype, 0));
    return give(op, EMIT_WITH(b, ScatterND, ATTRS(string_attr("reduction", "add")), zeros, indices_in(op, 0), updates));
}

static Status sparse_to_dense(Operator *op) {
    Builder *b = op->b;
    Value *indices = rank_in(op, 0) == 2 ? indices_in(op, 0) : build_unsqueeze(b, vector_in(op, 0), INTS(1));
    Value *values = EMIT(b, Expand, real_in(op, 2), build_sizes(b, indices, 0, 1));
    return give(op, EMIT(b, ScatterND, EMIT(b, Expand, real_in(op, 3), vector_in(op, 1)), indices, values));
}

static Status reduce_segments(Operator *op, Value *count, const char *reduction, double start) {
    const Segments segments = {indices_in(op, 1), count, rank_in(op, 1), reduction, start};
    return give(op, build_segments(op->b, real_in(op, 0), segments));
}

static Status segment_sum(Operator *op) {
    return reduce_segments(op, build_segment_count(op->b, stored_in(op, 1)), "add", 0);
}

static Status unsorted_segments(Operator *op) {
    const DType dtype = op->in[0]->dtype;
    const bool is_int = dtype_is_int(dtype);
    Value *count = vector_in(op, 2);
    if (op->code == BUILTIN_UNSORTED_SEGMENT_SUM) return reduce_segments(op, count, "add", 0);
    if (op->code == BUILTIN_UNSORTED_SEGMENT_PROD) return reduce_segments(op, count, "mul", 1);
    if (op->code == BUILTIN_UNSORTED_SEGMENT_MAX)
        return reduce_segments(op, count, "max", is_int ? (double)dtype_int_min(dtype) : -FLT_MAX);
    return reduce_segments(op, count, "min", is_int ? (double)dtype_int_max(dtype) : FLT_MAX);
}

/* 0, 1, ... below the size, as a tensor that has `after` more axes of size 1. */
static Value *build_counting(Builder *b, Value *size, int after) {
    Value *positions = EMIT(b, Range, build_int(b, 0), build_as_scalar(b, size), build_int(b, 1));
    for (int i = 0; i < after; i++)
        positions = build_unsqueeze(b, positions, INTS(-1));
    return positions;
}

/* Unlike ONNX's, a negative index marks nothing. */
static Status one_hot(Operator *op) {
    Builder *b = op->b;
    int axis;
    TRY(checked_axis(op->diag, option(op, OneHot_axis), rank_in(op, 0) + 1, &axis));
    Value *positions = build_counting(b, indices_in(op, 1), rank_in(op, 0) - axis);
    Value *is_hot = EMIT(b, Equal, build_unsqueeze(b, indices_in(op, 0), INTS(axis)), positions);
    return give(op, EMIT(b, Where, is_hot, build_as_scalar(b, real_in(op, 2)), build_as_scalar(b, real_in(op, 3))));
}

/* The start is moved so that the update fits. The last axes that it covers whole need no index. */
static Status dynamic_update_slice(Operator *op) {
    Builder *b = op->b;
    Value *x = stored_in(op, 0), *update = stored_in(op, 1);
    int indexed = rank_in(op, 0);
    TRY(check_rank_in(op, 1, indexed));
    while (indexed && b->folds && value_rank(x) == value_rank(update) && is_ranked(&x->type) &&
           dim_equal(x->type.shape.dims[indexed - 1], update->type.shape.dims[indexed - 1]))
        indexed--;
    if (!indexed) return give(op, update);
    Value *room = EMIT(b, Sub, EMIT(b, Shape, x), EMIT(b, Shape, update));
    Value *starts = EMIT(b, Max, EMIT(b, Min, vector_in(op, 2), room), build_int(b, 0));
    Value *grid = build_size_list(b, VALUES(build_sizes(b, update, 0, indexed), build_ints(b, INTS(1))));
    Value *columns[MAX_RANK];
    for (int i = 0; i < indexed; i++)
        columns[i] = EMIT(b, Expand, build_counting(b, build_sizes(b, update, i, i + 1), indexed - i), grid);
    Value *indices =
        EMIT(b, Add, build_concat(b, (Values){columns, indexed}, -1), build_slice(b, starts, 0, 0, indexed));
    return give(op, EMIT(b, ScatterND, x, indices, update));
}

static Value *build_diagonal_mask(Builder *b, Value *rows, Value *columns) {
    return EMIT(b, Equal, build_counting(b, rows, 1), build_counting(b, columns, 0));
}

static Status matrix_diag(Operator *op) {
    Builder *b = op->b;
    Value *x = stored_in(op, 0), *size = build_sizes(b, x, -1, MAX_RANK);
    return give(op, EMIT(b, Where, build_diagonal_mask(b, size, size), build_unsqueeze(b, x, INTS(-1)),
                         build_scalar(b, op->in[0]->dtype, 0)));
}

static Status matrix_set_diag(Operator *op) {
    Builder *b = op->b;
    Value *x = stored_in(op, 0), *diagonal = stored_in(op, 1), *rows = build_sizes(b, x, -2, -1);
    Value *last = EMIT(b, Sub, build_sizes(b, diagonal, -1, MAX_RANK), build_int(b, 1));
    Value *picks = EMIT(b, Min, build_counting(b, rows, 1), last);
    Value *by_row = EMIT_WITH(b, Gather, ATTRS(int_attr("axis", -1)), diagonal, picks);
    return give(op, EMIT(b, Where, build_diagonal_mask(b, rows, build_sizes(b, x, -1, MAX_RANK)), by_row, x));
}

static Status where(Operator *op) {
    return give(op, build_transpose(op->b, EMIT(op->b, NonZero, stored_in(op, 0)), INTS(1, 0)));
}

static Status unique(Operator *op) {
    Value **found = build_outputs(op->b, &op_Unique, ATTRS(int_attr("sorted", 0)), VALUES(stored_in(op, 0)), 3);
    op->out[1] = found[2];
    return give(op, found[0]);
}

/* ONNX wants the two axes in front. */
static Status reverse_sequence(Operator *op) {
    const int rank = rank_in(op, 0);
    int batch, time;
    TRY(checked_axis(op->diag, option(op, ReverseSequence_batch_dim), rank, &batch));
    TRY(checked_axis(op->diag, option(op, ReverseSequence_seq_dim), rank, &time));
    if (batch == time) return fail(op->diag, "the batch and the sequence are the same axis");
    int64_t perm[MAX_RANK] = {batch, time}, back[MAX_RANK];
    for (int axis = 0, count = 2; axis < rank; axis++)
        if (axis != batch && axis != time) perm[count++] = axis;
    for (int i = 0; i < rank; i++)
        back[perm[i]] = i;
    Value *y = EMIT_WITH(op->b, ReverseSequence, ATTRS(int_attr("batch_axis", 0), int_attr("time_axis", 1)),
                         build_transpose(op->b, stored_in(op, 0), (Ints){perm, rank}), indices_in(op, 1));
    return give(op, build_transpose(op->b, y, (Ints){back, rank}));
}

const Translator tflite_indexing[] = {
    {BUILTIN_GATHER, gather, 2, .flags = MOVES},
    {BUILTIN_GATHER_ND, gather_nd, 2, .flags = MOVES},
    {BUILTIN_EMBEDDING_LOOKUP, embedding_lookup, 2},
    {BUILTIN_SCATTER_ND, scatter_nd, 3},
    {BUILTIN_SPARSE_TO_DENSE, sparse_to_dense, 4},
    {BUILTIN_SEGMENT_SUM, segment_sum, 2},
    {BUILTIN_UNSORTED_SEGMENT_SUM, unsorted_segments, 3},
    {BUILTIN_UNSORTED_SEGMENT_PROD, unsorted_segments, 3},
    {BUILTIN_UNSORTED_SEGMENT_MAX, unsorted_segments, 3},
    {BUILTIN_UNSORTED_SEGMENT_MIN, unsorted_segments, 3},
    {BUILTIN_ONE_HOT, one_hot, 4},
    {BUILTIN_DYNAMIC_UPDATE_SLICE, dynamic_update_slice, 3, .flags = AS_STORED},
    {BUILTIN_MATRIX_DIAG, matrix_diag, 1, .flags = AS_STORED},
    {BUILTIN_MATRIX_SET_DIAG, matrix_set_diag, 2, .flags = AS_STORED},
    {BUILTIN_WHERE, where, 1},
    {BUILTIN_UNIQUE, unique, 1, .flags = AS_STORED, .outputs = 2},
    {BUILTIN_REVERSE_SEQUENCE, reverse_sequence, 2, .flags = MOVES},
    {0},
};
