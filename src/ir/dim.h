/* Dimensions: integers, or interned integer expressions over symbols.
 *
 * A Dim is an int64_t. Nearly every value stands for itself; a narrow band just above INT64_MIN holds handles to
 * expressions. So a concrete shape is a plain array, and operators that only move integers move expressions too.
 * Equal expressions have equal handles. Never use C arithmetic on a Dim before dim_is_const() has vouched for it. */
#pragma once

#include "base/text.h"

typedef int64_t Dim;
typedef struct DimPool DimPool;

/* Nothing is known, not even that it equals another unknown. Also the result of overflow. */
#define DIM_UNKNOWN (INT64_MIN + (INT64_C(1) << 40))

static inline bool dim_is_const(Dim d) { return (uint64_t)d - (uint64_t)DIM_UNKNOWN > UINT32_MAX; }
/* True only if they are equal for all values of the symbols. */
static inline bool dim_equal(Dim a, Dim b) { return a == b && a != DIM_UNKNOWN; }
/* True only if they can never be equal. */
static inline bool dim_conflict(Dim a, Dim b) { return a != b && dim_is_const(a) && dim_is_const(b); }

DimPool *dim_pool_create(Arena *arena);
/* A new symbol, at least 0, distinct from every other whatever its name, which may be NULL. */
Dim dim_symbol(DimPool *pool, const char *name);

/* The pool may be NULL, as it is at run time: anything but a constant then gives DIM_UNKNOWN. */
Dim dim_add(DimPool *pool, Dim a, Dim b);
Dim dim_sub(DimPool *pool, Dim a, Dim b);
Dim dim_mul(DimPool *pool, Dim a, Dim b);
/* Division rounds down. A symbolic divisor must divide exactly, and a constant one be positive, or it is unknown. */
Dim dim_div(DimPool *pool, Dim a, Dim b);
Dim dim_ceil_div(DimPool *pool, Dim a, int64_t b);
Dim dim_min(DimPool *pool, Dim a, Dim b);
Dim dim_max(DimPool *pool, Dim a, Dim b);
/* The size that two compatible sizes broadcast to. */
Dim dim_broadcast(DimPool *pool, Dim a, Dim b);
/* True only if a >= b for all values of the symbols. */
bool dim_at_least(DimPool *pool, Dim a, Dim b);

/* The outermost operation of an expression, for those who rebuild or evaluate one. */
typedef enum { DIM_CONST, DIM_SYMBOL, DIM_ADD, DIM_MUL, DIM_DIV, DIM_MIN, DIM_MAX, DIM_BROADCAST } DimKind;
typedef struct {
    DimKind kind;
    Dim left, right;  /* the operands of an operation */
    const char *name; /* of a symbol; NULL if it has none, or for DIM_UNKNOWN */
} DimParts;
DimParts dim_parts(DimPool *pool, Dim d);

/* As in "2*N+1". A nameless symbol prints as "?". */
void dim_print(Text *text, DimPool *pool, Dim d);
