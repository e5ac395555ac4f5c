#include "convert/difference.h"

#include <float.h>
#include <math.h>

/* Masks hold such numbers in place of infinity. Counted in the mean, they would hide every other element. */
static const double STANDS_FOR_INFINITY = 1e9;

/* Where all of a tensor is 0, terms near 1 may have cancelled. Their rounding errors pass against this size. */
static const double SIZE_OF_CANCELLED = 1e-3;

Tensor real_view(const Tensor *tensor) {
    if (tensor->is_sequence || (tensor->dtype != DT_C64 && tensor->dtype != DT_C128)) return *tensor;
    return (Tensor){.dtype = tensor->dtype == DT_C64 ? DT_F32 : DT_F64,
                    .shape = SHAPE(2 * tensor->count),
                    .count = 2 * tensor->count,
                    .data = tensor->data};
}

/* A Loop that never turns gives a stack of nothing, with 0 for whichever sizes of its items it cannot tell. */
static bool are_empty_stacks(const Shape *a, const Shape *b) {
    bool are_alike = a->rank == b->rank, is_empty = false;
    for (int i = 0; are_alike && i < a->rank; i++) {
        are_alike = a->dims[i] == b->dims[i] || (is_empty && !(a->dims[i] && b->dims[i]));
        is_empty |= !a->dims[i];
    }
    return are_alike;
}

bool tensors_match_in_type(const Tensor *a, const Tensor *b) {
    if (a->is_absent || b->is_absent) return a->is_absent == b->is_absent;
    if (a->is_sequence || b->is_sequence) return a->is_sequence == b->is_sequence && a->count == b->count;
    return a->dtype == b->dtype && (shape_equal(&a->shape, &b->shape) || are_empty_stacks(&a->shape, &b->shape));
}

static bool same_string(const Tensor *a, int64_t i, const Tensor *b, int64_t j) {
    const String *x = (const String *)a->data + i, *y = (const String *)b->data + j;
    return x->length == y->length && (!x->length || !memcmp(x->data, y->data, x->length));
}

static double mean_magnitude(const Tensor *actual, const Tensor *expected) {
    double a[STRETCH], e[STRETCH], sum = 0, count = 0;
    FOR_EACH_STRETCH (start, length, expected->count) {
        load_reals(actual->dtype, tensor_at(actual, start), 1, length, a);
        load_reals(expected->dtype, tensor_at(expected, start), 1, length, e);
        for (int64_t i = 0; i < length; i++) {
            if (!isfinite(e[i]) || (fabs(e[i]) >= STANDS_FOR_INFINITY && a[i] == e[i])) continue;
            sum += fabs(e[i]) / (double)expected->count;
            count++;
        }
    }
    return count > 0 ? sum * ((double)expected->count / count) : 0;
}

static double element_difference(double actual, double expected, double scale, bool forgives_overflow) {
    if (actual == expected || (isnan(actual) && isnan(expected))) return 0;
    if (!isfinite(expected)) return forgives_overflow ? 0 : INFINITY;
    return isfinite(actual) ? fabs(actual - expected) / (fabs(expected) + scale) : INFINITY;
}

static double number_difference(Tensor actual, Tensor expected, bool forgives_overflow) {
    if (!memcmp(actual.data, expected.data, tensor_bytes(&expected))) return 0;
    /* Kernels take denormals as zero, so nothing is measured against less than a good many of them. */
    const double mean = mean_magnitude(&actual, &expected);
    const double scale = mean > 0 ? fmax(mean, FLT_MIN / FLT_EPSILON) : SIZE_OF_CANCELLED;
    /* Large integers that differ may be one double. */
    double a[STRETCH], e[STRETCH], worst = dtype_is_int(expected.dtype) ? DBL_EPSILON : 0, worst_at_zero = 0;
    bool has_nan = false;
    FOR_EACH_STRETCH (start, length, expected.count) {
        load_reals(actual.dtype, tensor_at(&actual, start), 1, length, a);
        load_reals(expected.dtype, tensor_at(&expected, start), 1, length, e);
        for (int64_t i = 0; i < length; i++) {
            const double difference = element_difference(a[i], e[i], scale, forgives_overflow);
            has_nan |= isnan(e[i]) != 0;
            if (e[i] != 0 && difference > worst) worst = difference;
            if (e[i] == 0 && difference > worst_at_zero) worst_at_zero = difference;
        }
    }
    /* Beside the NaN of infinity over infinity lie the zeros of numbers over infinity. */
    return forgives_overflow && has_nan ? worst : fmax(worst, worst_at_zero);
}

