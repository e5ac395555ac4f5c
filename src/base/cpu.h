/* What this processor offers, and its floating-point mode. */
#pragma once

#include "base/util.h"

/* Each includes the operating system's support for the registers. */
bool cpu_has_avx2(void);   /* with FMA */
bool cpu_has_avx512(void); /* F, BW, DQ and VL */
bool cpu_has_vnni(void);   /* of AVX-512 */
bool cpu_has_avx2_vnni(void);
/* Whether vector additions run in pipes of their own, beside the multiply-adds. */
bool cpu_adds_apart(void);
/* The bytes of one core's second-level cache. */
int64_t cpu_l2_bytes(void);

typedef uint64_t FloatMode;

#if defined(__x86_64__)
static inline FloatMode float_mode_get(void) { return __builtin_ia32_stmxcsr(); }
static inline void float_mode_set(FloatMode mode) { __builtin_ia32_ldmxcsr((unsigned)mode); }
/* The same mode, with denormal operands and results taken as zero. */
static inline FloatMode float_mode_flushing(FloatMode mode) { return mode | BIT(15) | BIT(6); }
static inline void cpu_relax(void) { __builtin_ia32_pause(); }
#elif defined(__aarch64__)
static inline FloatMode float_mode_get(void) {
    FloatMode mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
static inline void float_mode_set(FloatMode mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
static inline FloatMode float_mode_flushing(FloatMode mode) { return mode | BIT(24); }
/* `yield` takes no time on a core that runs one thread. */
static inline void cpu_relax(void) { __asm__ volatile("isb"); }
#else
static inline FloatMode float_mode_get(void) { return 0; }
static inline void float_mode_set(FloatMode mode) { (void)mode; }
static inline FloatMode float_mode_flushing(FloatMode mode) { return mode; }
static inline void cpu_relax(void) {}
#endif
