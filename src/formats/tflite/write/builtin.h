/* The lowered graph: a node for each builtin operator, with its options as an attribute. */
#pragma once

#include "base/map.h"
#include "formats/tflite/options.h"
#include "formats/wire/flat_builder.h"
#include "ir/builder.h"

/* Pairs of a field and its value. */
#define OPTIONS(...) INTS(__VA_ARGS__)
#define NO_OPTIONS ((Ints){0})

const OpDef *builtin_op(Builtin code);
bool is_builtin(const Node *node);
/* These take a builtin node. */
Builtin builtin_code(const Node *node);
int builtin_options_type(const Node *node);
static inline Ints builtin_options(const Node *node) { return attr_ints(node->attrs, "options"); }
int64_t builtin_option(const Node *node, FlatField field);
void set_builtin_option(Node *node, FlatField field, int64_t value);

/* The value may be NULL. */
static inline Node *made_by(const Value *value, Builtin code) { return producer_if(value, builtin_op(code)); }

/* real = scale * (integer - zero point), with one of each for the tensor, or for each position along an axis. */
typedef struct {
    int count, axis;
    const float *scales;
    const int64_t *zero_points;
} Quantization;

/* What a lowered module holds besides its graph. */
typedef struct {
    bool is_circle;
    Map quantizations; /* by Value */
    Map permutations;  /* by Value: the axes of a constant that is transposed only as it is written */
} Lowered;

static inline const Quantization *quantization_of(const Lowered *lowered, const Value *value) {
    return map_get_pointer(&lowered->quantizations, value);
}

/* False if TFLite has no such type. */
bool tensor_type_of(DType dtype, TensorType *type);
/* The oldest version of the operator that does what the node asks. */
int builtin_version(const Lowered *lowered, const Node *node);
