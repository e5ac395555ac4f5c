#include "ops/quant/coded_matrix.h"

#include "ops/ops.h"

enum { DEPTH_STEP = 8, MOST_ROWS = 8 };

static bool has_few_rows(const Value *x) {
    if (value_rank(x) < 1) return false;
    int64_t rows = 1;
    for (int i = 0; i < value_rank(x) - 1 && rows <= MOST_ROWS; i++)
        rows *= dim_is_const(x->type.shape.dims[i]) ? min_i64(x->type.shape.dims[i], MOST_ROWS + 1) : 1;
    return rows <= MOST_ROWS;
}

static bool is_coded_constant(const Node *dequantize) {
    for (int i = 0; i < dequantize->in_count; i++)
        if (dequantize->in[i] && (!is_const(dequantize->in[i]) || dequantize->in[i]->producer)) return false;
    return dtype_in(dequantize->in[0]->type.dtype, BYTE_TYPES | NARROW_INT_TYPES) &&
           value_rank(dequantize->in[0]) == 2 && dequantize->in[0]->type.constant->count &&
           dequantize->in[1]->type.dtype == DT_F32;
}

bool match_coded_matrix(const Node *node, CodedMatrix *m) {
    if (node->op != &op_MatMul || node->in[0]->type.dtype != DT_F32 || !has_few_rows(node->in[0])) return false;
    *m = (CodedMatrix){.transpose = producer_if(node->in[1], &op_Transpose)};
    const Value *reals = m->transpose ? m->transpose->in[0] : node->in[1];
    m->dequantize = producer_if(reals, &op_DequantizeLinear);
    if (!m->dequantize || !has_one_use(reals) || !has_one_use(node->in[1]) || !is_coded_constant(m->dequantize))
        return false;
    const Value *zeros = node_input(m->dequantize, 2);
    m->codes = m->dequantize->in[0]->type.constant;
    m->scales = m->dequantize->in[1]->type.constant;
    m->zeros = zeros ? zeros->type.constant : NULL;

    const int depth_axis = m->transpose && ints_at(attr_ints(m->transpose->attrs, "perm"), 0, 1) != 0;
    m->block = m->depth = m->codes->shape.dims[depth_axis];
    m->columns = m->codes->shape.dims[!depth_axis];
    m->depth_stride = depth_axis ? 1 : m->columns;
    m->column_stride = depth_axis ? m->depth : 1;
    if (m->scales->count > 1) {
        const int64_t block = attr_int(m->dequantize->attrs, "block_size", 0);
        const bool is_along_depth = (attr_int(m->dequantize->attrs, "axis", 1) & 1) == depth_axis;
        if (is_along_depth != (block > 0)) return false;
        if (block) m->block = min_i64(block, m->depth);
        m->block_stride = m->depth_stride;
        m->parameter_column_stride = depth_axis ? ceil_div(m->depth, m->block) : 1;
    }
    return m->block == m->depth || m->block % DEPTH_STEP == 0;
}
