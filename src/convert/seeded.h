/* Seeded values that a model is likely to accept. */
#pragma once

#include "ir/graph.h"

enum { MAX_SPECIALS = 4 };

/* What an input's name and readers tell of its values. */
typedef struct {
    bool is_mask, is_length;
    int64_t table_size;            /* it indexes a table of this size; 0 if not */
    double specials[MAX_SPECIALS]; /* it is tested for equality with these, as a sample rate or a padding token is */
    int special_count;
} Hints;

Hints find_hints(Arena *scratch, const Value *input);

typedef enum { REALS_SIGNED, REALS_POSITIVE, REALS_TINY, REALS_PIXELS } RealStyle;
/* From the most telling to the most widely accepted. */
typedef enum { INTS_WIDE, INTS_POSITIVE, INTS_BITS, INTS_ONES, INTS_ZEROS, INTS_COUNTING, INT_STYLES } IntStyle;

typedef struct {
    RealStyle reals;
    IntStyle ints;
    int64_t length; /* for an input that holds lengths; 0 if none is known */
    uint64_t random;
} Style;

void fill_seeded(const Tensor *tensor, const Hints *hints, Style *style);
/* Moves the elements a little way from what they are. */
void vary_seeded(const Tensor *tensor, Style *style);
