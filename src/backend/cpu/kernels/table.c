#include "backend/cpu/kernels/tier.h"

#define LIST_KERNEL(name) .name = ISA_NAME(name),

const CpuKernels ISA_NAME(cpu_kernels) = {.lanes = VF32_LANES,
                                          .panel_columns = PANEL_VECTORS * VF32_LANES,
                                          .tile_rows = TILE_ROWS,
                                          TIER_KERNELS(LIST_KERNEL)};
