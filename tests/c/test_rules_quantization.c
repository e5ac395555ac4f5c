#include "support/rules.h"

#define BYTES "(q: u8[1,2,8,8] = random(u8[1,2,8,8], 0, 256)) "
#define REALS "(x: f32[256] = random(f32[256], -9, 9)) "
#define DQ "DequantizeLinear(q, 0.1, u8[]{7})"
#define BY_AXIS ", [0.1,0.3], u8[2]{7,9})"

static void round_trips_go(void **state) {
    (void)state;
    EXPECT_FIRES("requantize", BYTES "return BitwiseNot(QuantizeLinear(" DQ ", 0.1, u8[]{7}))", "return BitwiseNot(q)");
    EXPECT_FIRES("requantize", BYTES "return BitwiseNot(QuantizeLinear<axis=-3>(DequantizeLinear(q" BY_AXIS BY_AXIS ")",
                 "return BitwiseNot(q)");
    EXPECT_FIRES("requantize",
                 BYTES "return QuantizeLinear(Transpose(MaxPool<kernel_shape=[2,2]>(" DQ ")), 0.1, u8[]{7})",
                 "return Transpose(MaxPool<kernel_shape=[2,2]>(q))");
}

static void conversions_stay(void **state) {
    (void)state;
    EXPECT_DECLINES("requantize", BYTES "return QuantizeLinear(" DQ ", 0.2, u8[]{7})", "differ");
    EXPECT_DECLINES("requantize", BYTES "return QuantizeLinear(" DQ ", 0.1)", "differ");
    EXPECT_DECLINES("requantize", BYTES "return QuantizeLinear(DequantizeLinear(q, 0.1), 0.1, i8[]{0})", "differ");
    EXPECT_DECLINES("requantize", "(q: u8[2,2]) return QuantizeLinear<axis=0>(DequantizeLinear(q" BY_AXIS BY_AXIS,
                    "differ");
    EXPECT_DECLINES("requantize", BYTES "return QuantizeLinear(DequantizeLinear(q, 1e37), 1e37)", "inexact");
    EXPECT_DECLINES("requantize", "(q: u8[2,2]) return QuantizeLinear(Transpose(DequantizeLinear(q" BY_AXIS ")" BY_AXIS,
                    "one scale");
    EXPECT_DECLINES("requantize", BYTES "return QuantizeLinear(MaxPool<kernel_shape=[2,2]>(" DQ "), 0.1, u8[]{7})",
                    NULL, .target = WRITING, .opset = 11);
}

static void clamps_that_saturation_covers_go(void **state) {
    (void)state;
    EXPECT_FIRES("saturation", REALS "return QuantizeLinear(Relu(x), 0.5)", "return QuantizeLinear(x, 0.5)");
    EXPECT_FIRES("saturation", REALS "return QuantizeLinear(Clip(x, 0.0, 6.0), 0.023529412, i8[]{-128})",
                 "return QuantizeLinear(x, 0.023529412, i8[]{-128})");
    EXPECT_DECLINES("saturation", REALS "return QuantizeLinear(Relu(x), 0.5, u8[]{1})", "narrower");
    EXPECT_DECLINES("saturation", REALS "return QuantizeLinear(Clip(x, 0.0, 6.0), 0.025)", "narrower");
    EXPECT_DECLINES("saturation", "(x: f32[3,2]) return QuantizeLinear(Relu(x)" BY_AXIS, "single constants");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(round_trips_go),
        cmocka_unit_test(conversions_stay),
        cmocka_unit_test(clamps_that_saturation_covers_go),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
