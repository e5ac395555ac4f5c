/* What Loop and Scan share: values carried from one iteration to the next, and outputs stacked over all of them. */
#pragma once

#include "ir/op.h"

/* The layout of a body. The node's outputs are the carried values, then the stacked ones. */
typedef struct {
    int in_count;
    int carried_count;
    int carried_in;  /* where the carried values start among the inputs of the node, and of the body */
    int carried_out; /* and among the body's outputs, where the stacked ones follow them */
} BodyLayout;

/* Infers the body with carried types that hold in every iteration, and sets the node's carried outputs.
 * The caller has set the other entries of `in`. Gives the types of the body's outputs. */
Status infer_iterations(InferCtx *c, BodyLayout layout, Type *in, const Type **results);
/* Sets an output to `length` items, stacked along a new axis. */
Status infer_stacked(InferCtx *c, int output, const Type *item, Dim length, int64_t axis);

typedef struct Stack Stack;

typedef struct {
    EvalCtx *c;
    BodyLayout layout;
    int64_t count;        /* of the iterations that have run */
    Tensor *in, *results; /* the body's; the caller sets the inputs that are not carried */
    Arena *arena;         /* for the next iteration's results */
    Arena *previous;      /* holds the last one's results */
    Arena *items;         /* what iterations have added to carried sequences, which outlives both */
    size_t swept_size;    /* of `items`, when it last held only what was still carried */
    Stack *stacks;
} Iterations;

Iterations iterations_start(EvalCtx *c, BodyLayout layout);
Status iterations_step(Iterations *run);
/* Sets the node's outputs. The lists give each stacked output's axis, and whether it is reversed; the default is 0. */
Status iterations_finish(Iterations *run, Ints axes, Ints reversed);
