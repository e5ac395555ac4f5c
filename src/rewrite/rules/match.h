/* Questions that many rules ask. Each accepts a NULL value or node, and answers no, so that calls can be nested. */
#pragma once

#include "rewrite/rule.h"

static inline bool is_one_constant(const Value *value) { return is_const(value) && value->type.constant->count == 1; }
/* Whether it is a numeric or bool constant whose elements are all the same, and if so which. It may have any shape
 * but an empty one, so whoever drops it must see that it does not enlarge the result: shape_fits_within() tells. */
bool uniform_value(const Value *value, double *element);
bool is_filled_with(const Value *value, double element);
/* The same for a constant of one element. It may still raise the rank of the result. */
bool scalar_value(const Value *value, double *element);
/* Whether such a constant is `expected`, as nearly as its type and five printed digits allow. */
bool is_scalar_near(const Value *value, double expected);
/* The elements of an integer constant; NULL items for anything else. */
Ints constant_ints(const Rewriter *rw, const Value *value);
/* The same with symbolic and unknown elements, as known_dims() gives them. */
Ints symbolic_ints(const Rewriter *rw, const Value *value);
/* Whether a list is known, and is 0, 1, 2 and so on. */
bool is_ascending(Ints list);
/* For slice_resolve(), pad_resolve() and their kin. */
InferCtx rw_context(const Rewriter *rw, const Node *node);

/* The producer, if it is that operator and the value has no other reader. */
Node *sole_producer(const Value *value, const OpDef *op);
/* The producer, if it keeps the bytes of its operand. */
Node *reshaping_producer(const Value *value);
/* The value's only reader, if it is that operator. */
Node *sole_reader(const Value *value, const OpDef *op);

/* For a node of two operands, in either order. The first two set `other` to the remaining operand. */
Node *operand_from(const Node *node, const OpDef *op, Value **other);
Value *constant_operand(const Node *node, Value **other);
Value *other_operand(const Node *node, const Value *operand);

/* Whether the operator picks and places elements, whatever their type, and does no arithmetic. */
bool only_moves_elements(const OpDef *op);
/* The same, where the one output takes all its elements from input 0. */
bool moves_one_tensor(const OpDef *op);
/* Whether other runtimes have those operators for the type. */
static inline bool is_commonly_moved(DType dtype) {
    return dtype != DT_BF16 && dtype_in(dtype, NUMBER_TYPES | BIT(DT_BOOL));
}
/* Whether `value` is a tensor that may stand for `result`: they have the same element type and provably one shape. */
bool has_type_of(const Value *value, const Value *result);
/* Whether a tensor that broadcasts to `rank` axes varies along none but these. */
bool varies_only_along(const Value *value, int rank, uint32_t axes);
/* The attribute `axis`, counted from the front of input 0, or -1 if that has no known rank. */
int node_axis(const Node *node, int64_t fallback);
/* The permutation of a Transpose of known rank. `perm` holds MAX_RANK. */
bool match_transpose(const Node *node, int64_t *perm);

/* Output 0 of a node like this one, with one input changed or added. */
Value *build_with_input(Builder *b, const Node *node, int index, Value *input);
/* A constant of a static shape. */
Value *build_filled(Builder *b, DType dtype, Shape shape, double element);
/* Makes the rule build right after x is defined, for a replacement of several of its readers. */
void rw_build_after(Rewriter *rw, const Value *x);
