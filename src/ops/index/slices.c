#include "ops/index/slices.h"

#include "ops/math/number.h"

const int64_t *index_values(const EvalCtx *c, int input) {
    const Tensor *indices = c->in[input];
    return indices->dtype == DT_I64 ? indices->data : tensor_ints(c->scratch, indices);
}

/* Inlined with each common size, which turns the memcpy of a single element into a move. */
static ALWAYS_INLINE void move_sized(char *to, const char *from, Positions positions, int64_t size, bool scatters) {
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

static Status read_reduction(Diag *diag, Attrs attrs, Reduction *reduction) {
    int choice;
    TRY(attr_choice(diag, attrs, "reduction", "none add mul max min mean", &choice));
    *reduction = (Reduction)choice;
    return OK;
}

Status check_reduction(const InferCtx *c) {
    Reduction reduction;
    TRY(read_reduction(c->diag, c->attrs, &reduction));
    const DType dtype = c->in[0]->dtype;
    const DTypeSet combinable = NUMBER_TYPES | (reduction == MEAN ? 0 : BIT(DT_BOOL));
    if (reduction == REPLACE || dtype_in(dtype, combinable)) return OK;
    return fail_as(ERROR_UNSUPPORTED, c->diag, "the reduction '%s' cannot combine %s elements",
                   attr_string(c->attrs, "reduction", ""), dtype_name(dtype));
}

static ALWAYS_INLINE Number combine(Reduction reduction, Domain domain, Number a, Number b) {
    if (reduction == ADD) return domain == AS_REAL ? (Number){a.real + b.real} : (Number){.bits = a.bits + b.bits};
    if (reduction == MULTIPLY) return domain == AS_REAL ? (Number){a.real * b.real} : (Number){.bits = a.bits * b.bits};
    if (domain == AS_REAL) return (Number){reduction == MAXIMUM ? max_real(a.real, b.real) : min_real(a.real, b.real)};
    const bool is_less = domain == AS_BITS ? a.bits < b.bits : a.integer < b.integer;
    return is_less == (reduction == MAXIMUM) ? b : a;
}

VECTORIZED static void combine_run(Reduction reduction, Domain domain, int64_t count, Number *xs, const Number *ys) {
    if (reduction == ADD && domain == AS_REAL)
        for (int64_t i = 0; i < count; i++)
            (&xs->real)[i] += (&ys->real)[i];
    else
        for (int64_t i = 0; i < count; i++)
            xs[i] = combine(reduction, domain, xs[i], ys[i]);
}

/* Slices are widened a block at a time. For many single elements, widening the whole tensor is quicker. */
static void combine_slices(Arena *scratch, Reduction reduction, const Tensor *y, const Tensor *updates,
                           Positions positions, int64_t slice_length) {
    const Domain domain = domain_of(y->dtype);
    Number xs[NUMBER_BLOCK], ys[NUMBER_BLOCK];
    if (slice_length == 1 && positions.count > y->count / 16) {
        Number *whole = arena_data(scratch, (size_t)y->count * sizeof *whole);
        load_numbers(domain, y->dtype, y->data, 1, y->count, whole);
        for (int64_t i = 0; i < positions.count; i++) {
            if (i % NUMBER_BLOCK == 0)
                load_numbers(domain, y->dtype, tensor_at(updates, i), 1, min_i64(positions.count - i, NUMBER_BLOCK),
                             ys);
            whole[positions.items[i]] = combine(reduction, domain, whole[positions.items[i]], ys[i % NUMBER_BLOCK]);
        }
        store_numbers(domain, y->dtype, y->data, y->count, whole);
        return;
    }
    for (int64_t i = 0; i < positions.count; i++)
        for (int64_t done = 0; done < slice_length; done += NUMBER_BLOCK) {
            const int64_t count = min_i64(slice_length - done, NUMBER_BLOCK);
            char *target = tensor_at(y, positions.items[i] * slice_length + done);
            load_numbers(domain, y->dtype, target, 1, count, xs);
            load_numbers(domain, y->dtype, tensor_at(updates, i * slice_length + done), 1, count, ys);
            combine_run(reduction, domain, count, xs, ys);
            store_numbers(domain, y->dtype, target, count, xs);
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
    TRY(read_reduction(c->diag, c->attrs, &reduction));
    memcpy(y->data, c->in[0]->data, tensor_bytes(y));
    if (reduction == REPLACE)
        move_slices(y->data, updates->data, positions, (size_t)slice_length * tensor_element_size(y), true);
    else if (reduction == MEAN)
        average(c->scratch, y, updates, positions, slice_length);
    else
        combine_slices(c->scratch, reduction, y, updates, positions, slice_length);
    return OK;
}
