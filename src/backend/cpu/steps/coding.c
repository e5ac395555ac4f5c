#include "backend/cpu/steps/coding.h"

#include <math.h>

bool coding_of(const Node *node, const OpDef *op, Coding *coding) {
    if (!node || node->op != op || attr_int(node->attrs, "precision", 0)) return false;
    const bool quantizes = op == &op_QuantizeLinear;
    const Value *codes = quantizes ? node->out[0] : node->in[0], *reals = quantizes ? node->in[0] : node->out[0];
    const Value *scale = node->in[1], *zero = node_input(node, 2);
    if (!is_bytes(codes) || !is_f32(reals) || !is_f32(scale) || !is_weight(scale) || !has_one_element(scale) ||
        (zero && !is_weight(zero)))
        return false;
    *coding = (Coding){(float)tensor_real(scale->type.constant, 0), zero ? (int)tensor_int(zero->type.constant, 0) : 0,
                       codes->type.dtype == DT_I8};
    return fpclassify(coding->scale) != FP_SUBNORMAL; /* which kernels take as 0 */
}
