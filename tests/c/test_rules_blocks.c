#include "support/rules.h"

#define SHUFFLE(from, inner, perm, to)                                                                                 \
    "(x: f32[" from "]) return Reshape(Transpose<perm=[" perm "]>(Reshape(x, [" inner "])), [" to "])"
#define CRD SHUFFLE("N,12,3,5", "-1,3,2,2,3,5", "0,1,4,2,5,3", "-1,3,6,10")

static void merged_axes_are_transposed_as_they_are(void **state) {
    (void)state;
    EXPECT_FIRES("batched-transpose", SHUFFLE("N,2,3,4", "-1,3,4", "0,2,1", "-1,2,4,3"),
                 "return Transpose<perm=[0,1,3,2]>(x)");
    EXPECT_FIRES("batched-transpose", SHUFFLE("2,3,4,5", "2,3,20", "0,2,1", "2,4,5,3"),
                 "return Transpose<perm=[0,2,3,1]>(x)");
    EXPECT_FIRES("batched-transpose",
                 "(p: f32[N,2,P,4], q: f32[N,2,Q,4]) x = Concat<axis=2>(p, q) s = Shape<start=2, end=3>(x)"
                 "t = Transpose<perm=[0,2,1]>(Reshape<allowzero=1>(x, Concat<axis=0>([-1], s, [4])))"
                 "return Reshape<allowzero=1>(t, Concat<axis=0>(Shape<end=2>(x), [4], s))",
                 "return Transpose<perm=[0,1,3,2]>(Concat<axis=2>(p, q))");
    EXPECT_DECLINES("batched-transpose", SHUFFLE("2,3,4,5", "2,3,20", "0,2,1", "2,5,4,3"), "restore");
    EXPECT_DECLINES("batched-transpose", SHUFFLE("2,6,5", "4,3,5", "0,2,1", "2,5,6"), NULL);
}

static void pixel_shuffles(void **state) {
    (void)state;
    EXPECT_FIRES("pixel-shuffle", CRD, "return DepthToSpace<blocksize=2, mode=\"CRD\">(x)", .target = WRITING);
    EXPECT_FIRES("pixel-shuffle", SHUFFLE("N,12,3,5", "-1,2,2,3,3,5", "0,3,4,1,5,2", "-1,3,6,10"),
                 "return DepthToSpace<blocksize=2>(x)", .target = WRITING);
    EXPECT_FIRES("pixel-shuffle", SHUFFLE("N,3,6,10", "-1,3,3,2,5,2", "0,3,5,1,2,4", "-1,12,3,5"),
                 "return SpaceToDepth<blocksize=2>(x)", .target = WRITING);
    EXPECT_DECLINES("pixel-shuffle", CRD, "lacks", .target = WRITING, .opset = 10);
    EXPECT_DECLINES("pixel-shuffle", SHUFFLE("2,12,3,5", "2,2,3,2,3,5", "0,1,4,2,5,3", "2,2,9,10"), "square");
    EXPECT_DECLINES("pixel-shuffle", SHUFFLE("2,12,5,3", "2,3,2,2,3,5", "0,1,4,2,5,3", "2,3,6,10"), "do more");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(merged_axes_are_transposed_as_they_are),
        cmocka_unit_test(pixel_shuffles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
