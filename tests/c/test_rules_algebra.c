#include "support/rules.h"

static void test_neutral_element(void **state) {
    (void)state;
    EXPECT_FIRES("neutral-element", "(x: f32[N,3]) return Neg(Pow(Div(Mul(f32[3]{1}, Sub(Add(0.0, x), 0.0)), 1.0), 1))",
                 "return Neg(x)");
    EXPECT_FIRES("neutral-element", "(x: bool[3]) return Not(Or(And(x, true), false))", "return Not(x)");
    EXPECT_DECLINES("neutral-element", "(x: f32[3]) return Sub(0.0, x), Div(1.0, x), Mul(x, 0.0)", NULL);
    EXPECT_DECLINES("neutral-element", "(x: f32[3,1]) return Add(x, f32[4]{0})", "enlarges");
}

static void test_applied_twice(void **state) {
    (void)state;
    EXPECT_FIRES("applied-twice", "(x: f32[3]) return Sin(Neg(Neg(x)))", "return Sin(x)");
    EXPECT_FIRES("applied-twice", "(x: f32[3]) return Floor(Floor(x))", "return Floor(x)");
}

static void test_where_condition(void **state) {
    (void)state;
    EXPECT_FIRES("where-condition", "(c: bool[8], x: f32[8]) return Where(Not(c), x, 2.0)", "return Where(c, 2.0, x)");
    EXPECT_FIRES("where-condition", "(x: f32[3], y: f32[3]) return Neg(Where(bool[3]{false}, x, y))", "return Neg(y)");
    EXPECT_FIRES("where-condition", "(c: bool[3], x: f32[3]) return Neg(Where(c, x, x))", "return Neg(x)");
    EXPECT_DECLINES("where-condition", "(x: f32[3], y: f32[2,3]) return Where(true, x, y)", "enlarge");
}

static void test_reciprocal_product(void **state) {
    (void)state;
    EXPECT_FIRES("reciprocal-product", "(x: f32[3], y: f32[3]) return Mul(Div(1.0, x), y)", "return Div(y, x)");
    EXPECT_FIRES("reciprocal-product", "(x: f32[2,1], y: f32[2,3]) return Mul(y, Reciprocal(x))", "return Div(y, x)",
                 .target = WRITING);
    EXPECT_DECLINES("reciprocal-product", "(x: f32[2,1], y: f32[2,3]) return Mul(y, Reciprocal(x))", "more divisions",
                    .target = RUNNING);
    EXPECT_DECLINES("reciprocal-product", "(x: i64[2] = [2,3], y: i64[2] = [6,6]) return Mul(Div(1, x), y)",
                    "truncates");
    EXPECT_DECLINES("reciprocal-product", "(x: f32[3], y: f32[3]) r = Reciprocal(x); return Mul(y, r), r",
                    "others read");
}

static void test_log_softmax(void **state) {
    (void)state;
    EXPECT_FIRES("log-softmax", "(x: f32[2,3]) return Log(Softmax<axis=0>(x))", "return LogSoftmax<axis=0>(x)");
    EXPECT_DECLINES("log-softmax", "(x: f32[2,3]) s = Softmax(x); return Log(s), s", "others read");
}

static void test_implicit_broadcast(void **state) {
    (void)state;
    EXPECT_FIRES("implicit-broadcast", "(x: f32[3,1], y: f32[N,3,4]) return Sub(Expand(x, Shape(y)), y)",
                 "return Sub(x, y)");
    EXPECT_FIRES("implicit-broadcast", "(x: f32[1,4], y: f32[3,4]) return Sub(y, Tile(x, [3,1]))", "return Sub(y, x)");
    EXPECT_FIRES("implicit-broadcast", "(x: f32[N,4]) return Sub(ConstantOfShape<value=[2.5]>(Shape(x)), x)",
                 "return Sub(2.5, x)");
    EXPECT_DECLINES("implicit-broadcast", "(x: f32[3,1], y: f32[3,1]) return Sub(Expand(x, [3,4]), y)",
                    "do not give the result its shape");
    EXPECT_DECLINES("implicit-broadcast", "(x: f32[1], y: f32[4]) return PRelu(Expand(x, [4]), y)",
                    "do not give the result its shape");
    EXPECT_DECLINES("implicit-broadcast", "(x: f32[2,4], y: f32[4,4]) return Sub(y, Tile(x, [2,1]))", NULL);
}

static void test_expand_later(void **state) {
    (void)state;
    EXPECT_FIRES("expand-later",
                 "(m: i64[N,1,1,T], s: f32[N,2,T,T]) k = Sub(1.0, Cast<to=f32>(Expand(m, Shape(s)))); "
                 "return Add(s, Where(Cast<to=bool>(k), -9.0, k))",
                 "t0 = Sub(1.0, Cast<to=f32>(m)); return Add(s, Where(Cast<to=bool>(t0), -9.0, t0))");
    EXPECT_FIRES("expand-later", "(x: f32[N]) return Mul(ConstantOfShape<value=[2.0]>(Shape(x)), 3.0)",
                 "return Expand(6.0, Shape(x))");
    EXPECT_DECLINES("expand-later", "(x: f32[3,1]) e = Expand(x, [3,4]); return Sin(e), e", "others read");
}

static void test_splat_constant(void **state) {
    (void)state;
    EXPECT_FIRES("splat-constant", "(x: f32[2,3]) return Sub(f32[2,3]{2.5}, x)", "return Sub(2.5, x)");
    EXPECT_DECLINES("splat-constant", "(x: f32[3]) return Sub(f32[2,3]{2.5}, x)", "gives the result its shape");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_neutral_element), cmocka_unit_test(test_applied_twice),
        cmocka_unit_test(test_where_condition), cmocka_unit_test(test_reciprocal_product),
        cmocka_unit_test(test_log_softmax),     cmocka_unit_test(test_implicit_broadcast),
        cmocka_unit_test(test_expand_later),    cmocka_unit_test(test_splat_constant),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
