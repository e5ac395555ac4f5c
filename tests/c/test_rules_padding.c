#include "support/rules.h"

#define IMAGE "(x: f32[N,2,H,6]) "
#define PADDED "Pad(x, [0,0,1,0,0,0,1,1])"
#define W "random(f32[3,2,3,3])"
#define POOL "kernel_shape=[3,3]"
#define DECONV "ConvTranspose<strides=[2,2]>(x, random(f32[2,3,3,3]))"

static void convolutions_take_pads(void **state) {
    (void)state;
    EXPECT_FIRES("pad-fusion", IMAGE "return Conv<pads=[1,0,0,2]>(" PADDED ", " W ", random(f32[3]))",
                 "return Conv<pads=[2,0,1,3]>(x, f32[3,2,3,3], f32[3])");
    EXPECT_FIRES("pad-fusion", IMAGE "return Conv<auto_pad=\"VALID\">(Pad(x, [1,2], 0.0, [-1]), " W ")",
                 "return Conv<pads=[0,1,0,2]>(x, f32[3,2,3,3])");
    EXPECT_FIRES("pad-fusion", "(x: f32[1,4,5,2]) return Conv<channels_last=1>(Pad(x, [0,1,2,0,0,3,4,0]), " W ")",
                 "return Conv<channels_last=1, pads=[1,2,3,4]>(x, f32[3,2,3,3])");
}

static void pads_are_followed_through_movers(void **state) {
    (void)state;
    EXPECT_FIRES("pad-fusion",
                 "(x: f32[N,2,6]) return Conv(Reshape(Pad(x, [0,0,1,0,0,2]), [-1,2,1,9]), random(f32[3,2,1,3]))",
                 "return Conv<pads=[0,1,0,2]>(Reshape(x, [-1,2,1,6]), f32[3,2,1,3])");
    EXPECT_FIRES("pad-fusion",
                 "(x: f32[N,H,W,2]) return Conv(Transpose<perm=[0,3,1,2]>(Pad(x, [0,1,2,0,0,3,4,0])), " W ")",
                 "return Conv<pads=[1,2,3,4]>(Transpose<perm=[0,3,1,2]>(x), f32[3,2,3,3])");
    EXPECT_DECLINES("pad-fusion", "(x: f32[N,2,6]) return Conv(Reshape(Pad(x, [0,0,1,0,0,2]), [-1,2,3,3]), " W ")",
                    "splits or merges");
    EXPECT_DECLINES("pad-fusion",
                    "(x: f32[2,T,S,1]) p = Pad(x, [0,0,1,0,0,0,2,0]) s = Concat<axis=0>([1], Shape<end=3>(p))"
                    "return Conv(Reshape(p, s), " W ")",
                    "computes its target");
}

static void other_pads_stay(void **state) {
    (void)state;
    EXPECT_DECLINES("pad-fusion", IMAGE "return Conv(Pad<mode=\"edge\">(x, [0,0,1,1,0,0,1,1]), " W ")", "no known");
    EXPECT_DECLINES("pad-fusion", "(x: f32[1,2,4,4], k: f32[]) return Conv(Pad(x, [0,0,1,1,0,0,1,1], k), " W ")",
                    "no known");
    EXPECT_DECLINES("pad-fusion", IMAGE "return Conv(Pad(x, [0,0,1,1,0,0,1,1], 1.0), " W ")", "another value");
    EXPECT_DECLINES("pad-fusion", IMAGE "return Conv<auto_pad=\"SAME_LOWER\">(" PADDED ", " W ")", "works out");
    EXPECT_DECLINES("pad-fusion", IMAGE "return Conv(Pad(x, [0,0,1,-1,0,0,1,1]), " W ")", "crops");
    EXPECT_DECLINES("pad-fusion", IMAGE "return Conv(Pad(x, [0,1,0,0,0,0,0,0]), random(f32[3,3,1,1]))", "spatial");
}

static void pools_take_pads(void **state) {
    (void)state;
    EXPECT_FIRES("pad-fusion", IMAGE "return MaxPool<" POOL ">(Pad(x, [0,0,1,0,0,0,1,1], -inf))",
                 "return MaxPool<" POOL ", pads=[1,0,1,1]>(x)");
    EXPECT_FIRES("pad-fusion", IMAGE "return MaxPool<" POOL ">(Pad(Relu(x), [0,0,1,0,0,0,1,1]))",
                 "return MaxPool<" POOL ", pads=[1,0,1,1]>(Relu(x))");
    EXPECT_FIRES("pad-fusion", IMAGE "return MaxPool<" POOL ">(Pad(Clip(x, 0.0, 6.0), [0,0,1,0,0,0,1,1]))",
                 "return MaxPool<" POOL ", pads=[1,0,1,1]>(Clip(x, 0.0, 6.0))");
    EXPECT_FIRES("pad-fusion", IMAGE "return AveragePool<" POOL ">(" PADDED ")",
                 "return AveragePool<" POOL ", pads=[1,0,1,1], count_include_pad=1>(x)");
}

static void pools_that_would_differ_keep_pads(void **state) {
    (void)state;
    EXPECT_DECLINES("pad-fusion", IMAGE "return MaxPool<" POOL ">(" PADDED ")", "another value");
    EXPECT_DECLINES("pad-fusion", IMAGE "return AveragePool<" POOL ", pads=[1,1,1,1]>(" PADDED ")", "does not count");
    EXPECT_DECLINES("pad-fusion", IMAGE "return AveragePool<" POOL ", ceil_mode=1>(" PADDED ")", "ceil_mode");
    EXPECT_DECLINES("pad-fusion", IMAGE "return MaxPool<" POOL ">(Pad(Relu(x), [0,0,3,0,0,0,0,0]))", "nothing but");
    EXPECT_DECLINES("pad-fusion", IMAGE "y, i = MaxPool<" POOL ">(Pad(x, [0,0,1,0,0,0,1,1], -inf)) return y, i",
                    "indices");
}

static void transposed_convolutions_take_crops(void **state) {
    (void)state;
    EXPECT_FIRES("crop-fusion", "(x: f32[N,2,3,6]) return Slice(" DECONV ", [1,0], [-2,12], [2,3])",
                 "return ConvTranspose<strides=[2,2], pads=[1,0,2,1]>(x, f32[2,3,3,3])");
    EXPECT_DECLINES("crop-fusion", IMAGE "y = " DECONV "return Slice(y, [1], [9], [3]), y", "needed elsewhere");
    EXPECT_DECLINES("crop-fusion", IMAGE "return Slice(" DECONV ", [1], [9], [3], [2])", "skips");
    EXPECT_DECLINES("crop-fusion", IMAGE "return Slice(" DECONV ", [1], [3], [1])", "spatial");
    EXPECT_DECLINES("crop-fusion", IMAGE "return Slice(" DECONV ", [1], [4], [2])", "unknown amounts");
    EXPECT_DECLINES("crop-fusion",
                    IMAGE
                    "return Slice(ConvTranspose<auto_pad=\"SAME_UPPER\">(x, random(f32[2,3,3,3])), [1], [4], [3])",
                    "works out");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(convolutions_take_pads),
        cmocka_unit_test(pads_are_followed_through_movers),
        cmocka_unit_test(other_pads_stay),
        cmocka_unit_test(pools_take_pads),
        cmocka_unit_test(pools_that_would_differ_keep_pads),
        cmocka_unit_test(transposed_convolutions_take_crops),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
