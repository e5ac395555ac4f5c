#include "ir/dtype.h"

const DTypeInfo dtype_info[DT_COUNT] = {
    [DT_UNKNOWN] = {"unknown", "?", 0, 0},
    [DT_F32] = {"float32", "f32", 4, 32},
    [DT_U8] = {"uint8", "u8", 1, 8},
    [DT_I8] = {"int8", "i8", 1, 8},
    [DT_U16] = {"uint16", "u16", 2, 16},
    [DT_I16] = {"int16", "i16", 2, 16},
    [DT_I32] = {"int32", "i32", 4, 32},
    [DT_I64] = {"int64", "i64", 8, 64},
    [DT_STRING] = {"string", "string", sizeof(String), 0},
    [DT_BOOL] = {"bool", "bool", 1, 8},
    [DT_F16] = {"float16", "f16", 2, 16},
    [DT_F64] = {"float64", "f64", 8, 64},
    [DT_U32] = {"uint32", "u32", 4, 32},
    [DT_U64] = {"uint64", "u64", 8, 64},
    [DT_C64] = {"complex64", "c64", 8, 64},
    [DT_C128] = {"complex128", "c128", 16, 128},
    [DT_BF16] = {"bfloat16", "bf16", 2, 16},
    [DT_F8E4M3FN] = {"float8_e4m3fn", "f8e4m3fn", 1, 8},
    [DT_F8E4M3FNUZ] = {"float8_e4m3fnuz", "f8e4m3fnuz", 1, 8},
    [DT_F8E5M2] = {"float8_e5m2", "f8e5m2", 1, 8},
    [DT_F8E5M2FNUZ] = {"float8_e5m2fnuz", "f8e5m2fnuz", 1, 8},
    [DT_U4] = {"uint4", "u4", 1, 4},
    [DT_I4] = {"int4", "i4", 1, 4},
    [DT_F4E2M1] = {"float4_e2m1fn", "f4e2m1", 1, 4},
    [DT_F8E8M0] = {"float8_e8m0fnu", "f8e8m0", 1, 8},
    [DT_U2] = {"uint2", "u2", 1, 2},
    [DT_I2] = {"int2", "i2", 1, 2},
    [DT_F6E2M3] = {"float6_e2m3fn", "f6e2m3", 1, 6},
    [DT_F6E3M2] = {"float6_e3m2fn", "f6e3m2", 1, 6},
};

DType dtype_from_shorthand(const char *text, size_t length) {
    for (DType dtype = DT_F32; dtype < DT_COUNT; dtype++) {
        const char *shorthand = dtype_info[dtype].shorthand;
        if (shorthand[0] == text[0] && !strncmp(shorthand, text, length) && !shorthand[length]) return dtype;
    }
    return DT_UNKNOWN;
}

int64_t dtype_int_min(DType dtype) { return dtype_is_signed(dtype) ? -dtype_int_max(dtype) - 1 : 0; }

int64_t dtype_int_max(DType dtype) {
    const int magnitude_bits = dtype_info[dtype].bits - dtype_is_signed(dtype);
    return magnitude_bits >= 63 ? INT64_MAX : (INT64_C(1) << magnitude_bits) - 1;
}
