/* Between floats and the integers or halves that they hold. */
#include "backend/cpu/kernels/codes.h"
#include "backend/cpu/kernels/halves.h"

static void widen_halves(Elements type, int64_t count, float *to, const char *from) {
    FOR_VECTORS(count, {
        Halves last = {0};
        if (!is_whole) memcpy(&last, from + 2 * at, (size_t)(count - at) * 2);
        vf32_store_part(to + at, part, load_halves(type, is_whole ? from + 2 * at : (const char *)&last));
    });
}

static void narrow_to_halves(Elements type, int64_t count, char *to, const float *from) {
    FOR_VECTORS(count, {
        const Halves halves = round_to_halves(type, vf32_load_part(from + at, part));
        memcpy(to + 2 * at, &halves, is_whole ? sizeof halves : (size_t)(count - at) * 2);
    });
}

void ISA_NAME(widen)(Elements type, int64_t count, float *to, const void *from) {
    if (are_halves(type)) {
        widen_halves(type, count, to, from);
        return;
    }
    const int shift = type == ELEMENTS_I8 ? 24 : 0; /* extends the sign */
    FOR_VECTORS(count, {
        const vi32 x = type == ELEMENTS_I32
                           ? (vi32)vf32_load_part((const float *)from + at, part)
                           : (vi32)(vu32_load_bytes((const uint8_t *)from + at, part) << shift) >> shift;
        vf32_store_part(to + at, part, __builtin_convertvector(x, vf32));
    });
}

void ISA_NAME(narrow)(Elements type, int64_t count, void *to, const float *from) {
    if (are_halves(type))
        narrow_to_halves(type, count, to, from);
    else if (type == ELEMENTS_I32)
        FOR_VECTORS(count, vf32_store_part((float *)to + at, part,
                                           (vf32) __builtin_convertvector(vf32_load_part(from + at, part), vi32)));
    else
        quantize_row(count, to, from, (Coding){1, 0, type == ELEMENTS_I8}, false);
}
