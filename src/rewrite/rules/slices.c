/* Slice and Gather with constant bounds. */
#include "ops/shape/slice.h"
#include "rewrite/rules/match.h"

enum { MAX_SIBLINGS = 64 };

/* The operands of a Slice, an entry for each axis that it names. */
typedef struct {
    int count;
    int64_t starts[MAX_RANK], ends[MAX_RANK], axes[MAX_RANK], steps[MAX_RANK];
} Bounds;

static void add_bound(Bounds *bounds, int64_t axis, int64_t start, int64_t end, int64_t step) {
    const int i = bounds->count++;
    bounds->axes[i] = axis, bounds->starts[i] = start, bounds->ends[i] = end, bounds->steps[i] = step;
}

static int find_axis(const Bounds *bounds, int64_t axis) {
    for (int i = 0; i < bounds->count; i++)
        if (bounds->axes[i] == axis) return i;
    return -1;
}

static bool constant_bounds(const Rewriter *rw, const Node *node, Bounds *bounds) {
    const int rank = value_rank(node->in[0]);
    for (int i = 1; i < node->in_count; i++)
        if (node->in[i] && !is_const(node->in[i])) return false;
    if (rank == UNRANKED || !node->in[0]->type.dtype) return false;
    const Ints starts = constant_ints(rw, node->in[1]), ends = constant_ints(rw, node->in[2]);
    const Ints axes = constant_ints(rw, node_input(node, 3)), steps = constant_ints(rw, node_input(node, 4));
    *bounds = (Bounds){0};
    for (int i = 0; i < starts.count; i++)
        add_bound(bounds, (ints_at(axes, i, i) + rank) % rank, starts.items[i], ends.items[i], ints_at(steps, i, 1));
    return true;
}

static Value *build_bounded(Builder *b, Value *x, const Bounds *bounds) {
    bool has_steps = false;
    for (int i = 0; i < bounds->count; i++)
        has_steps |= bounds->steps[i] != 1;
    return EMIT(b, Slice, x, build_ints(b, (Ints){bounds->starts, bounds->count}),
                build_ints(b, (Ints){bounds->ends, bounds->count}), build_ints(b, (Ints){bounds->axes, bounds->count}),
                has_steps ? build_ints(b, (Ints){bounds->steps, bounds->count}) : NULL);
}

static bool resolve(const Rewriter *rw, const Node *node, Slice *slice) {
    const InferCtx c = rw_context(rw, node);
    return is_ranked(c.in[0]) && slice_resolve(&c, slice) == OK;
}

static bool is_static(SliceAxis axis) { return dim_is_const(axis.start) && dim_is_const(axis.count) && axis.count > 0; }

static Outcome merge_slices(Rewriter *rw, Node *node) {
    const Node *first = producer_if(node->in[0], &op_Slice);
    Bounds merged, later;
    Slice inner, outer;
    if (!first || first->failure || !constant_bounds(rw, first, &merged) || !constant_bounds(rw, node, &later) ||
        !resolve(rw, first, &inner) || !resolve(rw, node, &outer))
        return NO_MATCH;
    for (int i = 0; i < later.count; i++) {
        const int64_t axis = later.axes[i];
        const int at = find_axis(&merged, axis);
        if (at < 0) {
            add_bound(&merged, axis, later.starts[i], later.ends[i], later.steps[i]);
            continue;
        }
        const SliceAxis a = inner.axes[axis], b = outer.axes[axis];
        if (b.step == 1 && dim_equal(a.count, b.count)) continue;
        GUARD(rw, is_static(a) && is_static(b), "both cut an axis whose size is dynamic or ends up 0");
        merged.starts[at] = a.start + b.start * a.step;
        merged.steps[at] = a.step * b.step;
        const int64_t end = merged.starts[at] + (b.count - 1) * merged.steps[at] + (merged.steps[at] > 0 ? 1 : -1);
        merged.ends[at] = end < 0 ? INT64_MIN : end;
    }
    return rw_replace(rw, node, build_bounded(rw->b, first->in[0], &merged));
}

const Rule rule_slice_pair = {
    .name = "slice-pair", .summary = "merge two Slices into one", .roots = {&op_Slice}, .apply = merge_slices};

/* The one axis from which a Slice takes a run of known place and length, leaving the others whole; or -1. */
static int cut_axis(const Rewriter *rw, const Node *node, SliceAxis *run) {
    Slice slice;
    if (node->op != &op_Slice || node->failure || !resolve(rw, node, &slice)) return -1;
    int found = -1;
    for (int i = 0; i < slice.rank; i++) {
        if (slice.axes[i].step != 1) return -1;
        if (dim_equal(slice.axes[i].count, node->in[0]->type.shape.dims[i])) continue;
        if (found >= 0 || !is_static(slice.axes[i])) return -1;
        *run = slice.axes[found = i];
    }
    return found;
}

