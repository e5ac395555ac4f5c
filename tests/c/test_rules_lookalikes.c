/* Seeded near misses of the patterns. Every axis has one size, so a wrong match still has the right type. */
#include "support/support.h"

enum { TRIALS = 300 };

static uint64_t seed;

#define PICK(...) pick((const char *const[]){__VA_ARGS__}, COUNT_OF(((const char *const[]){__VA_ARGS__})))
static const char *pick(const char *const *choices, int count) { return choices[random_bits(&seed) % (uint64_t)count]; }

static const char *axes(void) { return PICK("[0]", "[1]", "[2]", "[-1]", "[1,2]", "[0,2]"); }
static const char *constant(void) {
    return format_text("random(f32[%s], 0.5, 2)", PICK("", "1", "4", "4,1", "4,1,1", "1,1,4", "4,4", "1,1,1,1"));
}

/* Mostly over the usual axes, and with those kept. */
static const char *reduced(const char *op, const char *x, const char *usual) {
    const char *keeps = PICK("1", "1", "1", "0"), *other = axes();
    return format_text("%s<keepdims=%s>(%s, %s)", op, keeps, x, PICK(usual, usual, usual, usual, other));
}

static const char *mapped(const char *x) {
    const char *op = PICK("Add", "Sub", "Mul", "Div"), *k = constant();
    const bool swaps = random_bits(&seed) % 3 == 0 && !same_text(op, "Div");
    return format_text("%s(%s, %s)", op, swaps ? k : x, swaps ? x : k);
}

static const char *moved(const char *x) {
    const char *target = PICK("[4,16]", "[16,4]", "[4,4,4,1]", "[4,2,2,4]", "[1,4,4,4]");
    const char *perm = PICK("[0,2,1]", "[1,2,0]", "[2,1,0]");
    const char *reshaped = format_text("Reshape(Reshape(%s, %s), [4,4,4])", x, target);
    return PICK(x, reshaped, format_text("Transpose<perm=%s>(%s)", perm, x));
}

static void check(const char *statements) {
    CHECK_AGAINST_REFERENCE(format_text("(x: f32[4,4,4]) %s", statements), .seed = seed, .tolerance = 1e-4);
    test_arena_reset();
}

static void norms(void **state) {
    (void)state;
    for (int i = 0; i < TRIALS; i++) {
        const char *usual = axes(), *mean = reduced("ReduceMean", "x", usual);
        const char *op = PICK("ReduceMean", "ReduceSum"), *square = PICK("Mul(d, d)", "Pow(d, 2.0)", "Mul(x, x)");
        const char *variance = reduced(op, square, usual);
        const char *quotient = PICK("Div(d, s)", "Div(d, s)", "Mul(Div(2.0, s), d)", "Div(x, s)");
        check(format_text("d = Sub(x, %s) s = Sqrt(Add(%s, 0.5)) return %s", mean, variance, mapped(mapped(quotient))));
    }
}

static void softmaxes(void **state) {
    (void)state;
    for (int i = 0; i < TRIALS; i++) {
        const char *usual = axes(), *largest = reduced("ReduceMax", "x", usual),
                   *sum = reduced("ReduceSum", "e", usual);
        check(format_text("s = Sub(x, %s) e = Exp(s) t = %s return %s", largest, sum,
                          PICK("Div(e, t)", "Sub(s, Log(t))")));
    }
}

static void layers(void **state) {
    (void)state;
    for (int i = 0; i < TRIALS; i++) {
        const char *input = mapped("x");
        const char *layer = PICK("Conv<pads=[1,1]>(y, random(f32[4,4,3]))", "Conv<group=2>(y, random(f32[4,2,1]))",
                                 "ConvTranspose<group=2>(y, random(f32[4,2,1]), random(f32[4]))",
                                 "MatMul(y, random(f32[4,4]))", "Add(MatMul(y, random(f32[4,4])), random(f32[4]))",
                                 "LayerNormalization(y, random(f32[4]), random(f32[4]))",
                                 "InstanceNormalization(y, random(f32[4]), random(f32[4]))");
        check(format_text("y = Reshape(%s, [4,4,4]) return %s", input, mapped(mapped(moved(layer)))));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(norms),
        cmocka_unit_test(softmaxes),
        cmocka_unit_test(layers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
