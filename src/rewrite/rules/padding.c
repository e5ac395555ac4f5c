/* Folds padding before a window, and cropping after a transposed convolution, into the attribute `pads`. */
#include "rewrite/rules/movers.h"

#include "ops/nn/window.h"
#include "ops/shape/pad.h"
#include "ops/shape/slice.h"

#include <math.h>

typedef struct {
    int rank; /* of the spatial axes */
    int64_t items[2 * MAX_SPATIAL];
} Pads;

static bool has_automatic_pads(const Node *node) {
    return strstr(attr_string(node->attrs, "auto_pad", ""), "SAME") || attr_find(node->attrs, "output_shape");
}

static Pads own_pads(const Node *node) {
    const bool is_valid = same_text(attr_string(node->attrs, "auto_pad", ""), "VALID");
    Pads pads = {value_rank(node->in[0]) - 2};
    for (int i = 0; !is_valid && i < 2 * pads.rank; i++)
        pads.items[i] = ints_at(attr_ints(node->attrs, "pads"), i, 0);
    return pads;
}

/* Takes amounts for every axis of the node's data. False unless they are known, spatial and not negative. */
static bool add_pads(const Node *node, const Dim *before, const Dim *after, Pads *pads) {
    const int first = is_channels_last(node->attrs) ? 1 : 2;
    for (int axis = 0; axis < pads->rank + 2; axis++)
        for (int side = 0; side < 2; side++) {
            const Dim amount = side ? after[axis] : before[axis];
            if (!amount) continue;
            if (axis < first || axis >= first + pads->rank || amount < 0 || amount > INT16_MAX) return false;
            pads->items[side * pads->rank + axis - first] += amount;
        }
    return true;
}

static Attrs with_pads(Arena *arena, const Node *node, const Pads *pads) {
    const Attr attr = ints_attr("pads", (Ints){pads->items, 2 * pads->rank});
    return attrs_with(arena, attrs_without(arena, node->attrs, "auto_pad"), attr);
}

static bool pad_fill(const Node *pad, double *fill) {
    const Value *given = node_input(pad, 2);
    *fill = 0;
    return !given || (is_const(given) && !given->type.constant->count) || scalar_value(given, fill);
}

static bool is_never_below(const Value *x, double bound) {
    double low = -INFINITY, high = INFINITY;
    const Node *clip = producer_if(x, &op_Clip);
    if (producer_if(x, &op_Relu)) low = 0;
    if (clip &&
        (!scalar_value(node_input(clip, 1), &low) || (node_input(clip, 2) && !scalar_value(clip->in[2], &high))))
        return false;
    return fmin(low, high) >= bound;
}

/* Whether each window of a pool is sure to hold an element of the input. */
static bool windows_reach_input(const Node *pool, const Pads *pads) {
    const Ints kernel = attr_ints(pool->attrs, "kernel_shape"), dilations = attr_ints(pool->attrs, "dilations");
    for (int i = 0; i < 2 * pads->rank; i++)
        if (pads->items[i] >= kernel.items[i % pads->rank] || ints_at(dilations, i % pads->rank, 1) != 1) return false;
    return true;
}

/* Moves the Pad's amounts to the axes of the mover's result. False if it splits or merges a padded axis. */
static bool move_amounts(DimPool *pool, const Node *mover, Pad *pad) {
    Pad moved = {pad->mode};
    for (int i = 0; i < value_rank(mover->in[0]); i++) {
        if (!pad->before[i] && !pad->after[i]) continue;
        const int axis = moved_axis(pool, mover, i);
        if (axis < 0 || moved.before[axis] || moved.after[axis]) return false;
        moved.before[axis] = pad->before[i];
        moved.after[axis] = pad->after[i];
    }
    *pad = moved;
    return true;
}

/* What the mover makes of x before it is padded by these amounts, or NULL if its operands do not allow that. */
static Value *build_moved_unpadded(Rewriter *rw, const Node *mover, const Pad *pad, Value *x) {
    Value *operand = node_input(mover, 1);
    const Ints target = mover->op == &op_Reshape ? constant_ints(rw, operand) : (Ints){0};
    Shape expected = mover->out[0]->type.shape;
    int64_t sizes[MAX_RANK];
    for (int i = 0; i < expected.rank; i++) {
        expected.dims[i] = dim_sub(rw->dims, expected.dims[i], pad->before[i] + pad->after[i]);
        if (expected.dims[i] == 0) return NULL;
        sizes[i] = ints_at(target, i, 0) > 0 ? expected.dims[i] : ints_at(target, i, 0);
    }
    if (target.items) operand = build_ints(rw->b, (Ints){sizes, expected.rank});
    Value *y = build_like(rw->b, mover, mover->attrs, VALUES(x, operand))[0];
    return shape_equal(&y->type.shape, &expected) ? y : NULL;
}

