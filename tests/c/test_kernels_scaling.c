/* The products that scale their operands, on values that strain the scaling: in f32, and in the precision "fast". */
#include "support/draw.h"

#include <math.h>
#include <stdlib.h>

enum { ROWS = 12, COLUMNS = 192 };

typedef double (*Filler)(int line, int k);

static double constant(int line, int k) { return (void)k, line % 2 ? 1 : -3; }
static double alternating(int line, int k) { return (k + line) % 2 ? 1 : -1; }
static double one_hot(int line, int k) { return k == line * 5 ? 7 : 0; }
static double noise(int line, int k) { return random_unit(&(uint64_t){(uint64_t)line << 32 | (uint64_t)k}) * 2 - 1; }
static double other_noise(int line, int k) { return noise(line + 1000, k); }
static double positive(int line, int k) { return 1 + noise(line, k) / 100; }
static double of_every_size(int line, int k) { return line ? noise(line, k) * pow(10, 6 * line - 36) : 0; }
static double with_outliers(int line, int k) { return noise(line, k) * (k % 50 ? 1 : 1e4); }
static double blind_to_outliers(int line, int k) { return other_noise(line, k) * (k % 50 ? 1 : 1e-4); }
static double uneven_columns(int line, int k) { return other_noise(line, k) * pow(10, line % 40 - 22); }
static double spectrum(int line, int k) { return positive(line, k) * pow(10, -(k % 90) / 9.0); }
static double filter_bank(int line, int k) { return k % 90 >= line % 90 && k % 90 < line % 90 + 3; }
static double last_column_sees_more(int line, int k) {
    return k != 3 || line == COLUMNS - 1 ? other_noise(line, k) : 0;
}
static double not_finite(int line, int k) { return k != 17 || line % 3 ? noise(line, k) : line % 2 ? NAN : INFINITY; }

/* Gives a copy, since a run may release the tensor. */
static const float *fill(const Tensor *tensor, Filler filler, bool by_columns) {
    const int columns = (int)tensor->shape.dims[1];
    for (int i = 0; i < tensor->count; i++)
        tensor_set_real(tensor, i, by_columns ? filler(i % columns, i / columns) : filler(i / columns, i % columns));
    return arena_copy(test_arena(), tensor->data, (size_t)tensor->count * sizeof(float));
}

/* Each element is judged against the root of its own terms' squares, plus its size: what rounding goes by. */
static void check_product(Filler rows, Filler columns, int depth, bool is_fast) {
    Module *module = parse_text(format_text("(a: f32[%d,%d] = f32[%d,%d]{0}) return MatMul(a, f32[%d,%d]{0})", ROWS,
                                            depth, ROWS, depth, depth, COLUMNS));
    const float *left = fill(module->graph->inputs.items[0]->default_value, rows, false);
    const float *right = fill(module->graph->first->in[1]->type.constant, columns, true);
    const RunResult run = run_module(module, (RunOptions){.is_fast = is_fast});
    for (int i = 0; i < ROWS * COLUMNS; i++) {
        double sum = 0, squares = 0, row_squares = 0, column_squares = 0;
        for (int k = 0; k < depth; k++) {
            const double a = left[i / COLUMNS * depth + k], b = right[k * COLUMNS + i % COLUMNS];
            sum += a * b;
            squares += a * b * a * b;
            row_squares += a * a;
            column_squares += b * b;
        }
        /* A lone term can only be as exact as its weight is beside that weight's neighbours. */
        const double size = fabs(sum) + (rows == one_hot ? sqrt(row_squares * column_squares / depth) : sqrt(squares));
        const double actual = tensor_real(&run.outputs[0], i);
        const bool agrees = isfinite(sum) ? fabs(actual - sum) <= size * (is_fast ? FAST_TOLERANCE : 2e-5)
                            : is_fast     ? !isfinite(actual)
                                          : actual == sum || (isnan(actual) && isnan(sum));
        if (!agrees) fail_msg("element %d of depth %d, fast %d, is %g, not %g", i, depth, is_fast, actual, sum);
    }
}

static void check_products(Filler rows, Filler columns) {
    static const int depths[] = {97, 256, 288, 1700};
    for (int i = 0; i < 4 * COUNT_OF(depths); i++) {
        setenv("PLANISH_PAIRED", i & 2 ? "1" : "0", 1);
        test_arena_reset();
        check_product(rows, columns, depths[i / 4], i % 2);
    }
}

#define PRODUCT_TEST(name, rows, columns)                                                                              \
    static void test_##name(void **state) {                                                                            \
        (void)state;                                                                                                   \
        check_products(rows, columns);                                                                                 \
    }

/* Parallel operands give the largest sums that an accumulator can meet. */
PRODUCT_TEST(constant_blocks, constant, constant)
PRODUCT_TEST(alternating_blocks, alternating, alternating)
PRODUCT_TEST(parallel_blocks, noise, noise)
PRODUCT_TEST(positive_blocks, positive, positive)
PRODUCT_TEST(one_hot_rows, one_hot, other_noise)
PRODUCT_TEST(one_hot_blocks, one_hot, one_hot)
PRODUCT_TEST(zero_tiny_and_huge_rows, of_every_size, other_noise)
PRODUCT_TEST(tiny_and_huge_columns, noise, uneven_columns)
PRODUCT_TEST(outliers_that_meet_small_weights, with_outliers, blind_to_outliers)
PRODUCT_TEST(sparse_weights_keep_small_results, spectrum, filter_bank)
PRODUCT_TEST(an_input_that_one_column_reads, noise, last_column_sees_more)
PRODUCT_TEST(rows_that_are_not_finite, not_finite, other_noise)
PRODUCT_TEST(weights_that_are_not_finite, noise, not_finite)

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_constant_blocks),
        cmocka_unit_test(test_alternating_blocks),
        cmocka_unit_test(test_parallel_blocks),
        cmocka_unit_test(test_positive_blocks),
        cmocka_unit_test(test_one_hot_rows),
        cmocka_unit_test(test_one_hot_blocks),
        cmocka_unit_test(test_zero_tiny_and_huge_rows),
        cmocka_unit_test(test_tiny_and_huge_columns),
        cmocka_unit_test(test_outliers_that_meet_small_weights),
        cmocka_unit_test(test_sparse_weights_keep_small_results),
        cmocka_unit_test(test_an_input_that_one_column_reads),
        cmocka_unit_test(test_rows_that_are_not_finite),
        cmocka_unit_test(test_weights_that_are_not_finite),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
