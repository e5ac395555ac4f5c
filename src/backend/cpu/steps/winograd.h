/* Convolution by Winograd's method. Along one or two axes a filter is cut into pieces of three taps, which take fewer
 * multiplications once they and the pixels are transformed into points. Along any other axis each tap is a piece. The
 * pieces stand side by side, as more channels, so that each point is one product. */
#pragma once

#include "backend/cpu/steps/conv.h"

enum { PIECE_TAPS = 3 };

struct Winograd {
    int size;            /* the pixels that a tile gives along a transformed axis */
    bool is_line;        /* only the last axis is transformed, and not the last two */
    int axes[TILE_AXES]; /* which of the convolution's each is; negative for those that it lacks */
    int64_t pieces[TILE_AXES];
    Packed point;         /* one point's weights. In the data, each panel is there for all points in turn. */
    const Packed *paired; /* if not NULL, the weights of each point, in place of that data */
};

static inline bool is_transformed(const Winograd *w, int axis) { return axis >= TILE_AXES - 2 + w->is_line; }
static inline int point_count(const Winograd *w) { return (w->size + 2) * (w->is_line ? 1 : w->size + 2); }
static inline int64_t piece_count(const Winograd *w) { return w->pieces[0] * w->pieces[1] * w->pieces[2]; }
/* Tiles of a dilated convolution interleave. */
static inline int64_t tile_count(const Winograd *w, int axis, int64_t pixels, int64_t dilation) {
    return is_transformed(w, axis) ? ceil_div(pixels, w->size * dilation) * dilation : pixels;
}

/* Packs the weights for the form that is fastest. NULL if the direct form is faster. */
const Winograd *pack_winograd(CompileCtx *c, const Node *node, const Conv *conv);
const ConvPlan *plan_winograd_conv(PlanCtx *c, const ConvPlan *common);
