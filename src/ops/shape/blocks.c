/* DepthToSpace and SpaceToDepth: a Transpose between two Reshapes. */
#include "ops/shape/blocks.h"

#include "ops/math/build.h"
#include "ops/ops.h"
#include "ops/shape/slice.h"
#include "ops/shape/transpose.h"

enum { BATCH, DEPTH, HEIGHT, WIDTH };
typedef enum { DEPTH_LAST, DEPTH_FIRST } BlockOrder; /* where the depth stands among a channel's coordinates */

static Status read_attrs(Diag *diag, Attrs attrs, int64_t *block, int *order) {
    *block = attr_int(attrs, "blocksize", 0);
    if (*block < 1 || *block > INT32_MAX) return fail(diag, "blocksize %" PRId64 " is out of range", *block);
    return attr_choice(diag, attrs, "mode", "DCR CRD", order);
}

static Status blocks_infer(InferCtx *c) {
    int64_t block;
    int order;
    TRY(read_attrs(c->diag, c->attrs, &block, &order));
    Shape *shape = &c->out[0].shape;
    *shape = shape_unknown(4);
    TRY(check_shape(c, 0, "the input", shape));
    *shape = c->in[0]->shape;
    for (int axis = DEPTH; axis <= WIDTH; axis++) {
        const int64_t factor = axis == DEPTH ? block * block : block;
        const bool shrinks = (axis == DEPTH) == (c->op == &op_DepthToSpace);
        if (shrinks && dim_is_const(shape->dims[axis]) && shape->dims[axis] % factor)
            return fail(c->diag, "axis %d of shape %s is not a multiple of %" PRId64, axis,
                        shape_text(&c->in[0]->shape).text, factor);
        shape->dims[axis] = (shrinks ? dim_div : dim_mul)(c->dims, shape->dims[axis], factor);
    }
    return OK;
}

static Status blocks_decompose(Builder *b, const Node *node, Value **out) {
    int64_t size;
    int order;
    TRY(read_attrs(b->diag, node->attrs, &size, &order));
    Value *x = node->in[0], *shape = EMIT(b, Shape, x), *dims[4];
    for (int axis = BATCH; axis <= WIDTH; axis++)
        dims[axis] = build_slice(b, shape, 0, axis, axis + 1);
    Value *n = dims[BATCH], *d = dims[DEPTH], *h = dims[HEIGHT], *w = dims[WIDTH];
    Value *block = build_ints(b, INTS(size)), *area = build_ints(b, INTS(size * size));

    if (node->op == &op_DepthToSpace) {
        d = EMIT(b, Div, d, area);
        x = build_reshape_to(b, x,
                             order == DEPTH_LAST ? VALUES(n, block, block, d, h, w) : VALUES(n, d, block, block, h, w));
        x = build_transpose(b, x, order == DEPTH_LAST ? INTS(0, 3, 4, 1, 5, 2) : INTS(0, 1, 4, 2, 5, 3));
        h = EMIT(b, Mul, h, block);
        w = EMIT(b, Mul, w, block);
    } else {
        h = EMIT(b, Div, h, block);
        w = EMIT(b, Div, w, block);
        x = build_reshape_to(b, x, VALUES(n, d, h, block, w, block));
        x = build_transpose(b, x, order == DEPTH_LAST ? INTS(0, 3, 5, 1, 2, 4) : INTS(0, 1, 3, 5, 2, 4));
        d = EMIT(b, Mul, d, area);
    }
    out[0] = build_reshape_to(b, x, VALUES(n, d, h, w));
    return b->status;
}

Value *build_blocks_channels_last(Builder *b, const Node *node, Value *x) {
    const int64_t size = attr_int(node->attrs, "blocksize", 0);
    const bool is_depth_last = same_text(attr_string(node->attrs, "mode", "DCR"), "DCR");
    Value *n = build_extent(b, x, 0, 1), *h = build_extent(b, x, 1, 2), *w = build_extent(b, x, 2, 3);
    Value *d = build_extent(b, x, 3, 4), *block = build_ints(b, INTS(size)), *area = build_ints(b, INTS(size * size));
    if (node->op == &op_DepthToSpace) {
        d = EMIT(b, Div, d, area);
        x = build_reshape_to(b, x, is_depth_last ? VALUES(n, h, w, block, block, d) : VALUES(n, h, w, d, block, block));
        x = build_transpose(b, x, is_depth_last ? INTS(0, 1, 3, 2, 4, 5) : INTS(0, 1, 4, 2, 5, 3));
        return build_reshape_to(b, x, VALUES(n, EMIT(b, Mul, h, block), EMIT(b, Mul, w, block), d));
    }
    h = EMIT(b, Div, h, block);
    w = EMIT(b, Div, w, block);
    x = build_reshape_to(b, x, VALUES(n, h, block, w, block, d));
    x = build_transpose(b, x, is_depth_last ? INTS(0, 1, 3, 2, 4, 5) : INTS(0, 1, 3, 5, 2, 4));
    return build_reshape_to(b, x, VALUES(n, h, w, EMIT(b, Mul, d, area)));
}

#define BLOCK_OP(Name)                                                                                                 \
    const OpDef op_##Name = {.name = #Name,                                                                            \
                             .signature = "T -> T",                                                                    \
                             .attrs = "blocksize:i! mode:s",                                                           \
                             .infer = blocks_infer,                                                                    \
                             .decompose = blocks_decompose}

BLOCK_OP(DepthToSpace);
BLOCK_OP(SpaceToDepth);