static Outcome pick_operand(Rewriter *rw, Node *node) {
    const Node *concat = producer_if(node->in[0], &op_Concat);
    SliceAxis run;
    const int axis = concat && concat->in_count <= MAX_SIBLINGS ? cut_axis(rw, node, &run) : -1;
    if (axis < 0 || axis != node_axis(concat, 0)) return NO_MATCH;
    Dim start = 0;
    Value *picked = NULL;
    for (int i = 0; i < concat->in_count && is_ranked(&concat->in[i]->type); i++) {
        const Dim size = concat->in[i]->type.shape.dims[axis];
        if (start == run.start && size == run.count) picked = concat->in[i];
        start = dim_add(NULL, start, size);
    }
    GUARD(rw, picked, "the Slice is not one of the operands");
    return rw_replace(rw, node, picked);
}

const Rule rule_slice_of_concat = {.name = "slice-of-concat",
                                   .summary = "replace a Slice of a Concat with the operand that it takes",
                                   .roots = {&op_Slice},
                                   .apply = pick_operand};

typedef struct {
    Node *node;
    SliceAxis run;
} Piece;

/* Puts first the pieces that cover [0, size) one after another, and gives their number, or 0. */
static int tile_axis(Piece *pieces, int count, Dim size) {
    int used = 0;
    Dim covered = 0;
    for (int i = 0; i < count; i++) {
        if (pieces[i].run.start != covered) continue;
        const Piece next = pieces[i];
        pieces[i] = pieces[used];
        pieces[i = used++] = next;
        covered += next.run.count;
    }
    return covered == size ? used : 0;
}

static Outcome split_once(Rewriter *rw, Node *node) {
    Value *x = node->in[0];
    Piece pieces[MAX_SIBLINGS];
    const int axis = rw->target->runs || has_one_use(x) || is_const(x) ? -1 : cut_axis(rw, node, &pieces[0].run);
    if (axis < 0 || pieces[0].run.start != 0) return NO_MATCH;
    pieces[0].node = node;
    int count = 1, seen = 0;
    for (const Use *use = x->uses; use && ++seen < MAX_SIBLINGS; use = use->next)
        if (use->user != node && use->index == 0 && cut_axis(rw, use->user, &pieces[count].run) == axis)
            pieces[count++].node = use->user;
    count = tile_axis(pieces, count, x->type.shape.dims[axis]);
    GUARD(rw, count, "the Slices leave gaps or overlap");

    int64_t sizes[MAX_SIBLINGS];
    for (int i = 0; i < count; i++)
        sizes[i] = pieces[i].run.count;
    rw_build_after(rw, x);
    Value **parts = build_outputs(rw->b, &op_Split, ATTRS(int_attr("axis", axis)),
                                  VALUES(x, build_ints(rw->b, (Ints){sizes, count})), count);
    for (int i = 0; i < count; i++)
        rw_replace(rw, pieces[i].node, parts[i]);
    return REWRITTEN;
}

const Rule rule_sibling_slices = {.name = "sibling-slices",
                                  .summary = "when writing, turn Slices that divide an axis among them into a Split",
                                  .roots = {&op_Slice},
                                  .is_late = true,
                                  .apply = split_once};

/* Reshape(Gather(x, indices))  =>  Gather(x, Reshape(indices)) */
static Outcome reshape_indices(Rewriter *rw, Node *node) {
    const Node *gather = producer_if(node->in[0], &op_Gather);
    const int axis = node_axis(gather, 0);
    if (axis < 0 || !is_const(gather->in[1]) || gather->in[1]->type.constant->count > MAX_CONTENTS) return NO_MATCH;
    const Shape *from = &gather->in[0]->type.shape, *to = &node->out[0]->type.shape;
    Tensor indices = *gather->in[1]->type.constant;
    indices.shape.rank = to->rank - from->rank + 1;
    bool fits = to->rank != UNRANKED && indices.shape.rank >= 0;
    for (int i = 0; fits && i < from->rank; i++)
        fits = i == axis || dim_equal(from->dims[i], to->dims[i < axis ? i : i + indices.shape.rank - 1]);
    for (int i = 0; fits && i < indices.shape.rank; i++)
        indices.shape.dims[i] = to->dims[axis + i];
    GUARD(rw, fits && shape_product(NULL, &indices.shape, 0, indices.shape.rank) == indices.count,
          "other axes change too");
    GUARD(rw, has_one_use(node->in[0]), "others read the Gather");
    return rw_replace(rw, node, build_with_input(rw->b, gather, 1, graph_constant(node->graph, &indices)));
}

const Rule rule_gather_reshape = {.name = "gather-reshape",
                                  .summary = "reshape a Gather's constant indices instead of its result",
                                  .roots = {&op_Reshape, &op_Flatten, &op_Squeeze, &op_Unsqueeze},
                                  .apply = reshape_indices};

static Outcome forward_updates(Rewriter *rw, Node *node) {
    const Shape *places = &node->in[1]->type.shape;
    if (!is_const(node->in[1]) || places->rank != 2 || places->dims[1] != 1 || !has_type_of(node->in[2], node->in[0]))
        return NO_MATCH;
    GUARD(rw, is_ascending(constant_ints(rw, node->in[1])), "the updates come in another order");
    GUARD(rw, same_text(attr_string(node->attrs, "reduction", "none"), "none"), "the old values count too");
    return rw_replace(rw, node, node->in[2]);
}

const Rule rule_total_scatter = {.name = "total-scatter",
                                 .summary = "replace a ScatterND that overwrites everything with its updates",
                                 .roots = {&op_ScatterND},
                                 .apply = forward_updates};
