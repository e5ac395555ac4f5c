/* The right-hand matrix of a product, as the GEMM kernel reads it: panels of a few vectors' width, each row by row. */
#pragma once

#include "backend/cpu/steps/step.h"

typedef struct Pairing Pairing;

enum { WIDEST_PANEL = 64 };

/* Each group has a matrix of depth x columns, and panels of its own. */
typedef struct {
    int64_t groups, depth, columns;
    int64_t width, group_panels;
    float *data;
    Pairing *pairing; /* if not NULL, the data is scaled for the paired kernel, unless it is halves */
    Elements type;    /* floats, or halves that hold the weights exactly */
} Packed;

/* Without data. The panels are of equal width, so that none is left too narrow to run at full speed. */
Packed packed_layout(const CpuKernels *kernels, int64_t groups, int64_t depth, int64_t columns);
static inline int64_t packed_panels(const Packed *b) { return b->groups * b->group_panels; }
static inline int64_t panel_size(const Packed *b) { return b->depth * b->width; }
static inline int64_t packed_size(const Packed *b) { return packed_panels(b) * panel_size(b); }
/* Where the data goes on after this many weights. */
static inline float *weights_at(const Packed *b, int64_t offset) { return b->data + stored_size(b->type, offset); }

typedef struct {
    int64_t group, column, columns; /* the column counts across the groups */
} Panel;

static inline Panel panel_at(const Packed *b, int64_t index) {
    const int64_t group = b->groups > 1 ? index / b->group_panels : 0;
    const int64_t column = (index - group * b->group_panels) * b->width;
    return (Panel){group, group * b->columns + column, min_i64(b->width, b->columns - column)};
}

/* A matrix with the columns of all groups. It may be unaligned. */
typedef struct {
    const void *data;
    int64_t depth_stride, column_stride;
    int64_t taps;  /* if above 1, its rows come as channels x taps, and are packed as taps x channels */
    Elements type; /* of halves, one of the strides is 1 */
} Unpacked;

void pack_panel(const CpuKernels *kernels, const Packed *b, int64_t index, const Unpacked *from, float *to);
void pack_panels(const CpuKernels *kernels, Pool *pool, const Packed *b, const Unpacked *from);

/* Halves if the weights are many and lose nothing by it, as those of a model that was trained or stored in 16 bits. */
Elements smallest_exact_type(const CpuKernels *kernels, const Tensor *weights);

/* The ways in which one constant may be packed. */
typedef enum {
    AS_MATRIX,
    AS_TRANSPOSED,
    AS_FILTERS,
    AS_PLANAR_FILTERS,
    AS_DEPTHWISE,
    AS_WINOGRAD,
    PACKING_KINDS
} PackingKind;

/* Gives b its data: a new packing of the constant, or the one that an earlier step made. */
void pack_weights(CompileCtx *c, const Value *constant, PackingKind kind, Packed *b, Unpacked from);
