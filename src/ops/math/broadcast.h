/* Operands that are broadcast to the shape of another. */
#pragma once

#include "ir/op.h"
#include "ir/walk.h"
#include "ops/math/number.h"

/* Reads a tensor as if it had been expanded to a larger shape, in row-major order and in pieces of any length. */
typedef struct {
    const Tensor *tensor;
    Walk walk;
    Cursor cursor;
    int64_t column;
} Stream;

void stream_init(Stream *stream, const Tensor *tensor, const Shape *whole);
void stream_read(Stream *stream, Domain domain, int64_t count, Number *numbers);

/* A walk over output 0 whose operands are the inputs, of which none is omitted. */
void walk_inputs(const EvalCtx *c, Walk *walk);

/* For type rules. Fails only if the shape is wrong for all values of its symbols; `name` is the operand's. */
Status check_broadcasts_to(Diag *diag, const char *name, const Shape *part, const Shape *whole);