static Outcome pad_fusion(Rewriter *rw, Node *node) {
    const Node *mover = sole_mover(node->in[0]); /* TensorFlow's 1-D convolutions have one */
    const Node *padding = producer_if(mover ? mover->in[0] : node->in[0], &op_Pad);
    if (!padding || !is_ranked(&padding->in[0]->type) || !is_ranked(&node->out[0]->type)) return NO_MATCH;
    const InferCtx operands = rw_context(rw, padding);
    Pad pad;
    double fill;
    GUARD(rw, pad_resolve(&operands, &pad) == OK && pad.mode == PAD_CONSTANT && pad_fill(padding, &fill),
          "it pads with no known constant");
    GUARD(rw, node->op == &op_MaxPool ? is_never_below(padding->in[0], fill) : fill == 0,
          "the window's own padding acts as another value");
    GUARD(rw, !has_automatic_pads(node), "the window works out its own padding");
    GUARD(rw, !mover || move_amounts(rw->dims, mover, &pad), "a reshape splits or merges a padded axis");
    const Pads own = own_pads(node);
    Pads pads = own;
    GUARD(rw, add_pads(node, pad.before, pad.after, &pads), "it crops, or pads other than spatial axes");
    Attrs attrs = with_pads(rw->scratch, node, &pads);

    if (node->op != &op_Conv) {
        GUARD(rw, !attr_int(node->attrs, "ceil_mode", 0), "under ceil_mode no window starts in the pool's padding");
        GUARD(rw, windows_reach_input(node, &pads), "a window might hold nothing but padding");
        GUARD(rw, node->out_count == 1, "the indices would change");
    }
    if (node->op == &op_AveragePool) {
        const Pads none = {0};
        GUARD(rw, attr_int(attrs, "count_include_pad", 0) || !memcmp(own.items, none.items, sizeof own.items),
              "the pool does not count its own padding");
        attrs = attrs_with(rw->scratch, attrs, int_attr("count_include_pad", 1));
    }
    Value *x = mover ? build_moved_unpadded(rw, mover, &pad, padding->in[0]) : padding->in[0];
    GUARD(rw, x, "a reshape computes its target from the padded size");
    const Values in = VALUES(x, node_input(node, 1), node_input(node, 2));
    return rw_replace(rw, node, build_like(rw->b, node, attrs, in)[0]);
}

static Outcome crop_fusion(Rewriter *rw, Node *node) {
    const Node *conv = producer_if(node->in[0], &op_ConvTranspose);
    if (!conv || !is_ranked(&node->in[0]->type)) return NO_MATCH;
    GUARD(rw, has_one_use(node->in[0]), "the uncropped result is needed elsewhere");
    GUARD(rw, !has_automatic_pads(conv), "the convolution works out its own padding");
    const InferCtx operands = rw_context(rw, node);
    Slice slice;
    if (slice_resolve(&operands, &slice) != OK) return NO_MATCH;
    Dim before[MAX_RANK] = {0}, after[MAX_RANK] = {0};
    for (int i = 0; i < slice.rank; i++) {
        const SliceAxis axis = slice.axes[i];
        GUARD(rw, axis.step == 1 && axis.count != 0, "it skips elements");
        before[i] = axis.start;
        after[i] = dim_sub(rw->dims, node->in[0]->type.shape.dims[i], dim_add(rw->dims, axis.start, axis.count));
    }
    Pads pads = own_pads(conv);
    GUARD(rw, add_pads(conv, before, after, &pads), "it crops other than spatial axes, or by unknown amounts");
    return rw_replace(rw, node, build_like(rw->b, conv, with_pads(rw->scratch, conv, &pads), node_inputs(conv))[0]);
}

const Rule rule_pad_fusion = {.name = "pad-fusion",
                              .summary = "fold Pad into the convolution or pool after it",
                              .roots = {&op_Conv, &op_MaxPool, &op_AveragePool},
                              .rounds = true,
                              .apply = pad_fusion};
const Rule rule_crop_fusion = {.name = "crop-fusion",
                               .summary = "fold Slice into the transposed convolution before it",
                               .roots = {&op_Slice},
                               .apply = crop_fusion};
