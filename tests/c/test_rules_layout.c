#include "support/rules.h"

#define LAID_OUT .target = RUNNING, .assigns_layout = true
#define IMAGE "(x: f32[N,20,5,6]) "
#define CONV(x) "Conv(" x ", random(f32[20,20,1,1]))"
#define LAST(x) "Transpose<perm=[0,2,3,1]>(" x ")"
#define FIRST(x) "Transpose<perm=[0,3,1,2]>(" x ")"
#define LAST_CONV(x) "Conv<channels_last=1>(" x ", f32[20,20,1,1])"

static void convolutions_go_channels_last_for_running(void **state) {
    (void)state;
    EXPECT_FIRES("channels-last", IMAGE "return " CONV("x"), "return " FIRST(LAST_CONV(LAST("x"))), LAID_OUT);
    EXPECT_DECLINES("channels-last", IMAGE "return " CONV("x"), NULL, .target = WRITING, .assigns_layout = true);
    EXPECT_DECLINES("channels-last", IMAGE "y, i = MaxPool<kernel_shape=[2,2]>(x) return y, i", NULL, LAID_OUT);
}

static void transposes_sink_until_they_cancel(void **state) {
    (void)state;
    EXPECT_FIRES("sink-transposes", IMAGE "return " CONV("Softmax<axis=1>(" CONV("x") ")"),
                 "return " FIRST(LAST_CONV("Softmax<axis=3>(" LAST_CONV(LAST("x")) ")")), LAID_OUT);
    EXPECT_FIRES("sink-transposes", "(x: f32[2,3,4,5]) return " LAST("Tanh(" FIRST("x") ")"), "return Tanh(x)");
    EXPECT_DECLINES("sink-transposes", "(x: f32[2,3,4,5], y: f32[2,5,3,4]) return Add(" FIRST("x") ", y)", NULL);
    EXPECT_DECLINES("sink-transposes",
                    "(x: f32[2,3,4,5], a: i64[1] = [2]) return " LAST("Slice(" FIRST("x") ", [0], [1], a)"),
                    "not known");
    EXPECT_DECLINES("sink-transposes", "(x: f32[2,H,4,5]) return Reshape(" FIRST("x") ", [2,5,-1,2])", "not a product",
                    LAID_OUT);
}

static void transposed_convolutions_become_plain_ones(void **state) {
    (void)state;
    EXPECT_FIRES("untranspose-conv",
                 "(x: f32[1,7,3]) return ConvTranspose<channels_last=1, strides=[2]>(x, random(f32[3,16,2]))",
                 "return Reshape<allowzero=1>(Conv<channels_last=1, group=1, strides=[1], dilations=[1], "
                 "pads=[0,0]>(x, f32[32,3,1]), [1,14,16])",
                 LAID_OUT);
    EXPECT_DECLINES("untranspose-conv",
                    "(x: f32[1,3,T]) return ConvTranspose<output_shape=[6], strides=[2]>(x, random(f32[3,2,2]))",
                    "depends", LAID_OUT);
    EXPECT_DECLINES("untranspose-conv", "(x: f32[1,3,0]) return ConvTranspose(x, random(f32[3,2,2]))", "empty",
                    LAID_OUT);
    EXPECT_DECLINES("untranspose-conv",
                    "(x: f32[1,3,1]) return ConvTranspose<strides=[3000000]>(x, random(f32[3,2,2]))", "grow", LAID_OUT);
    EXPECT_DECLINES("untranspose-conv", "(x: f32[1,3,T]) return ConvTranspose<pads=[2,1]>(x, random(f32[3,2,2]))",
                    "remove", LAID_OUT);
}

static void narrow_convolutions_are_widened(void **state) {
    (void)state;
    EXPECT_FIRES("widen-conv", "(x: f32[1,20,3]) return Conv<channels_last=1>(x, random(f32[8,3,5]))",
                 "return Reshape<allowzero=1>(Conv<channels_last=1, group=1, strides=[2], dilations=[1], "
                 "pads=[0,1]>(x, f32[16,3,6]), [1,16,8])",
                 LAID_OUT);
    EXPECT_DECLINES("widen-conv", "(x: f32[1,3,40]) return Conv(x, random(f32[8,3,1]))", "overlap", LAID_OUT);
    EXPECT_DECLINES("widen-conv", "(x: f32[1,3,8]) return Conv(x, random(f32[8,3,5]))", "short", LAID_OUT);
}

static void taps_that_meet_only_padding_go(void **state) {
    (void)state;
    EXPECT_FIRES("trim-taps", "(x: f32[N,2,1,6]) return Conv<pads=[1,1,1,1]>(x, random(f32[3,2,3,3]))",
                 "return Conv<pads=[0,1,0,1]>(x, f32[3,2,1,3])", .target = RUNNING);
    EXPECT_FIRES("trim-taps",
                 "(x: f32[N,2,4]) return Conv<auto_pad=\"SAME_UPPER\", dilations=[6]>(x, random(f32[3,2,3]))",
                 "return Conv<dilations=[6], pads=[0,0]>(x, f32[3,2,1])", .target = RUNNING);
    EXPECT_DECLINES("trim-taps", "(x: f32[1,1,1]) return Conv<pads=[1,1]>(x, f32[1,1,3]{inf,1,1})", "finite",
                    .target = RUNNING);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(convolutions_go_channels_last_for_running),
        cmocka_unit_test(transposes_sink_until_they_cancel),
        cmocka_unit_test(transposed_convolutions_become_plain_ones),
        cmocka_unit_test(narrow_convolutions_are_widened),
        cmocka_unit_test(taps_that_meet_only_padding_go),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
