/* Sizes to try for a model's dynamic dimensions. */
#pragma once

#include "base/map.h"
#include "ir/graph.h"

typedef struct Symbol Symbol;

typedef struct {
    const int64_t *of; /* a size for each symbol */
    int64_t extent;    /* of the first dimension that is no batch */
    double work;       /* 0 until estimate_work() is asked */
    bool is_refused;   /* the model failed on them, with values that it took at other sizes */
} Sizes;

typedef struct {
    Arena *arena;
    const Module *module;
    VEC(Symbol *) symbols;
    Map by_dim, by_name;
    VEC(Sizes) candidates; /* the likeliest first; one if nothing is dynamic */
    int smallest;          /* going back from this candidate, they grow */
} SizeTable;

SizeTable sizes_start(Arena *arena, const Module *module);
/* Holds the input's dynamic dimensions to the fixed ones of this shape. */
void sizes_fix(SizeTable *table, const Value *input, const Shape *shape);
/* Fills in the candidates. */
void sizes_propose(SizeTable *table);

/* The input's shape at these sizes. One of unknown rank is given `rank` axes. */
Shape sizes_shape(const SizeTable *table, const Sizes *sizes, const Value *input, int rank);
/* The share of the free dimensions that differ, from 0 to 1. */
double sizes_distance(const SizeTable *table, const Sizes *a, const Sizes *b);
/* The size of one of the inputs' symbols; -1 for any other dimension. */
int64_t sizes_of_symbol(const SizeTable *table, const Sizes *sizes, Dim dim);
