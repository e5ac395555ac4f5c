#include "ops/image/pixels.h"

#include <math.h>

void store_interpolated(const Tensor *y, double *reals) {
    if (dtype_is_int(y->dtype)) {
        const double low = (double)dtype_int_min(y->dtype);
        const double high = y->dtype == DT_U64 ? 0x1p64 : (double)dtype_int_max(y->dtype);
        for (int64_t i = 0; i < y->count; i++)
            reals[i] = reals[i] < low ? low : reals[i] > high ? high : nearbyint(reals[i]);
    }
    tensor_set_reals(y, reals);
}
