#include "support/rules.h"

#define INPUTS "(q: f32[B,2,S,4], k: f32[B,2,4,T], v: f32[B,2,T,3], m: f32[B,1,1,T], n: f32[S,T], c: bool[S,T]) "

static const char *model(const char *scores) { return format_text(INPUTS "return MatMul(Softmax(%s), v)", scores); }

static void expect_attention(const char *scores, const char *outline) {
    EXPECT_FIRES("attention", model(scores), outline, .target = RUNNING, .sizes = "B=2 S=9 T=2");
}

static void scales_anywhere(void **state) {
    (void)state;
    static const char *const forms[] = {"Mul(0.25, MatMul(q, k))", "Div(MatMul(q, k), 4.0)", "MatMul(Mul(q, 0.25), k)",
                                        "MatMul(q, Div(k, 4.0))", "MatMul(Mul(q, 0.5), Mul(0.5, k))"};
    for (int i = 0; i < COUNT_OF(forms); i++)
        expect_attention(forms[i], "return ScaledAttention<scale=0.25>(q, k, v)");
    EXPECT_FIRES("attention",
                 "(q: f32[B,S,4], k: f32[B,T,4], v: f32[B,T,4])"
                 "s = Sqrt(Div(1.0, Sqrt(Cast<to=f32>(Slice(Shape(q), [-1], [3])))))"
                 "return MatMul(Softmax<axis=2>(MatMul(Mul(q, Mul(s, s)), Transpose<perm=[0,2,1]>(Mul(k, 1.5)))), v)",
                 "return ScaledAttention<scale=0.74999994>(q, Transpose<perm=[0,2,1]>(k), v)", .target = RUNNING);
}

static void masks_become_one(void **state) {
    (void)state;
    expect_attention("Add(m, Mul(MatMul(q, k), 0.5))", "return ScaledAttention<scale=0.5>(q, k, v, m)");
    expect_attention("Add(Add(MatMul(q, k), m), n)", "return ScaledAttention<scale=1.0>(q, k, v, Add(m, n))");
    expect_attention("Mul(Add(MatMul(q, k), m), 0.5)", "return ScaledAttention<scale=0.5>(q, k, v, Mul(m, 0.5))");
    expect_attention("Add(Where(c, MatMul(q, k), -3e38), m)",
                     "return ScaledAttention<scale=1.0, mask_fills=1>(q, k, v, Add(Where(c, 0.0, -3e+38), m))");
    expect_attention("Where(c, -inf, Add(MatMul(q, k), m))",
                     "return ScaledAttention<scale=1.0, mask_fills=1>(q, k, v, Where(c, -inf, m))");
}

static void weak_fills_and_floors(void **state) {
    (void)state;
    expect_attention("Where(c, -1e9, MatMul(q, k))",
                     "return ScaledAttention<scale=1.0, mask_fills=1>(q, k, v, Where(c, -2e+30, 0.0))");
    EXPECT_DECLINES("attention", model("Add(Where(c, -1e9, MatMul(q, k)), m)"), "swallow", .target = RUNNING);
    expect_attention("Max(Add(MatMul(q, k), m), -3e38)", "return ScaledAttention<scale=1.0>(q, k, v, Max(m, -3e+38))");
    EXPECT_DECLINES("attention", model("Max(Add(MatMul(q, k), m), n)"), "clamped", .target = RUNNING);
}

static void computed_scales_go_to_the_queries(void **state) {
    (void)state;
    expect_attention("Div(MatMul(q, k), ReduceMax<keepdims=0>(n))",
                     "return ScaledAttention<scale=1.0>(Div(q, ReduceMax<keepdims=0>(n)), k, v)");
    EXPECT_DECLINES("attention", model("Mul(Add(MatMul(q, k), m), -2.0)"), "applies to the mask", .target = RUNNING);
}

#define MERGED "(q: f32[6,5,4], k: f32[6,4,7], v: f32[6,7,3], m: f32[2,1,5,7], p: f32[1,5,4]) "
#define REMASKED(scores) "Reshape(Add(Reshape(" scores ", [2,3,5,7]), m), [6,5,7])"

