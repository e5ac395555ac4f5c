/* Between vectors of floats and the bytes that stand for them. A run is as many bytes as a vector holds. */
#pragma once

#include "backend/cpu/kernels/integer.h"
#include "backend/cpu/kernels/tier.h"

enum { RUN_BYTES = WORD_BYTES * VF32_LANES };

INLINE vu32 splat_bytes(int byte) { return (vu32){0} + (uint8_t)byte * 0x01010101u; }
INLINE vu32 sign_flips(bool is_signed) { return splat_bytes(is_signed ? SIGN_BIT : 0); }
INLINE vf32 as_floats(vu32 x) { return __builtin_convertvector((vi32)x, vf32); }

/* Less their zero. */
INLINE vf32 load_codes(const uint8_t *from, vpart part, Coding coding) {
    const uint32_t flip = coding.is_signed ? SIGN_BIT : 0;
    return as_floats((vu32_load_bytes(from, part) ^ flip) - ((uint32_t)coding.zero + flip));
}

/* A clamp and the range of the codes together, as bounds on a number over its scale. */
typedef struct {
    vf32 low, high;
    vu32 lowest, flips; /* the first is an unsigned code */
    int16_t zero;
} Saturation;

INLINE Saturation saturation_of(Coding coding, float low, float high) {
    const int16_t zero = unsigned_zero(coding);
    const vf32 least = vf32_splat((float)-zero), most = least + UINT8_MAX;
    const vf32 bottom = vf32_clamp(vf32_splat(low / coding.scale), least, most),
               top = vf32_clamp(vf32_splat(high / coding.scale), least, most);
    const vf32 lowest = vf32_min(bottom, top);
    return (Saturation){bottom, top, vu32_pack_codes((vf32[]){lowest, lowest, lowest, lowest}, zero),
                        sign_flips(coding.is_signed), zero};
}

/* NaN becomes the lowest code. */
INLINE void store_codes(uint8_t *to, int64_t count, const vf32 *quotients, const int vectors, const Saturation *s) {
    vf32 x[WORD_BYTES];
    EACH (v, WORD_BYTES)
        x[v] = vf32_min(s->high, quotients[v < vectors ? v : v % 2 % vectors]);
    vu32_store_run(to, count, vu32_max_bytes(vu32_pack_codes(x, s->zero), s->lowest) ^ s->flips);
}

/* Without `divides` the scale is 1. */
INLINE void quantize_row(int64_t count, uint8_t *to, const float *from, Coding coding, const bool divides) {
    const Saturation saturation = saturation_of((Coding){1, coding.zero, coding.is_signed}, -INFINITY, INFINITY);
    for (int64_t at = 0; at < count; at += RUN_BYTES) {
        vf32 x[WORD_BYTES];
        const bool is_whole = at + RUN_BYTES <= count;
        EACH (v, WORD_BYTES) {
            const int64_t first = at + v * VF32_LANES;
            x[v] = is_whole        ? vf32_load(from + first)
                   : first < count ? vf32_load_part(from + first, vf32_part(count - first))
                                   : vf32_zero();
            if (divides) x[v] /= coding.scale;
        }
        store_codes(to + at, count - at, x, WORD_BYTES, &saturation);
    }
}

void ISA_NAME(integer_gemm)(const BytePanel *panel, const Rescaling *rescaling);
void ISA_NAME(multiply_coded)(const CodedPanel *panel, int64_t count, const float *a, float *c);
void ISA_NAME(decode)(const CodedPanel *panel, int64_t first, int64_t end, float *to);
