/* Only what every ARMv8-A processor has. The minimum and the maximum are not its own, which treat NaN otherwise. */
#pragma once

#include "backend/cpu/simd/four_lanes.h"

#include <arm_neon.h>

#define ISA_NAME(name) name##_neon
enum { VF32_REGISTERS = 32 };

INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return vfmaq_f32(c, a, b); }
INLINE void vf32_add_product(vf32 *sum, vf32 a, vf32 b) { *sum = vf32_fma(a, b, *sum); }
INLINE vi32 vi32_nearest(vf32 x) { return vcvtnq_s32_f32(x); }
INLINE vf32 vf32_sqrt(vf32 x) { return vsqrtq_f32(x); }
INLINE vf32 vf32_round(vf32 x) { return vrndnq_f32(x); }
INLINE vf32 vf32_split(vf32 x, vf32 *n) {
    x = vminq_f32(vmaxq_f32(x, vf32_splat(-250)), vf32_splat(250));
    return x - (*n = vrndmq_f32(x));
}

INLINE vf32 vf32_pick(vf32 a, vf32 b, vi32 lanes) {
    const vu32 bytes = (vu32)lanes * 0x04040404 + 0x03020100;
    return (vf32)vqtbl2q_u8((uint8x16x2_t){{(uint8x16_t)a, (uint8x16_t)b}}, (uint8x16_t)bytes);
}

INLINE void vf32_transpose(vf32 *rows) {
    const float32x4x2_t upper = vtrnq_f32(rows[0], rows[1]), lower = vtrnq_f32(rows[2], rows[3]);
    UNROLL for (int i = 0; i < 2; i++) {
        rows[i] = (vf32)vzip1q_u64((uint64x2_t)upper.val[i], (uint64x2_t)lower.val[i]);
        rows[i + 2] = (vf32)vzip2q_u64((uint64x2_t)upper.val[i], (uint64x2_t)lower.val[i]);
    }
}

INLINE vu32 vu32_load_bytes(const uint8_t *p, vpart part) {
    return vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(load_few_bytes(p, part, VF32_LANES)))));
}
#define HAS_HALF_LOADS 1
INLINE vu32 vu32_load_halves(const void *p) { return vmovl_u16((uint16x4_t)vld1_u8(p)); }
INLINE vf32 vf32_load_f16(const void *p) { return vcvt_f32_f16((float16x4_t)vld1_u8(p)); }
INLINE vu32 vu32_dot_halves(vu32 a, vu32 b) {
    const int16x8_t x = (int16x8_t)a, y = (int16x8_t)b;
    return (vu32)vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
}
INLINE void vi16_add_products(vf32 *sum, vf32 a, vf32 b) {
    *sum = (vf32)((vu32)*sum + vu32_dot_halves((vu32)a, (vu32)b));
}

/* No one instruction does this. But each product fits in 16 bits, and neighbours widen as they are added to the sum. */
#define HAS_BYTE_DOTS 0
INLINE void vu32_add_byte_dots(vu32 *sum, vu32 a, vu32 b) {
    const int16x8_t even = (int16x8_t)(a & 0x00ff00ff) * ((int16x8_t)((uint16x8_t)b << 8) >> 8),
                    odd = (int16x8_t)((uint16x8_t)a >> 8) * ((int16x8_t)b >> 8);
    *sum = (vu32)vpadalq_s16(vpadalq_s16((int32x4_t)*sum, even), odd);
}

INLINE vu32 vu32_max_bytes(vu32 a, vu32 b) { return (vu32)vmaxq_u8((uint8x16_t)a, (uint8x16_t)b); }

INLINE vu32 vu32_pack_codes(const vf32 *x, int16_t zero) {
    vi32 whole[4];
    /* The conversion would make 0 of NaN, which must become the lowest code. */
    UNROLL for (int i = 0; i < 4; i++) whole[i] = vi32_nearest(vf32_max(x[i], vf32_splat(INT16_MIN)));
    int16x8_t halves[2];
    UNROLL for (int i = 0; i < 2; i++) halves[i] =
        vqaddq_s16(vqmovn_high_s32(vqmovn_s32(whole[2 * i]), whole[2 * i + 1]), vdupq_n_s16(zero));
    return (vu32)vqmovun_high_s16(vqmovun_s16(halves[0]), halves[1]);
}

/* One lookup reaches a quarter of the table, and leaves alone the bytes whose index is past it. */
#define HAS_BYTE_TABLES 1
INLINE vu32 vu32_look_up(vu32 run, const uint8_t *table) {
    uint8x16_t found = vqtbl4q_u8(vld1q_u8_x4(table), (uint8x16_t)run);
    UNROLL for (int first = 64; first < 256; first += 64) found =
        vqtbx4q_u8(found, vld1q_u8_x4(table + first), (uint8x16_t)run - (uint8_t)first);
    return (vu32)found;
}