static void heads_merged_with_the_batch(void **state) {
    (void)state;
    EXPECT_FIRES("attention", MERGED "return MatMul(Softmax(" REMASKED("MatMul(q, k)") "), v)",
                 "return ScaledAttention<scale=1.0>(q, k, v, Reshape<allowzero=1>(Expand(m, [2,3,1,1]), [6,5,7]))",
                 .target = RUNNING);
    EXPECT_FIRES("attention",
                 MERGED "s = Add(Reshape(Add(MatMul(q, k), random(f32[6,1,7])), [2,3,5,7]), m)"
                        "return MatMul(Reshape(Softmax(s), [6,5,7]), v)",
                 "return ScaledAttention<scale=1.0>(q, k, v, "
                 "Add(f32[6,1,7], Reshape<allowzero=1>(Expand(m, [2,3,1,1]), [6,5,7])))",
                 .target = RUNNING);
    EXPECT_DECLINES("attention",
                    "(q: f32[2,3,5,4], k: f32[2,3,4,7], v: f32[6,7,3])"
                    "return MatMul(Reshape(Softmax(MatMul(q, k)), [6,5,7]), v)",
                    "stay so", .target = RUNNING);
    EXPECT_DECLINES("attention", MERGED "return MatMul(Softmax(" REMASKED("MatMul(p, k)") "), v)", "broadcast",
                    .target = RUNNING);
    EXPECT_DECLINES("attention",
                    MERGED "return MatMul(Softmax(Add(Reshape(MatMul(q, k), [2,3,5,7]), m)), Reshape(v, [2,3,7,3]))",
                    "stay so", .target = RUNNING);
}

static void fully_masked_rows_may_be_zeroed(void **state) {
    (void)state;
    EXPECT_FIRES("attention",
                 INPUTS "p = Softmax(Where(c, MatMul(q, k), -inf)) return MatMul(Where(IsNaN(p), 0.0, p), v)",
                 "return ScaledAttention<scale=1.0, zero_nan=1, mask_fills=1>(q, k, v, Where(c, 0.0, -inf))",
                 .target = RUNNING, .sizes = "S=20 T=2");
}

static void lookalikes(void **state) {
    (void)state;
    EXPECT_DECLINES("attention", model("MatMul(q, k)"), NULL, .target = WRITING);
    EXPECT_DECLINES("attention", model("MatMul(q, k)"), "lacks", .target = RUNNING, .lacks = "ScaledAttention");
    EXPECT_DECLINES("attention", model("Where(c, MatMul(q, k), -1e4)"), "swallow", .target = RUNNING);
    EXPECT_DECLINES("attention", model("Mul(MatMul(q, k), n)"), NULL, .target = RUNNING);
    EXPECT_DECLINES("attention", INPUTS "return MatMul(Softmax<axis=2>(MatMul(q, k)), v)", "over the keys",
                    .target = RUNNING);
    EXPECT_DECLINES("attention", INPUTS "p = Softmax(MatMul(q, k)) return MatMul(p, v), p", "needed elsewhere",
                    .target = RUNNING);
    EXPECT_DECLINES("attention", INPUTS "s = MatMul(q, k) return MatMul(Softmax(s), v), s", NULL, .target = RUNNING);
    EXPECT_DECLINES("attention", "(q: f32[4], k: f32[4,5], v: f32[5,3]) return MatMul(Softmax(MatMul(q, k)), v)",
                    "no matrix", .target = RUNNING);
    EXPECT_DECLINES(
        "attention",
        "(q: f32[1,4], k: f32[4,5], v: f32[5,3], m: f32[S,5]) return MatMul(Softmax(Add(MatMul(q, k), m)), v)",
        "enlarges", .target = RUNNING);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scales_anywhere),
        cmocka_unit_test(masks_become_one),
        cmocka_unit_test(weak_fills_and_floors),
        cmocka_unit_test(computed_scales_go_to_the_queries),
        cmocka_unit_test(heads_merged_with_the_batch),
        cmocka_unit_test(fully_masked_rows_may_be_zeroed),
        cmocka_unit_test(lookalikes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
