/* Between floats and the integers that they hold. */
#include "backend/cpu/kernels/tier.h"

/* A whole vector at a time through buffers of constant size, which compilers turn into vector conversions. */
#define CONVERT(To, From)                                                                                              \
    do {                                                                                                               \
        int64_t at = 0;                                                                                                \
        for (; at + VF32_LANES <= count; at += VF32_LANES) {                                                           \
            From in[VF32_LANES];                                                                                       \
            To out[VF32_LANES];                                                                                        \
            memcpy(in, (const From *)from + at, sizeof in);                                                            \
            for (int i = 0; i < VF32_LANES; i++)                                                                       \
                out[i] = (To)(int32_t)in[i];                                                                           \
            memcpy((To *)to + at, out, sizeof out);                                                                    \
        }                                                                                                              \
        for (; at < count; at++)                                                                                       \
            ((To *)to)[at] = (To)(int32_t)((const From *)from)[at];                                                    \
    } while (0)

void ISA_NAME(widen)(Elements type, int64_t count, float *to, const void *from) {
    if (type == ELEMENTS_U8) CONVERT(float, uint8_t);
    if (type == ELEMENTS_I8) CONVERT(float, int8_t);
    if (type == ELEMENTS_I32) CONVERT(float, int32_t);
}

void ISA_NAME(narrow)(Elements type, int64_t count, void *to, const float *from) {
    if (type == ELEMENTS_I32)
        CONVERT(int32_t, float);
    else
        CONVERT(uint8_t, float);
}
