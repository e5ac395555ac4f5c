#include "support/rules.h"

#define ROWS "(q: u8[16,8] = random(u8[16,8], 0, 256)) "
#define X "DequantizeLinear(q, 0.1, u8[]{7})"
#define CODES "random(i8[8,4], -128, 128)"
#define FOUR_SCALES "[0.1,0.2,0.3,0.4]"
#define PRODUCT(x) "MatMul(" x ", DequantizeLinear(" CODES ", " FOUR_SCALES "))"
#define SIGNED "(x: f32[16,8]) q = QuantizeLinear(x, 0.01, i8[]{-3}) y = MatMulInteger(q, i8[8,1]{3}, i8[]{-3}) "

static void products_read_bytes(void **state) {
    (void)state;
    EXPECT_FIRES("integer-products", ROWS "return MatMul(" X ", DequantizeLinear(i8[8,1]{3}, 0.5))",
                 "return Mul(Cast<to=f32>(MatMulInteger(q, i8[8,1]{3,3,3,3,3,3,3,3}, u8[]{7})), 0.05)",
                 .target = RUNNING);
    EXPECT_FIRES("integer-products", "(i: i64[5]) return Gather(DequantizeLinear(u8[3]{1,2,3}, 0.5), i)",
                 "return DequantizeLinear(Gather(u8[3]{1,2,3}, i), 0.5)", .target = RUNNING);
}

static void other_products_stay(void **state) {
    (void)state;
    EXPECT_DECLINES("integer-products", ROWS "return " PRODUCT(X), NULL, .target = WRITING);
    EXPECT_DECLINES("integer-products", ROWS "return " PRODUCT("Neg(" X ")"), NULL);
    EXPECT_DECLINES("integer-products", ROWS "return " PRODUCT("DequantizeLinear(q, random(f32[8]))"), NULL);
    EXPECT_DECLINES("integer-products",
                    ROWS "return MatMul(" X ", DequantizeLinear<axis=0>(" CODES ", random(f32[8])))", NULL);
    EXPECT_DECLINES("integer-products",
                    ROWS "return MatMul(" X ", DequantizeLinear<axis=1, block_size=2>(" CODES ", random(f32[8,2])))",
                    NULL);
    EXPECT_DECLINES("integer-products",
                    ROWS "return QLinearMatMul(q, random(f32[16], 1, 2), random(u8[16], 0, 9), " CODES
                         ", 0.1, i8[]{0}, 90.0, u8[]{128})",
                    "vary by row", .target = RUNNING);
    EXPECT_DECLINES(
        "integer-products",
        "(q: u8[1,33026]) return QLinearMatMul(q, 0.1, u8[]{0}, i8[33026,1]{1}, 0.1, i8[]{0}, 9.0, u8[]{0})", "exact",
        .target = RUNNING);
    EXPECT_DECLINES("integer-products",
                    "(q: u8[1,259], w: u8[259,2]) return QLinearMatMul(q, 0.1, u8[]{0}, w, 0.1, u8[]{0}, 0.1, u8[]{0})",
                    "exact", .target = RUNNING);
}

static void signs_go_where_every_reader_allows(void **state) {
    (void)state;
    EXPECT_FIRES(
        "unsigned-codes", SIGNED "return y, DequantizeLinear(q, 0.5, i8[]{1})",
        "t0 = QuantizeLinear(x, 0.01, u8[]{125}); return MatMulInteger(t0, i8[8,1]{3,3,3,3,3,3,3,3}, u8[]{125}), "
        "DequantizeLinear(t0, 0.5, u8[]{129})",
        .target = RUNNING);
    EXPECT_DECLINES("unsigned-codes", SIGNED "return y, q", "another node", .target = RUNNING);
}

static void concat_joins_codes(void **state) {
    (void)state;
    EXPECT_FIRES("concat-codes",
                 ROWS "return QuantizeLinear(Concat<axis=1>(" X ", DequantizeLinear(q, 0.3)), 0.1, u8[]{7})",
                 "return Concat<axis=1>(q, QuantizeLinear(DequantizeLinear(q, 0.3), 0.1, u8[]{7}))", .target = RUNNING);
    EXPECT_DECLINES("concat-codes", ROWS "return QuantizeLinear(Concat<axis=1>(" X ", Cast<to=f32>(q)), 0.1)",
                    "not quantized", .target = RUNNING);
    EXPECT_DECLINES("concat-codes", ROWS "return QuantizeLinear(Concat<axis=1>(" X ", " X "), random(f32[16], 1, 2))",
                    NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_read_bytes),
        cmocka_unit_test(other_products_stay),
        cmocka_unit_test(signs_go_where_every_reader_allows),
        cmocka_unit_test(concat_joins_codes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
