/* The weights of ConvInteger or MatMulInteger, as the integer GEMM kernel reads them. */
#pragma once

#include "backend/cpu/steps/packed.h"

/* The depth is made of runs that are adjacent in the input, each filled up to whole words with zeros. Unsigned weights
 * are held 128 lower, and so are their zero points. */
typedef struct {
    Packed layout; /* with a word in the place of each float */
    int64_t depth, run, group_channels;
    const int32_t *totals; /* for each column, of its weights less their zero point */
    /* Both NULL if all the zero points are 0. The second is a panel of one vector that adds up a row. */
    const int32_t *zeros;
    const int8_t *ones;
    const int32_t *orders; /* a BytePanel's order for each panel, or NULL */
} IntegerWeights;

static inline const int32_t *word_order(const IntegerWeights *w, int64_t panel) {
    return w->orders ? w->orders + panel * (w->layout.depth + 1) : NULL;
}

IntegerWeights pack_integer_weights(CompileCtx *c, const Node *product);
