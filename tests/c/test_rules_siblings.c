#include "support/rules.h"

#define FIRES(...) EXPECT_FIRES(__VA_ARGS__, .target = WRITING)
#define DECLINES(...) EXPECT_DECLINES(__VA_ARGS__, .target = WRITING)
#define PRODUCT(width) "MatMul(x, random(f32[4," #width "]))"
#define LINEAR(width) "Add(" PRODUCT(width) ", random(f32[" #width "]))"

static void siblings_become_one(void **state) {
    (void)state;
    FIRES("sibling-products", "(u: f32[2,N,4]) x = Relu(u) return Abs(" LINEAR(2) "), " PRODUCT(3) ", " LINEAR(5),
          "t0, t1, t2 = Split<axis=2>(Add(MatMul(Relu(u), f32[4,10]), f32[10]), [5,3,2]); return Abs(t2), t1, t0");
    FIRES("sibling-products", "(x: f32[N,4]) return " LINEAR(2) ", " LINEAR(3) ", " LINEAR(5),
          "t0, t1, t2 = Split<axis=1>(Gemm(x, f32[4,10], f32[10]), [5,3,2]); return t2, t1, t0");
    DECLINES("sibling-products", "(x: f32[2,N,4]) return " PRODUCT(2) ", " LINEAR(3), "save no node");
    DECLINES("sibling-products", "(x: f32[N,4]) return " LINEAR(2) ", " LINEAR(3), "save no node");
    DECLINES("sibling-products",
             "(x: i64[N,4]) return MatMul(x, i64[4,1]{2}), MatMul(x, i64[4,2]{2}), MatMul(x, i64[4,3]{2})", "integers");
    EXPECT_DECLINES("sibling-products", "(x: f32[2,N,4]) return " LINEAR(2) ", " LINEAR(3), NULL, .target = RUNNING);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(siblings_become_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
