#include "backend/cpu/cpu.h"

#include "backend/cpu/steps/step.h"
#include "base/cpu.h"

#include <stdlib.h>

/* Attention goes before the products, and those before the nodes that they can absorb. */
static const Kernel *const steps[] = {
    &integer_depthwise_step,
    &byte_pool_step,
    &coded_matmul_step,
    &integer_product_step,
    &dynamic_quantize_step,
    &attention_step,
    &depthwise_step,
    &conv_step,
    &matmul_step,
    &recurrent_step,
    &pool_step,
    &softmax_step,
    &norm_step,
    &reduce_step,
    &lp_norm_step,
    &resize_step,
    &grid_sample_step,
    &roi_align_step,
    &shuffle_step,
    &gather_step,
    &gather_elements_step,
    &copy_step,
    &elementwise_step,
};

static bool always(void) { return true; }

static const struct {
    const CpuKernels *kernels;
    const IntegerKernels *integers; /* which name the tier */
    bool (*is_available)(void);
    bool (*narrows)(void); /* whether int16 is faster; NULL for a tier without the paired GEMM */
} tiers[] = {
#if defined(__x86_64__)
    {&cpu_kernels_avx512, &integer_kernels_avx512vnni, cpu_has_vnni, always},
    {&cpu_kernels_avx512, &integer_kernels_avx512, cpu_has_avx512, cpu_has_vnni},
    {&cpu_kernels_avx2, &integer_kernels_avx2vnni, cpu_has_avx2_vnni, always},
    {&cpu_kernels_avx2, &integer_kernels_avx2, cpu_has_avx2, always},
#endif
#if defined(__aarch64__)
    {&cpu_kernels_neon, &integer_kernels_neon, always},
#else
    {&cpu_kernels_portable, &integer_kernels_portable, always},
#endif
};

/* With only 16 registers, the paired tile is so small that its loads take all that it gains. */
static bool wants_pairs(const CpuKernels *kernels) {
    const char *wanted = getenv("PLANISH_PAIRED");
    return wanted && *wanted ? !same_text(wanted, "0") : cpu_adds_apart() && kernels->lanes == MAX_LANES;
}

Status cpu_backend_create(Diag *diag, Arena *arena, bool is_fast, const Backend **backend) {
    const char *wanted = getenv("PLANISH_ISA");
    Text available = text_start(arena);
    for (int i = 0; i < COUNT_OF(tiers); i++) {
        if (!tiers[i].is_available()) continue;
        text_printf(&available, "%s%s", available.length ? ", " : "", tiers[i].integers->name);
        if (wanted && *wanted && !same_text(wanted, tiers[i].integers->name)) continue;
        Machine *machine = NEW(arena, Machine);
        *machine = (Machine){tiers[i].kernels, tiers[i].integers, cpu_l2_bytes() / (int64_t)sizeof(float),
                             tiers[i].narrows && wants_pairs(tiers[i].kernels),
                             is_fast && tiers[i].narrows && tiers[i].narrows()};
        *backend = arena_copy(arena, &(Backend){"cpu", steps, COUNT_OF(steps), machine}, sizeof(Backend));
        return OK;
    }
    return fail_as(ERROR_ARGUMENT, diag, "PLANISH_ISA is '%s', but this processor runs only: %s", wanted,
                   available.data);
}
