#include "support/rules.h"

static void test_identity(void **state) {
    (void)state;
    EXPECT_FIRES("identity", "(x: f32[4]) return Neg(Identity(Dropout(x, 0.5, false)))", "return Neg(x)");
    EXPECT_FIRES("identity", "(x: f32[4]) y, mask = Dropout(x); return Neg(y)", "return Neg(x)");
    EXPECT_FIRES("identity", "(x: f32[4]) return Neg(Dropout(x, 0.0, true))", "return Neg(x)");
    EXPECT_DECLINES("identity", "(x: f32[4]) return Dropout<seed=1>(x, 0.5, true)", "may be training");
    EXPECT_DECLINES("identity", "(x: f32[4]) y, mask = Dropout(x); return y, mask", "mask is read");
}

static void test_no_op_move(void **state) {
    (void)state;
    EXPECT_FIRES("no-op-move", "(x: f32[N]) return Slice(Pad(x, [0,-2]), [0], [9223372036854775807])",
                 "return Pad(x, [0,-2])");
    EXPECT_FIRES("no-op-move", "(x: f32[N,4]) return Neg(Expand(Reshape(x, [-1,4]), Shape(x)))", "return Neg(x)");
    EXPECT_FIRES("no-op-move", "(x: f32[N,4]) return Neg(Tile(Flatten(Transpose<perm=[0,1]>(x)), [1,1]))",
                 "return Neg(x)");
    EXPECT_FIRES("no-op-move", "(x: f32[N,4]) return Neg(Slice(Pad(x, [0,0,0,0]), [0], [9223372036854775807]))",
                 "return Neg(x)");
    EXPECT_FIRES("no-op-move",
                 "(x: f32[N,3]) return Neg(Split<num_outputs=1>(Concat<axis=0>(Gather<axis=1>(x, [0,1,2]))))",
                 "return Neg(x)");
    EXPECT_FIRES("no-op-move", "(x: f32[1,1,2,2]) return Neg(Resize(x, _, [1.0,1.0,1.0,1.0]))", "return Neg(x)");
    EXPECT_DECLINES("no-op-move", "(x: f32[3,3]) return Transpose(x)", "elements move");
    EXPECT_DECLINES("no-op-move", "(x: f32[3]) return Gather(x, [0,2,1])", "elements move");
    EXPECT_DECLINES("no-op-move", "(x: f32[3]) return Slice(x, [-1], [-100], [0], [-1])", "elements move");
    EXPECT_DECLINES("no-op-move", "(x: f32[3]) return Pad(x, [1,-1])", "elements move");
    EXPECT_DECLINES("no-op-move", "(x: f32[1,1,2,2]) return Resize<mode=\"linear\">(x, _, [1.0,1.0,1.3,1.3])",
                    "elements move");
    EXPECT_DECLINES("no-op-move",
                    "(x: f32[1,1,2,2], sizes: i64[0]) return Resize<mode=\"linear\">(x, _, [1.0,1.0,1.3,1.3], sizes)",
                    "elements move");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_identity),
        cmocka_unit_test(test_no_op_move),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
