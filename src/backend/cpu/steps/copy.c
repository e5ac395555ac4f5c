/* The operators that only move boxes of elements. */
#include "backend/cpu/steps/strided.h"
#include "ops/shape/pad.h"
#include "ops/shape/slice.h"
#include "ops/shape/transpose.h"

typedef struct {
    Copy copy;
    const Tensor *to, *from;
    int64_t to_offset, from_offset; /* in bytes */
} Piece;

/* The padding that is copied from the output itself, once the rest is there. */
typedef struct {
    Pad pad;
    Slab kept;
} Border;

/* A task takes the same share of every piece, and so keeps to the part of an image that its core has. */
typedef struct {
    const CpuKernels *kernels;
    Piece *pieces;
    int count;
    Ranges shares;
    const Border *border; /* may be NULL */
} CopyPlan;

typedef struct {
    const Tensor *tensor;
    Strides strides;
    int64_t offset;
} Side;

static Side dense_side(const Tensor *tensor) { return (Side){tensor, dense_strides(&tensor->shape), 0}; }

static void add_piece(CopyPlan *p, const Shape *box, const Side *to, const Side *from) {
    const int64_t size = (int64_t)tensor_element_size(to->tensor);
    Piece *piece = &p->pieces[p->count];
    copy_prepare(&piece->copy, p->kernels, (size_t)size, box, &to->strides, &from->strides);
    piece->to = to->tensor;
    piece->from = from->tensor;
    piece->to_offset = to->offset * size;
    piece->from_offset = from->offset * size;
    p->count += piece->copy.tiles.count > 0;
}

static Status read_side(const PlanCtx *c, const Node *node, const Tensor *y, Side *from) {
    const Shape *x = &from->tensor->shape;
    if (node->op == &op_Transpose) {
        int64_t perm[MAX_RANK];
        TRY(transpose_perm(c->diag, node->attrs, x->rank, perm));
        from->strides = permuted_strides(x, perm);
    } else if (node->op == &op_Slice) {
        const InferCtx context = plan_context(c, node);
        Slice slice;
        TRY(slice_resolve(&context, &slice));
        from->strides = slice_strides(&slice, x, &from->offset);
    } else {
        from->strides = broadcast_strides(x, y->shape.rank);
    }
    return OK;
}

/* Concat and Split: the parts lie side by side along an axis of the whole. */
static void add_parts(const PlanCtx *c, CopyPlan *p, const Node *node) {
    const bool joins = node->op == &op_Concat;
    Side whole = dense_side(plan_tensor(c, joins ? node->out[0] : node->in[0]));
    const int axis = axis_among(node, whole.tensor->shape.rank, 0);
    for (int i = 0; i < (joins ? node->in_count : node->out_count); i++) {
        const Side part = dense_side(plan_tensor(c, joins ? node->in[i] : node->out[i]));
        if (part.tensor->count) add_piece(p, &part.tensor->shape, joins ? &whole : &part, joins ? &part : &whole);
        if (part.tensor->shape.rank > axis) whole.offset += part.tensor->shape.dims[axis] * whole.strides.of[axis];
    }
}

static Status add_padded(const PlanCtx *c, CopyPlan *p, const Node *node) {
    const InferCtx context = plan_context(c, node);
    Pad pad;
    TRY(pad_resolve(&context, &pad));
    Side from = dense_side(plan_tensor(c, node->in[0])), to = dense_side(plan_tensor(c, node->out[0]));
    Shape box = from.tensor->shape;
    for (int i = 0; i < box.rank; i++) {
        const int64_t size = to.tensor->shape.dims[i], cropped = clamp_i64(pad.before[i], -box.dims[i], 0);
        pad.before[i] = clamp_i64(pad.before[i], 0, size);
        box.dims[i] = min_i64(box.dims[i] + cropped, size - pad.before[i]);
        from.offset -= cropped * from.strides.of[i];
    }
    Side fill = {plan_tensor(c, node_input(node, 2))};
    if (!fill.tensor || !fill.tensor->count)
        fill.tensor = arena_copy(c->arena, &(Tensor){.data = (void *)zero_element(to.tensor->dtype)}, sizeof(Tensor));
    Slab slabs[MAX_SLABS];
    int count = padding_slabs(&to.tensor->shape, &box, pad.before, slabs);
    if (pad.mode != PAD_CONSTANT) p->border = arena_copy(c->arena, &(Border){pad, slabs[0]}, sizeof(Border)), count = 1;
    p->pieces = arena_data(c->arena, (size_t)count * sizeof(Piece));
    for (int i = 0; i < count; i++) {
        to.offset = slabs[i].offset;
        add_piece(p, &slabs[i].shape, &to, i ? &fill : &from);
    }
    return OK;
}

static bool copy_seeds(const Node *node) {
    const OpDef *op = node->op;
    return op == &op_Transpose || op == &op_Slice || op == &op_Expand || op == &op_Concat || op == &op_Split ||
           op == &op_Pad;
}

static Status plan_copy(PlanCtx *c, const Region *region, const void *compiled, const void **plan) {
    (void)compiled;
    const Node *node = region->seed;
    const int parts = node->op == &op_Concat ? node->in_count : node->out_count;
    CopyPlan *p = NEW(c->arena, CopyPlan);
    *plan = p;
    *p = (CopyPlan){kernels_of(c->backend_state), arena_data(c->arena, (size_t)parts * sizeof(Piece))};
    if (node->op == &op_Concat || node->op == &op_Split) {
        add_parts(c, p, node);
    } else if (node->op == &op_Pad) {
        TRY(add_padded(c, p, node));
    } else {
        const Side to = dense_side(plan_tensor(c, node->out[0]));
        Side from = {plan_tensor(c, node->in[0])};
        TRY(read_side(c, node, to.tensor, &from));
        add_piece(p, &to.tensor->shape, &to, &from);
    }
    const size_t bytes = tensor_bytes(plan_tensor(c, node->op == &op_Split ? node->in[0] : node->out[0]));
    p->shares = ranges_for(c->threads, MAX_THREADS, (double)bytes / 16);
    return OK;
}

static void copy_shares(const void *job, int64_t first, int64_t end, void *scratch) {
    (void)scratch;
    const CopyPlan *p = job;
    for (const Piece *piece = p->pieces; piece < p->pieces + p->count; piece++) {
        const int64_t tiles = piece->copy.tiles.count;
        copy_tiles(&piece->copy, tiles * first / MAX_THREADS, tiles * end / MAX_THREADS,
                   (char *)piece->to->data + piece->to_offset, (const char *)piece->from->data + piece->from_offset);
    }
}

static Status run_copy(const RunCtx *c, const void *plan) {
    const CopyPlan *p = plan;
    run_ranges(c, p->shares, copy_shares, p);
    if (p->border) fill_border(&p->border->pad, p->pieces->to, &p->border->kept.shape, p->border->kept.offset, NULL);
    return OK;
}

const Kernel copy_step = {.name = "copy", .seeds = copy_seeds, .plan = plan_copy, .run = run_copy};
