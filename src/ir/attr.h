/* A node's attributes: immutable named values. */
#pragma once

#include "ir/tensor.h"

/* Each kind is the letter that stands for it in OpDef.attrs. */
typedef enum {
    ATTR_INT = 'i',
    ATTR_FLOAT = 'f',
    ATTR_STRING = 's',
    ATTR_TENSOR = 't',
    ATTR_TYPE = 'y',
    ATTR_INTS = 'I',
    ATTR_FLOATS = 'F',
    ATTR_STRINGS = 'S',
} AttrKind;

typedef struct {
    const char *name;
    AttrKind kind;
    int count; /* of a list */
    union {
        int64_t integer;
        float real;
        const char *string;
        const Tensor *tensor;
        const Type *type;
        const int64_t *ints;
        const float *floats;
        const char *const *strings;
    };
} Attr;

typedef struct {
    const Attr *items;
    int count;
} Attrs;

#define NO_ATTRS ((Attrs){0})
#define ATTRS(...) ((Attrs){(const Attr[]){__VA_ARGS__}, COUNT_OF(((const Attr[]){__VA_ARGS__}))})
static inline Attr int_attr(const char *name, int64_t x) { return (Attr){name, ATTR_INT, .integer = x}; }
static inline Attr float_attr(const char *name, double x) { return (Attr){name, ATTR_FLOAT, .real = (float)x}; }
static inline Attr string_attr(const char *name, const char *x) { return (Attr){name, ATTR_STRING, .string = x}; }
static inline Attr tensor_attr(const char *name, const Tensor *x) { return (Attr){name, ATTR_TENSOR, .tensor = x}; }
static inline Attr ints_attr(const char *name, Ints x) { return (Attr){name, ATTR_INTS, x.count, .ints = x.items}; }

/* Kinds were checked against the operator's definition when the node was built. */
const Attr *attr_find(Attrs attrs, const char *name);
int64_t attr_int(Attrs attrs, const char *name, int64_t fallback);
float attr_float(Attrs attrs, const char *name, float fallback);
const char *attr_string(Attrs attrs, const char *name, const char *fallback);
Ints attr_ints(Attrs attrs, const char *name);
/* The position of a string attribute among the space-separated choices, of which the first is the default. */
Status attr_choice(Diag *diag, Attrs attrs, const char *name, const char *choices, int *choice);
/* An integer attribute that names an element type. The fallback must be among the allowed ones too. */
Status attr_dtype(Diag *diag, Attrs attrs, const char *name, DType fallback, DTypeSet allowed, DType *dtype);
/* Fails if an integer attribute is given, and is below 1. */
Status check_attr_positive(Diag *diag, Attrs attrs, const char *name);

/* A deep copy. */
Attrs attrs_copy(Arena *arena, Attrs attrs);
/* Shallow copies with one attribute set, or removed. */
Attrs attrs_with(Arena *arena, Attrs attrs, Attr attr);
Attrs attrs_without(Arena *arena, Attrs attrs, const char *name);
/* The same names with the same bits, in any order. */
bool attrs_equal(Attrs a, Attrs b);
