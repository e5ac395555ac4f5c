#include "ops/norm/moments.h"

#include "ops/ops.h"
#include "ops/reduce/reduce.h"

Moments standardize(Number *row, int64_t length, bool centers, double epsilon) {
    double sum = 0, squares = 0;
    for (int64_t i = 0; centers && i < length; i++)
        sum += row[i].real;
    const double mean = sum / (double)length;
    for (int64_t i = 0; i < length; i++) {
        row[i].real -= mean;
        squares += row[i].real * row[i].real;
    }
    const double inverse_deviation = 1 / sqrt(squares / (double)length + epsilon);
    for (int64_t i = 0; i < length; i++)
        row[i].real *= inverse_deviation;
    return (Moments){mean, inverse_deviation};
}

MomentValues build_moments(Builder *b, Value *x, Ints axes) {
    Value *mean = build_reduce(b, &op_ReduceMean, x, axes, true), *centered = EMIT(b, Sub, x, mean);
    return (MomentValues){mean, centered,
                          build_reduce(b, &op_ReduceMean, EMIT(b, Mul, centered, centered), axes, true)};
}

Value *build_deviation(Builder *b, Value *variance, Attrs attrs) {
    return EMIT(b, Sqrt, EMIT(b, Add, variance, build_scalar(b, variance->type.dtype, norm_epsilon(attrs))));
}
