/* Between floats and the integers that they hold. */
#include "backend/cpu/kernels/codes.h"

void ISA_NAME(widen)(Elements type, int64_t count, float *to, const void *from) {
    const int shift = type == ELEMENTS_I8 ? 24 : 0; /* extends the sign */
    FOR_VECTORS(count, {
        const vi32 x = type == ELEMENTS_I32
                           ? (vi32)vf32_load_part((const float *)from + at, part)
                           : (vi32)(vu32_load_bytes((const uint8_t *)from + at, part) << shift) >> shift;
        vf32_store_part(to + at, part, __builtin_convertvector(x, vf32));
    });
}

void ISA_NAME(narrow)(Elements type, int64_t count, void *to, const float *from) {
    if (type == ELEMENTS_I32)
        FOR_VECTORS(count, vf32_store_part((float *)to + at, part,
                                           (vf32) __builtin_convertvector(vf32_load_part(from + at, part), vi32)));
    else
        quantize_row(count, to, from, (Coding){1, 0, type == ELEMENTS_I8}, false);
}
