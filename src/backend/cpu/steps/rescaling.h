/* The nodes that an integer product does on its way out. Each stage may be missing:
 *
 *     Add, Cast, Mul, [epilogue, QuantizeLinear, DequantizeLinear,] epilogue, QuantizeLinear
 *
 * The addend of the last epilogue may come through a DequantizeLinear. */
#pragma once

#include "backend/cpu/steps/coding.h"
#include "backend/cpu/steps/epilogue.h"

/* The inputs of ConvInteger and MatMulInteger. */
enum { PRODUCT_X, PRODUCT_W, PRODUCT_X_ZERO, PRODUCT_W_ZERO };

/* Whether the node is `op`, on bytes with one zero point, and on constant weights whose sums fit in 32 bits. */
bool is_integer_product(const Node *node, const OpDef *op);
/* The zero point of a column's weights. */
int weight_zero(const Node *product, int64_t column);

/* For a region whose seed is such a product. */
bool rescaling_takes_producer(const Region *region, const Node *producer);
bool rescaling_takes_consumer(const Region *region, const Node *consumer);

typedef struct RescalingNodes RescalingNodes;
const RescalingNodes *compile_rescaling(CompileCtx *c, const Region *region);

typedef struct {
    const Machine *machine;
    const RescalingNodes *nodes;
    const Tensor *x, *x_zero, *offsets, *scales, *bias, *late_bias, *addend, *operand, *y;
} RescalingPlan;

RescalingPlan plan_rescaling(PlanCtx *c, const Region *region, const RescalingNodes *nodes);
/* The coding of the product's input, with a scale of 1. */
Coding input_coding(const RescalingPlan *plan);
/* All but what the weights add, and where in the output it goes. */
Rescaling bound_rescaling(const RescalingPlan *plan);
/* Gives the output from this row on, in the columns that `rescaling` has been given. */
void multiply_rescaled(const RescalingPlan *plan, const BytePanel *panel, Rescaling *rescaling, int64_t row);
