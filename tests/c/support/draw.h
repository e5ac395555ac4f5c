/* Seeded choices for property tests that write their models as text. */
#pragma once

#include "support/support.h"

#define FAST_TOLERANCE 1e-3
#define BF16_TOLERANCE 2e-2

extern uint64_t draw_state;

/* From low to high, both included. */
static inline int draw(int low, int high) { return low + (int)(random_bits(&draw_state) % (uint64_t)(high - low + 1)); }
static inline bool one_in(int count) { return draw(1, count) == 1; }
#define DRAW_FROM(Type, ...) (((Type[]){__VA_ARGS__})[draw(0, COUNT_OF(((Type[]){__VA_ARGS__})) - 1)])
#define ANY_TEXT(...) DRAW_FROM(const char *, __VA_ARGS__)

/* Mostly near the edges of vectors and tiles, and never above `most`. */
int draw_size(int most);
Shape draw_shape(int rank, int most);
/* As in "[2,3]". */
const char *dims_text(const Shape *shape);
const char *draw_list(int count, int low, int high);
/* How many models to draw, under PLANISH_TEST_FACTOR. */
double scaled_count(int count);

typedef struct {
    const char *text;
    const char *kernel; /* must be among the steps, unless it is NULL or the outputs are empty */
    double tolerance;
    const char *sizes;
    bool has_products; /* it is also run in the precision "fast" */
} DrawnModel;

/* Compares each model with the reference back end, on every instruction set that this processor has and on one to three
 * threads. `expected` lists kernels, with | between them, that some model must have run on.
 * With PLANISH_TEST_ONEDNN set, the models run on that back end instead. */
void check_drawn_models(DrawnModel (*draw_model)(void), int count, const char *expected);

#define DRAWN_TEST(name, count, expected)                                                                              \
    static void test_##name(void **state) {                                                                            \
        (void)state;                                                                                                   \
        check_drawn_models(draw_##name, count, expected);                                                              \
    }
