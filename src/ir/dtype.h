/* Element types. The numbers are ONNX's. In memory an element narrower than a byte takes a whole byte. */
#pragma once

#include "base/util.h"

typedef enum {
    DT_UNKNOWN,
    DT_F32,
    DT_U8,
    DT_I8,
    DT_U16,
    DT_I16,
    DT_I32,
    DT_I64,
    DT_STRING,
    DT_BOOL,
    DT_F16,
    DT_F64,
    DT_U32,
    DT_U64,
    DT_C64,
    DT_C128,
    DT_BF16,
    DT_F8E4M3FN,
    DT_F8E4M3FNUZ,
    DT_F8E5M2,
    DT_F8E5M2FNUZ,
    DT_U4,
    DT_I4, /* sign-extended to its byte, as is DT_I2 */
    DT_F4E2M1,
    DT_F8E8M0,
    DT_U2,
    DT_I2,
    DT_F6E2M3,
    DT_F6E3M2,
    DT_COUNT,
} DType;

/* An element of a string tensor. It is moved by copying, so the bytes must outlive every tensor that holds it. */
typedef struct {
    const char *data;
    size_t length;
} String;

/* Sets of types, a bit for each. */
typedef uint32_t DTypeSet;
enum {
    HALF_TYPES = BIT(DT_F16) | BIT(DT_BF16),
    FLOAT_TYPES = BIT(DT_F32) | BIT(DT_F64) | HALF_TYPES,
    NARROW_FLOAT_TYPES = BIT(DT_F8E4M3FN) | BIT(DT_F8E4M3FNUZ) | BIT(DT_F8E5M2) | BIT(DT_F8E5M2FNUZ) | BIT(DT_F4E2M1) |
                         BIT(DT_F8E8M0) | BIT(DT_F6E2M3) | BIT(DT_F6E3M2),
    SIGNED_TYPES = BIT(DT_I8) | BIT(DT_I16) | BIT(DT_I32) | BIT(DT_I64),
    UNSIGNED_TYPES = BIT(DT_U8) | BIT(DT_U16) | BIT(DT_U32) | BIT(DT_U64),
    NARROW_INT_TYPES = BIT(DT_U4) | BIT(DT_I4) | BIT(DT_U2) | BIT(DT_I2),
    INT_TYPES = SIGNED_TYPES | UNSIGNED_TYPES,
    NUMBER_TYPES = FLOAT_TYPES | INT_TYPES,
    INDEX_TYPES = BIT(DT_I32) | BIT(DT_I64),
    BYTE_TYPES = BIT(DT_I8) | BIT(DT_U8),
};

typedef struct {
    const char *name;      /* as NumPy spells it: messages use this one */
    const char *shorthand; /* in signatures and the text form */
    int size, bits;        /* bytes in memory; bits in a file */
} DTypeInfo;
extern const DTypeInfo dtype_info[DT_COUNT];

static inline const char *dtype_name(DType dtype) { return dtype_info[dtype].name; }
static inline size_t dtype_size(DType dtype) { return (size_t)dtype_info[dtype].size; }
static inline bool dtype_in(DType dtype, DTypeSet set) { return BIT(dtype) & set; }
static inline bool dtype_is_float(DType dtype) { return dtype_in(dtype, FLOAT_TYPES | NARROW_FLOAT_TYPES); }
static inline bool dtype_is_int(DType dtype) { return dtype_in(dtype, INT_TYPES | NARROW_INT_TYPES); }
static inline bool dtype_is_signed(DType dtype) { return dtype_in(dtype, SIGNED_TYPES | BIT(DT_I4) | BIT(DT_I2)); }
/* Whether a number from a file or an attribute names a type. */
static inline bool dtype_exists(int64_t number) { return number > DT_UNKNOWN && number < DT_COUNT; }

/* DT_UNKNOWN if there is none. */
DType dtype_from_shorthand(const char *text, size_t length);
/* The range of an integer type; that of u64 stops at INT64_MAX. */
int64_t dtype_int_min(DType dtype);
int64_t dtype_int_max(DType dtype);
