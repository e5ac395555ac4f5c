#include "backend/cpu/steps/point_function.h"

#include <math.h>

/* A parameter is the named attribute if there is one, or else the value. */
static const struct {
    const OpDef *op;
    PointOp instruction;
    int arity;
    float alpha, beta;
    const char *alpha_name, *beta_name;
} instructions[] = {
    {&op_Add, POINT_ADD, 2},
    {&op_Mul, POINT_MUL, 2},
    {&op_Sub, POINT_SUB, 2},
    {&op_Div, POINT_DIV, 2},
    {&op_Sum, POINT_ADD, 2},
    {&op_Pow, POINT_POW, 2},
    {&op_Min, POINT_MIN, 2},
    {&op_Max, POINT_MAX, 2},
    {&op_PRelu, POINT_PRELU, 2},
    {&op_Equal, POINT_EQUAL, 2},
    {&op_Less, POINT_LESS, 2},
    {&op_LessOrEqual, POINT_LESS_EQUAL, 2},
    {&op_Greater, POINT_GREATER, 2},
    {&op_GreaterOrEqual, POINT_GREATER_EQUAL, 2},
    {&op_And, POINT_MUL, 2},
    {&op_Or, POINT_MAX, 2},
    {&op_Where, POINT_WHERE, 3},
    {&op_Not, POINT_IS_ZERO, 1},
    {&op_IsNaN, POINT_IS_NAN, 1},
    {&op_Relu, POINT_CLAMP, 1, 0, INFINITY},
    {&op_Clip, POINT_CLAMP, 1, -INFINITY, INFINITY},
    {&op_Neg, POINT_NEG, 1},
    {&op_Abs, POINT_ABS, 1},
    {&op_Sqrt, POINT_SQRT, 1},
    {&op_Reciprocal, POINT_RECIPROCAL, 1},
    {&op_Sign, POINT_SIGN, 1},
    {&op_Round, POINT_ROUND, 1},
    {&op_Floor, POINT_FLOOR, 1},
    {&op_Ceil, POINT_CEIL, 1},
    {&op_Exp, POINT_EXP, 1},
    {&op_Log, POINT_LOG, 1},
    {&op_Erf, POINT_ERF, 1},
    {&op_Sin, POINT_SIN, 1},
    {&op_Cos, POINT_COS, 1},
    {&op_Atan, POINT_ATAN, 1},
    {&op_Tanh, POINT_TANH, 1},
    {&op_Sigmoid, POINT_SIGMOID, 1},
    {&op_Softplus, POINT_SOFTPLUS, 1},
    {&op_Softsign, POINT_SOFTSIGN, 1},
    {&op_Mish, POINT_MISH, 1},
    {&op_Gelu, POINT_GELU, 1},
    {&op_Swish, POINT_SWISH, 1, 1, 0, "alpha"},
    {&op_HardSigmoid, POINT_HARD_SIGMOID, 1, 0.2f, 0.5f, "alpha", "beta"},
    {&op_HardSwish, POINT_HARD_SWISH, 1, 1.0f / 6, 0.5f},
    {&op_LeakyRelu, POINT_LEAKY_RELU, 1, 0.01f, 0, "alpha"},
    {&op_Elu, POINT_ELU, 1, 1, 1, "alpha"},
    {&op_Celu, POINT_CELU, 1, 1, 0, "alpha"},
    {&op_ThresholdedRelu, POINT_THRESHOLD, 1, 1, 0, "alpha"},
    {&op_Selu, POINT_ELU, 1, 1.67326324f, 1.05070099f, "alpha", "gamma"},
};

/* Leaves `number` as it is if the input is omitted. */
static bool read_scalar(const Node *node, int input, float *number) {
    const Value *value = node_input(node, input);
    if (!value) return true;
    if (!is_weight(value) || value->type.constant->count != 1 || value_rank(value) > value_rank(node->in[0]))
        return false;
    *number = (float)tensor_real(value->type.constant, 0);
    return !isnan(*number);
}

static void simplify_power(const Node *node, PointNode *point) {
    float exponent = 0;
    if (!read_scalar(node, 1, &exponent)) return;
    const PointOp op = exponent == 2       ? POINT_SQUARE
                       : exponent == 3     ? POINT_CUBE
                       : exponent == 0.5f  ? POINT_ROOT
                       : exponent == -0.5f ? POINT_INVERSE_ROOT
                       : exponent == -1    ? POINT_RECIPROCAL
                                           : POINT_POW;
    if (op != POINT_POW) *point = (PointNode){{op}, 1};
}

bool point_node_of(const Node *node, PointNode *point) {
    if (!node->op || !(node->op->flags & OP_ELEMENTWISE)) return false;
    int i = 0;
    while (i < COUNT_OF(instructions) && instructions[i].op != node->op)
        i++;
    if (i == COUNT_OF(instructions)) return false;
    *point =
        (PointNode){{instructions[i].instruction, instructions[i].alpha, instructions[i].beta}, instructions[i].arity};
    PointFunction *f = &point->function;
    if (instructions[i].alpha_name) f->alpha = attr_float(node->attrs, instructions[i].alpha_name, f->alpha);
    if (instructions[i].beta_name) f->beta = attr_float(node->attrs, instructions[i].beta_name, f->beta);

    if (node->op == &op_Clip) return read_scalar(node, 1, &f->alpha) && read_scalar(node, 2, &f->beta);
    if (node->op == &op_Gelu && same_text(attr_string(node->attrs, "approximate", ""), "tanh")) f->op = POINT_GELU_TANH;
    if (node->op == &op_Pow) simplify_power(node, point);
    return node->in_count >= point->arity;
}
