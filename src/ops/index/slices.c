#include "ops/index/slices.h"

#include <math.h>

const int64_t *index_values(const EvalCtx *c, int input) {
    const Tensor *indices = c->in[input];
    return indices->dtype == DT_I64 ? indices->data : tensor_ints(c->scratch, indices);
}

/* Inlined with each common size, which turns the memcpy of a single element into a move. */
static inline __attribute__((always_inline)) void move_sized(char *to, const char *from, Positions positions,
                                                             int64_t size, bool scatters) {
    if (scatters)
        for (int64_t i = 0; i < positions.count; i++)
            memcpy(to + positions.items[i] * size, from + i * size, (size_t)size);
    else
        for (int64_t i = 0; i < positions.count; i++)
            memcpy(to + i * size, from + positions.items[i] * size, (size_t)size);
}

static void move_slices(void *to, const void *from, Positions positions, size_t slice_bytes, bool scatters) {
    switch (slice_bytes) {
    case 0: break;
    case 1: move_sized(to, from, positions, 1, scatters); break;
    case 2: move_sized(to, from, positions, 2, scatters); break;
    case 4: move_sized(to, from, positions, 4, scatters); break;
    case 8: move_sized(to, from, positions, 8, scatters); break;
    case 16: move_sized(to, from, positions, 16, scatters); break;
    default: move_sized(to, from, positions, (int64_t)slice_bytes, scatters);
    }
}

void gather_slices(void *to, const void *from, Positions positions, size_t slice_bytes) {
    move_slices(to, from, positions, slice_bytes, false);
}

void gather_along(void *to, const void *from, AxisView view, Positions positions, size_t element_size) {
    const int64_t slice_bytes = view.inner * (int64_t)element_size;
    for (int64_t outer = 0; outer < view.outer && positions.count && slice_bytes; outer++)
        gather_slices((char *)to + outer * positions.count * slice_bytes,
                      (const char *)from + outer * view.length * slice_bytes, positions, (size_t)slice_bytes);
}

typedef enum { REPLACE, ADD, MULTIPLY, MAXIMUM, MINIMUM, MEAN } Reduction;

static Status reduction_of(Diag *diag, Attrs attrs, Reduction *reduction) {
    int choice;
    TRY(attr_choice(diag, attrs, "reduction", "none add mul max min mean", &choice));
    *reduction = (Reduction)choice;
    return OK;
}

Status check_reduction(const InferCtx *c) {
    Reduction reduction;
    TRY(reduction_of(c->diag, c->attrs, &reduction));
    const DType dtype = c->in[0]->dtype;
    const DTypeSet combinable = NUMBER_TYPES | (reduction == MEAN ? 0 : BIT(DT_BOOL));
    if (reduction == REPLACE || dtype_in(dtype, combinable)) return OK;
    return fail_as(ERROR_UNSUPPORTED, c->diag, "the reduction '%s' cannot combine %s elements",
                   attr_string(c->attrs, "reduction", ""), dtype_name(dtype));
}

static inline double combine_reals(Reduction reduction, double a, double b) {
    switch (reduction) {
    case ADD: return a + b;
    case MULTIPLY: return a * b;
    case MAXIMUM: return b > a || isnan(b) ? b : a;
    default: return b < a || isnan(b) ? b : a;
    }
}

static int64_t combine_ints(Reduction reduction, DType dtype, int64_t a, int64_t b) {
    const bool is_less = dtype == DT_U64 ? (uint64_t)a < (uint64_t)b : a < b;
    switch (reduction) {
    case ADD: return (int64_t)((uint64_t)a + (uint64_t)b);
    case MULTIPLY: return (int64_t)((uint64_t)a * (uint64_t)b);
    case MAXIMUM: return is_less ? b : a;
    default: return is_less ? a : b;
    }
}

static inline void combine(Reduction reduction, const Tensor *y, int64_t at, const Tensor *updates, int64_t from) {
    if (y->dtype == DT_F32) {
        float *target = (float *)y->data + at;
        *target = (float)combine_reals(reduction, *target, ((const float *)updates->data)[from]);
    } else if (dtype_is_float(y->dtype)) {
        tensor_set_real(y, at, combine_reals(reduction, tensor_real(y, at), tensor_real(updates, from)));
    } else {
        tensor_set_int(y, at, combine_ints(reduction, y->dtype, tensor_int(y, at), tensor_int(updates, from)));
    }
}

/* Wide enough that no sum of 64-bit elements overflows. */
typedef union {
    __int128 integer;
    long double real;
} Sum;

static void add_to_sum(Sum *sum, const Tensor *tensor, int64_t index) {
    if (dtype_is_float(tensor->dtype))
        sum->real += tensor_real(tensor, index);
    else if (tensor->dtype == DT_U64)
        sum->integer += (uint64_t)tensor_int(tensor, index);
    else
        sum->integer += tensor_int(tensor, index);
}

/* Integers round down. */
static void store_mean(const Tensor *y, int64_t index, Sum sum, int64_t count) {
    if (dtype_is_float(y->dtype))
        tensor_set_real(y, index, (double)(sum.real / (long double)count));
    else
        tensor_set_int(y, index, (int64_t)(sum.integer / count - (sum.integer % count < 0)));
}

/* An element that is updated becomes the mean of its old value and its updates. */
static void average(Arena *scratch, const Tensor *y, const Tensor *updates, Positions positions, int64_t slice_length) {
    Sum *sums = NEW_ARRAY(scratch, Sum, y->count);
    int64_t *counts = NEW_ARRAY(scratch, int64_t, y->count);
    for (int64_t i = 0; i < positions.count; i++)
        for (int64_t j = 0; j < slice_length; j++) {
            const int64_t at = positions.items[i] * slice_length + j;
            add_to_sum(&sums[at], updates, i * slice_length + j);
            counts[at]++;
        }
    for (int64_t at = 0; at < y->count; at++) {
        if (!counts[at]) continue;
        add_to_sum(&sums[at], y, at);
        store_mean(y, at, sums[at], counts[at] + 1);
    }
}

Status scatter_slices(EvalCtx *c, Positions positions, int64_t slice_length) {
    const Tensor *y = &c->out[0], *updates = c->in[2];
    Reduction reduction;
    TRY(reduction_of(c->diag, c->attrs, &reduction));
    memcpy(y->data, c->in[0]->data, tensor_bytes(y));
    if (reduction == REPLACE)
        move_slices(y->data, updates->data, positions, (size_t)slice_length * tensor_element_size(y), true);
    else if (reduction == MEAN)
        average(c->scratch, y, updates, positions, slice_length);
    else
        for (int64_t i = 0; i < positions.count; i++)
            for (int64_t j = 0; j < slice_length; j++)
                combine(reduction, y, positions.items[i] * slice_length + j, updates, i * slice_length + j);
    return OK;
}
