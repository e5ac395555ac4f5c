/* Arithmetic that the resampling operators share. */
#pragma once

#include <math.h>
#include <stdbool.h>

/* Frameworks compute coordinates in float, and which pixel is nearest can hang on that rounding. */
static inline double round_to_single(bool is_single, double x) { return is_single ? (float)x : x; }

static inline double linear_weight(double distance) { return fabs(distance) < 1 ? 1 - fabs(distance) : 0; }

/* Keys' cubic convolution kernel. */
static inline double cubic_weight(double distance, double a) {
    const double x = fabs(distance);
    if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
    return x < 2 ? ((x - 5) * x + 8) * x * a - 4 * a : 0;
}
