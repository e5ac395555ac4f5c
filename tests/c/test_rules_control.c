#include "support/rules.h"

static void test_constant_if(void **state) {
    (void)state;
    EXPECT_FIRES("constant-if", "(x: f32[3]) return Neg(If(true) { () return Add(x, 1.0) } { () return x })",
                 "return Neg(Add(x, 1.0))");
    EXPECT_FIRES("constant-if",
                 "(x: f32[N,3], c: bool[]) return If(Equal(Gather(Shape(x), 1), 4)) { () return x } { () "
                 "return If(c) { () return Sin(x) } { () return Cos(x) } }",
                 "return If(c) { () return Sin(x) } { () return Cos(x) }");
    EXPECT_DECLINES("constant-if", "(x: f32[3]) return If(true) { () return x } { () return Optional(x) }", "optional");
    EXPECT_DECLINES("constant-if",
                    "(x: f32[3], c: bool[] = false) return If(c) { () return If(true) { () return Reshape(x, [2]) } "
                    "{ () return x } } { () return x }",
                    "branch fails");
}

static void test_captures(void **state) {
    (void)state;
    EXPECT_FIRES("captures", "(x: f32[3], c: bool[]) y = Sin(x); return If(c) { () return Size(y) } { () return 0 }",
                 "return If(c) { () return 3 } { () return 0 }");
    EXPECT_FIRES("captures",
                 "(x: f32[3], c: bool[]) y = Identity(x); return If(c) { () return Sub(Sin(x), Sin(y)) } { () "
                 "return x }",
                 "return If(c) { () t0 = Sin(x); return Sub(t0, t0) } { () return x }");
    EXPECT_FIRES("captures",
                 "(x: f32[2,64], c: bool[]) w = Neg(random(f32[64,64])); return If(c) { () "
                 "return MatMul(x, Transpose(w)) } { () return x }",
                 "return If(c) { () return MatMul(x, f32[64,64]) } { () return x }");
    EXPECT_DECLINES("captures",
                    "(x: f32[2,64], c: bool[]) w = Neg(random(f32[64,64])); return If(c) { () "
                    "return MatMul(x, Transpose(w)) } { () return MatMul(x, w) }",
                    NULL, .target = WRITING);
}

static void test_unchanged_results(void **state) {
    (void)state;
    EXPECT_FIRES("unchanged-results",
                 "(x: f32[3], c: bool[]) return Neg(If(c) { () return Identity(x) } { () return x })", "return Neg(x)");
    EXPECT_FIRES("unchanged-results",
                 "(x: f32[3]) a, b = Loop(3, _, x, x) { (i, go, p, q) return go, p, Sin(q) }; return Add(a, b)",
                 "return Add(x, Loop(3, _, x) { (i, go, q) return go, Sin(q) })");
    EXPECT_DECLINES("unchanged-results",
                    "(x: f32[3], y: f32[3]) a, b = Loop(3, _, x, y) { (i, go, p, q) return go, q, p }; return a, b",
                    NULL);
}

static void test_unused_results(void **state) {
    (void)state;
    EXPECT_FIRES("unused-results",
                 "(x: f32[3], c: bool[]) a, b = If(c) { () return Sin(x), Cos(x) } { () return x, Neg(x) }; return b",
                 "return If(c) { () return Cos(x) } { () return Neg(x) }");
    EXPECT_FIRES("unused-results",
                 "(x: f32[3]) a, b, c, d = Loop(3, _, x, x) { (i, go, p, q) "
                 "return go, Cos(p), Sin(q), Neg(p), Neg(q) }; return d",
                 "t0, t1 = Loop(3, _, x) { (i, go, q) return go, Sin(q), Neg(q) }; return t1");
    EXPECT_DECLINES("unused-results",
                    "(x: f32[3]) a, b = Loop(3, _, x, x) { (i, go, p, q) return go, Cos(p), Add(p, q) }; return b",
                    "later iterations need");
    EXPECT_DECLINES("unused-results", "(x: f32[3]) a, b = Loop(3, _, x) { (i, go, p) return go, Cos(p), i }; return b",
                    "later iterations need", .target = WRITING, .opset = 10);
}

static void test_squeeze_if(void **state) {
    (void)state;
    EXPECT_FIRES("squeeze-if",
                 "(x: f32[2,T], y: f32[2]) s = If(Equal(Shape<start=1>(x), [1])) { () return Squeeze(x, [1]) } { () "
                 "return x }; return Concat<axis=0>(s, y)",
                 "return Concat<axis=0>(Squeeze(x, [1]), y)", .sizes = "T=1");
    EXPECT_FIRES("squeeze-if",
                 "(x: f32[2,T], y: f32[2]) s = If(Equal(Shape<start=1>(x), [1])) { () return Squeeze(x, [1]) } { () "
                 "return x }; t = If(Equal(Size(Shape(s)), 1)) { () return s } { () return Unsqueeze(s, [0]) }; "
                 "return Concat<axis=0>(t, y)",
                 "return Concat<axis=0>(Squeeze(x, [1]), y)", .sizes = "T=1");
    EXPECT_DECLINES("squeeze-if",
                    "(x: f32[2,T]) return Sin(If(Equal(Shape<start=1>(x), [1])) { () return Squeeze(x, [1]) } { () "
                    "return x })",
                    "may work");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_constant_if),       cmocka_unit_test(test_captures),
        cmocka_unit_test(test_unchanged_results), cmocka_unit_test(test_unused_results),
        cmocka_unit_test(test_squeeze_if),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
