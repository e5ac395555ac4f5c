/* Conversions between element types. */
#include "support/support.h"

#include <math.h>

static double through(DType dtype, double x) {
    uint64_t element;
    store_reals(dtype, &element, 1, &x);
    load_reals(dtype, &element, 1, 1, &x);
    return x;
}

static void small_floats_round_to_nearest_even(void **state) {
    (void)state;
    static const struct {
        DType dtype;
        double least, largest;
    } formats[] = {{DT_F16, 0x1p-24, 65504},      {DT_BF16, 0x1p-133, 0x1.fep127}, {DT_F8E4M3FN, 0x1p-9, 448},
                   {DT_F8E4M3FNUZ, 0x1p-10, 240}, {DT_F8E5M2, 0x1p-16, 57344},     {DT_F8E5M2FNUZ, 0x1p-17, 57344},
                   {DT_F4E2M1, 0.5, 6},           {DT_F6E2M3, 0.125, 7.5},         {DT_F6E3M2, 0.0625, 28}};
    for (int f = 0; f < COUNT_OF(formats); f++) {
        const DType dtype = formats[f].dtype;
        assert_true(minifloat_decode(dtype, 1) == formats[f].least);
        double low = 0;
        for (uint32_t bits = 1; low != formats[f].largest; bits++) {
            const double high = minifloat_decode(dtype, bits), middle = (low + high) / 2;
            assert_true(high > low && through(dtype, high) == high && through(dtype, -high) == -high);
            assert_true(through(dtype, middle) == (bits % 2 ? low : high));
            assert_true(through(dtype, nextafter(middle, 0)) == low && through(dtype, nextafter(middle, high)) == high);
            low = high;
        }
        assert_true(through(dtype, -1e300) == (dtype_size(dtype) == 2 ? -INFINITY : -low));
        assert_true(dtype_info[dtype].bits < 8 || isnan(through(dtype, NAN)));
    }
}

static void integers_truncate_and_wrap(void **state) {
    (void)state;
    static const struct {
        DType dtype;
        double given, kept;
    } cases[] = {{DT_I32, -2.9, -2}, {DT_U8, 257.5, 1}, {DT_I8, 200, -56},  {DT_U16, -1, 65535},
                 {DT_I4, 9, -7},     {DT_U2, 7, 3},     {DT_I64, NAN, 0},   {DT_I64, -INFINITY, -0x1p63},
                 {DT_BOOL, 0.25, 1}, {DT_BOOL, NAN, 1}, {DT_BOOL, -0.0, 0}, {DT_U64, 0x1.8p63, 0x1.8p63}};
    for (int i = 0; i < COUNT_OF(cases); i++)
        if (through(cases[i].dtype, cases[i].given) != cases[i].kept) fail_msg("case %d", i);
}

static void loads_take_any_stride_and_alignment(void **state) {
    (void)state;
    int32_t elements[101];
    char shifted[sizeof elements + 1];
    for (int i = 0; i < COUNT_OF(elements); i++)
        elements[i] = i * i - 50;
    memcpy(shifted + 1, elements, sizeof elements);
    for (int64_t stride = -1; stride <= 2; stride++) {
        int64_t loaded[26];
        load_ints(DT_I32, shifted + 1 + 50 * sizeof(int32_t), stride, COUNT_OF(loaded), loaded);
        for (int i = 0; i < COUNT_OF(loaded); i++)
            assert_int_equal(loaded[i], elements[50 + i * stride]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(small_floats_round_to_nearest_even),
                                       cmocka_unit_test(integers_truncate_and_wrap),
                                       cmocka_unit_test(loads_take_any_stride_and_alignment)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
