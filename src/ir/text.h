/* The text form of a graph, for people and tests:
 *
 *     (x: f32[N,3,8,8], c: bool[], gain: f32[] = 2.0)        # inputs, one with a default
 *     y = Conv<pads=[1,1,1,1]>(x, random(f32[4,3,3,3]))
 *     a, b = Split<axis=1>(Clip(y, _, 6.0), [1,3])           # calls nest, and _ omits an input
 *     z = If(c) { () return Neg(a) } { () return a }         # bodies, which capture the names around them
 *     return Mul(z, gain), b as rest
 *
 * Types       f32[N,?,3], f32[...] (unranked), ? (unknown), and `optional` or `sequence` before any of them. Equal
 *             names are one symbol. A body's inputs need no types.
 * Constants   1.5, inf and nan are f32; 7 is i64; true; "text"; a list of one of these is a vector. In general
 *             f16[2,2]{1,2,3,4}, where a single element fills the tensor. random(f32[8]) is seeded and uniform in
 *             [-1,1), and random(i64[8], 0, 10) in [0,10).
 * Attributes  take their kind from the operator. An element type stands for its number, as in Cast<to=f16>.
 * Names       hold letters, digits, _ and dots, or anything between backquotes. com.microsoft.Gelu has a domain.
 *
 * Semicolons between statements are optional. */
#pragma once

#include "ir/graph.h"

typedef enum {
    TEXT_FULL,    /* parses back to the same graph */
    TEXT_LISTING, /* a node a line, with types and origins in comments; large constants show only their type */
    /* The statements alone, on one line, with values that have one use nested in their reader. Of float constants
     * with several elements only the type shows. */
    TEXT_OUTLINE,
} TextStyle;

void graph_print(Text *text, const Graph *graph, TextStyle style);
/* Builds each node as written, folding nothing. Errors give the line and column. */
Status module_parse(Diag *diag, Arena *parent, const OpTable *ops, const char *source, Module **module);
/* Seeded values, uniform in [low, high). Integers are rounded down; a bool is true half of the time. */
void tensor_fill_random(const Tensor *tensor, uint64_t *seed, double low, double high);
