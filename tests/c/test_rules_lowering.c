/* test_kernels_passes.c compares the values of these rules on drawn models. */
#include "support/rules.h"

static void log_sum_exp_becomes_a_maximum_and_a_sum(void **state) {
    (void)state;
    const char *model = "(x: f32[3,4]) return ReduceLogSumExp<keepdims=0>(x, [1])";
    EXPECT_FIRES("lower-log-sum-exp", model,
                 "t0 = Clip(ReduceMax<keepdims=1>(x, [1]), -3.4028235e+38, 3.4028235e+38); "
                 "return Squeeze(Add(Log(ReduceSum<keepdims=1>(Exp(Sub(x, t0)), [1])), t0), [1])",
                 .target = RUNNING);
    EXPECT_DECLINES("lower-log-sum-exp", model, NULL, .target = WRITING);
    EXPECT_DECLINES("lower-log-sum-exp", "(x: f32[3,4], a: i64[1] = [1]) return ReduceLogSumExp(x, a)", "not known",
                    .target = RUNNING);
}

static void bytes_are_interpolated_as_floats(void **state) {
    (void)state;
    const char *model = "(x: u8[2,6]) return Resize<mode=\"linear\">(x, _, [1.0,2.0])";
    EXPECT_FIRES("lower-byte-resize", model,
                 "return Cast<to=u8>(Clip(Round(Resize<mode=\"linear\">(Cast<to=f32>(x), _, f32[2])), 0.0, 255.0))",
                 .target = RUNNING);
    EXPECT_DECLINES("lower-byte-resize", model, NULL, .target = WRITING);
    EXPECT_DECLINES("lower-byte-resize", "(x: u8[2,6]) return Resize(x, _, [1.0,2.0])", "only moves",
                    .target = RUNNING);
}

static void other_windows_stay_as_they_are(void **state) {
    (void)state;
    EXPECT_DECLINES("lower-deform-conv", "(x: f32[1,2,5], o: f32[1,2,4]) return DeformConv(x, random(f32[3,2,2]), o)",
                    "two axes", .target = RUNNING);
    EXPECT_DECLINES("lower-lrn", "(x: f32[1,20,3]) return LRN<size=17>(x)", "too wide", .target = RUNNING);
}

static void blocks_between_convolutions_are_one_copy(void **state) {
    (void)state;
    EXPECT_FIRES("lower-blocks",
                 "(x: f32[1,20,5,6]) y = DepthToSpace<blocksize=2>(Conv(x, random(f32[80,20,1,1]))) "
                 "return Conv(Relu(y), random(f32[20,20,1,1]))",
                 "return Transpose<perm=[0,3,1,2]>(Conv<channels_last=1>(Relu(Reshape<allowzero=1>("
                 "Transpose<perm=[0,1,3,2,4,5]>(Reshape(Conv<channels_last=1>("
                 "Transpose<perm=[0,2,3,1]>(x), f32[80,20,1,1]), [1,5,6,2,2,20])), [1,10,12,20])), f32[20,20,1,1]))",
                 .target = RUNNING, .assigns_layout = true);
    EXPECT_DECLINES("lower-blocks", "(x: f32[1,4,2,3]) return DepthToSpace<blocksize=2>(Relu(x))", "will not be",
                    .target = RUNNING);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(log_sum_exp_becomes_a_maximum_and_a_sum),
        cmocka_unit_test(bytes_are_interpolated_as_floats),
        cmocka_unit_test(blocks_between_convolutions_are_one_copy),
        cmocka_unit_test(other_windows_stay_as_they_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