static double number_distance(Tensor actual, Tensor expected, bool forgives_overflow) {
    double a[STRETCH], e[STRETCH], differences = 0, squares = 0;
    FOR_EACH_STRETCH (start, length, expected.count) {
        load_reals(actual.dtype, tensor_at(&actual, start), 1, length, a);
        load_reals(expected.dtype, tensor_at(&expected, start), 1, length, e);
        for (int64_t i = 0; i < length; i++) {
            if (!isfinite(a[i]) || !isfinite(e[i])) {
                differences += element_difference(a[i], e[i], 0, forgives_overflow);
            } else if (a[i] != e[i] || fabs(e[i]) < STANDS_FOR_INFINITY) {
                differences += (a[i] - e[i]) * (a[i] - e[i]);
                squares += e[i] * e[i];
            }
        }
    }
    return differences == 0 ? 0 : isfinite(differences) && squares > 0 ? sqrt(differences / squares) : INFINITY;
}

typedef double (*Metric)(Tensor actual, Tensor expected, bool forgives_overflow);

static double measure(Metric metric, const Tensor *actual, const Tensor *expected, bool forgives_overflow) {
    if (!tensors_match_in_type(actual, expected)) return INFINITY;
    if (expected->is_absent || !expected->count) return 0;
    if (!expected->is_sequence && expected->dtype != DT_STRING)
        return metric(real_view(actual), real_view(expected), forgives_overflow);
    double worst = 0;
    for (int64_t i = 0; i < expected->count; i++) {
        if (expected->is_sequence)
            worst = fmax(worst, measure(metric, (const Tensor *)actual->data + i, (const Tensor *)expected->data + i,
                                        forgives_overflow));
        else if (!same_string(actual, i, expected, i))
            return INFINITY;
    }
    return worst;
}

double tensor_difference(const Tensor *actual, const Tensor *expected, bool forgives_overflow) {
    return measure(number_difference, actual, expected, forgives_overflow);
}

double tensor_distance(const Tensor *actual, const Tensor *expected) {
    return measure(number_distance, actual, expected, true);
}

bool tensors_start_alike(const Tensor *a, const Tensor *b) {
    Tensor starts[] = {*a, *b};
    for (int i = 0; i < COUNT_OF(starts); i++) {
        starts[i].count = min_i64(a->count, b->count);
        starts[i].shape = SHAPE(starts[i].count);
    }
    return tensor_difference(&starts[0], &starts[1], false) == 0;
}

static void spread_numbers(Spread *spread, Tensor tensor) {
    double reals[STRETCH], first = NAN;
    FOR_EACH_STRETCH (start, length, tensor.count) {
        load_reals(tensor.dtype, tensor_at(&tensor, start), 1, length, reals);
        for (int64_t i = 0; i < length; i++) {
            spread->nan_count += isnan(reals[i]) != 0;
            if (!isfinite(reals[i])) continue;
            if (isnan(first)) first = reals[i];
            spread->finite_count++;
            spread->is_uniform &= reals[i] == first;
            spread->is_zero &= reals[i] == 0;
        }
    }
}

static void spread_over(Spread *spread, const Tensor *tensor) {
    if (tensor->is_absent) return;
    if (tensor->is_sequence) {
        for (int64_t i = 0; i < tensor->count; i++)
            spread_over(spread, (const Tensor *)tensor->data + i);
    } else if (tensor->dtype == DT_STRING) {
        spread->finite_count += tensor->count;
        for (int64_t i = 0; i < tensor->count; i++) {
            spread->is_uniform &= same_string(tensor, i, tensor, 0);
            spread->is_zero &= !((const String *)tensor->data)[i].length;
        }
    } else {
        spread_numbers(spread, real_view(tensor));
    }
}

Spread tensor_spread(const Tensor *tensor) {
    Spread spread = {.is_uniform = true, .is_zero = true};
    spread_over(&spread, tensor);
    return spread;
}
