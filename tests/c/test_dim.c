/* Symbolic dimensions evaluate like the integers that they stand for. */
#include "support/dims.h"
#include "support/support.h"

enum { SYMBOLS = 3, POINTS = 6, STEPS = 24, ROUNDS = 2000, LARGEST = 1 << 20 };

static const char *const names[SYMBOLS] = {"A", "B", "C"};

typedef struct {
    DimPool *pool;
    int64_t points[POINTS][SYMBOLS];
} World;

/* An expression, and what plain arithmetic gives at each point. */
typedef struct {
    Dim dim;
    int64_t at[POINTS];
} Tracked;

static const char *printed(DimPool *pool, Dim d) {
    Text text = text_start(test_arena());
    dim_print(&text, pool, d);
    return text.data;
}

static Tracked constant(int64_t value) {
    Tracked result = {value};
    for (int p = 0; p < POINTS; p++)
        result.at[p] = value;
    return result;
}

/* False if nothing is known of the result, if it divides by zero, or if it grows too large to go on with. */
static bool combine(DimPool *pool, DimKind kind, const Tracked *a, const Tracked *b, Tracked *result) {
    static Dim (*const operations[])(DimPool *, Dim, Dim) = {
        [DIM_ADD] = dim_add, [DIM_MUL] = dim_mul, [DIM_DIV] = dim_div, [DIM_MIN] = dim_min, [DIM_MAX] = dim_max};
    for (int p = 0; p < POINTS; p++) {
        if (kind == DIM_DIV && b->at[p] <= 0) return false;
        result->at[p] = apply_dim_kind(kind, a->at[p], b->at[p]);
        if (result->at[p] > LARGEST || result->at[p] < -LARGEST) return false;
    }
    result->dim = operations[kind](pool, a->dim, b->dim);
    return result->dim != DIM_UNKNOWN;
}

static void check(const World *world, const Tracked *x, const Tracked *other) {
    const bool is_at_least = dim_at_least(world->pool, x->dim, other->dim);
    for (int p = 0; p < POINTS; p++) {
        if (evaluate_dim(world->pool, x->dim, world->points[p]) != x->at[p])
            fail_msg("%s is not %" PRId64, printed(world->pool, x->dim), x->at[p]);
        if (is_at_least && x->at[p] < other->at[p])
            fail_msg("%s may be below %s", printed(world->pool, x->dim), printed(world->pool, other->dim));
    }
}

static void expressions_evaluate_like_integers(void **state) {
    (void)state;
    int symbolic = 0;
    for (uint64_t round = 0; round < ROUNDS; round++, test_arena_reset()) {
        uint64_t seed = round;
        World world = {dim_pool_create(test_arena())};
        Tracked known[SYMBOLS + STEPS];
        int count = 0;
        for (; count < SYMBOLS; count++) {
            known[count].dim = dim_symbol(world.pool, names[count]);
            for (int p = 0; p < POINTS; p++)
                known[count].at[p] = world.points[p][count] = below(&seed, p < 2 ? 3 : 40) + (int64_t)round % 2;
        }
        for (int step = 0; step < STEPS; step++) {
            const Tracked *a = &known[below(&seed, count)];
            const Tracked b = below(&seed, 2) ? known[below(&seed, count)] : constant(below(&seed, 12) - 4);
            if (!combine(world.pool, (DimKind)(DIM_ADD + below(&seed, 5)), a, &b, &known[count])) continue;
            check(&world, &known[count], &known[below(&seed, count)]);
            symbolic += !dim_is_const(known[count++].dim);
        }
    }
    assert_true(symbolic > ROUNDS * STEPS / 2);
}

static void equal_expressions_have_one_handle(void **state) {
    (void)state;
    DimPool *p = dim_pool_create(test_arena());
    const Dim a = dim_symbol(p, "A"), b = dim_symbol(p, "B"), c = dim_symbol(p, "C");
    assert_int_equal(dim_mul(p, dim_add(p, a, b), dim_sub(p, a, b)), dim_sub(p, dim_mul(p, a, a), dim_mul(p, b, b)));
    assert_int_equal(dim_div(p, dim_mul(p, dim_mul(p, a, 12), b), dim_mul(p, b, 4)), dim_mul(p, 3, a));
    assert_int_equal(dim_ceil_div(p, dim_ceil_div(p, a, 2), 2), dim_ceil_div(p, a, 4));
    assert_int_equal(dim_max(p, dim_max(p, a, b), a), dim_max(p, b, a));
    assert_int_equal(dim_broadcast(p, dim_broadcast(p, c, a), b), dim_broadcast(p, a, dim_broadcast(p, b, c)));
    assert_int_not_equal(dim_symbol(p, "A"), a);
    assert_string_equal(printed(p, dim_add(p, dim_mul(p, a, 2), 1)), "2*A+1");
    const Dim namesakes = dim_broadcast(p, dim_broadcast(p, a, dim_symbol(p, "A")), dim_symbol(p, "A"));
    assert_string_equal(printed(p, namesakes), "A");
    assert_string_equal(printed(p, dim_broadcast(p, namesakes, dim_symbol(p, "B"))), "broadcast(A,B)");
}

static void what_cannot_be_told_is_unknown(void **state) {
    (void)state;
    DimPool *pool = dim_pool_create(test_arena());
    const Dim a = dim_symbol(pool, "A");
    const Dim unknowns[] = {dim_mul(pool, INT64_MAX, 2),
                            dim_add(pool, INT64_MAX, 1),
                            dim_mul(pool, dim_mul(pool, a, INT64_MAX), 2),
                            dim_div(pool, a, 0),
                            dim_div(pool, 7, a),
                            dim_add(NULL, a, 1),
                            dim_sub(pool, DIM_UNKNOWN, DIM_UNKNOWN)};
    for (int i = 0; i < COUNT_OF(unknowns); i++)
        assert_int_equal(unknowns[i], DIM_UNKNOWN);
    assert_false(dim_equal(DIM_UNKNOWN, DIM_UNKNOWN));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(expressions_evaluate_like_integers),
                                       cmocka_unit_test(equal_expressions_have_one_handle),
                                       cmocka_unit_test(what_cannot_be_told_is_unknown)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
