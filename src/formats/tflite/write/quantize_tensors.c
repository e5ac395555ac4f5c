/* The parameters of quantized tensors. ONNX mixes uint8 and int8 freely, which no kernel of TFLite's does. */
#include "formats/tflite/write/quantize.h"

#include <math.h>

enum { HALF_RANGE = 128 };

const Quantization *read_quantization(Arena *arena, const Node *node) {
    if (node->op != &op_QuantizeLinear && node->op != &op_DequantizeLinear) return NULL;
    const bool decodes = node->op == &op_DequantizeLinear, has_weights = decodes && is_const(node->in[0]);
    const Value *integers = decodes ? node->in[0] : node->out[0], *reals = decodes ? node->out[0] : node->in[0];
    const Value *zero_point = node_input(node, 2);
    const Tensor *scales = node->in[1]->type.constant;
    if (!scales || (zero_point && !is_const(zero_point)) || attr_int(node->attrs, "block_size", 0)) return NULL;
    const DType dtype = integers->type.dtype;
    if (reals->type.dtype != DT_F32 || !(dtype_in(dtype, BYTE_TYPES) || (dtype == DT_I16 && scales->count == 1)))
        return NULL;
    if (scales->count != 1 && (!has_weights || !scales->count)) return NULL;

    float *factors = NEW_ARRAY(arena, float, scales->count);
    int64_t *zero_points = NEW_ARRAY(arena, int64_t, scales->count);
    for (int64_t i = 0; i < scales->count; i++) {
        factors[i] = (float)tensor_real(scales, i);
        if (zero_point) zero_points[i] = tensor_int(zero_point->type.constant, i % zero_point->type.constant->count);
        if (!isnormal(factors[i]) || factors[i] < 0 || (dtype == DT_I16 && zero_points[i])) return NULL;
    }
    const int64_t axis = scales->count > 1 ? attr_int(node->attrs, "axis", 1) : 0;
    const Quantization read = {(int)scales->count, (int)(axis < 0 ? axis + value_rank(integers) : axis), factors,
                               zero_points};
    return arena_copy(arena, &read, sizeof read);
}

bool is_symmetric(const Quantization *quantization, DType dtype) {
    for (int i = 0; i < quantization->count; i++)
        if (quantization->zero_points[i] != (dtype == DT_U8 ? HALF_RANGE : 0)) return false;
    return true;
}

static bool is_filter(const Use *use) {
    const OpDef *op = use->user->op;
    return use->index == 1 && (op == builtin_op(BUILTIN_CONV_2D) || op == builtin_op(BUILTIN_DEPTHWISE_CONV_2D) ||
                               op == builtin_op(BUILTIN_FULLY_CONNECTED) || op == builtin_op(BUILTIN_TRANSPOSE_CONV));
}

DType choose_bytes(Arena *arena, const Graph *graph) {
    DType chosen = DT_U8;
    FOR_EACH_NODE (node, graph) {
        const Quantization *own = node->op == &op_DequantizeLinear ? read_quantization(arena, node) : NULL;
        if (!own) continue;
        const DType dtype = node->in[0]->type.dtype;
        if (own->count == 1 && is_filter(node->out[0]->uses) && !is_symmetric(own, dtype)) return DT_U8;
        if (dtype != DT_U8 || own->count > 1) chosen = DT_I8;
    }
    return chosen;
}

Value *build_quantized(Quantizer *q, Node *before, Value *x, DType dtype, const Quantization *quantization) {
    Builder b = builder_before(q->diag, before);
    Value *y = emit(&b, BUILTIN_QUANTIZE, NO_OPTIONS, VALUES(x), dtype, shape_of(x));
    set_quantization(q, y, quantization);
    mark_aware(q, y->producer);
    return y;
}

static const Quantization *shifted(Quantizer *q, const Quantization *old) {
    Quantization *quantization = arena_copy(q->arena, old, sizeof *old);
    int64_t *zero_points = NEW_ARRAY(q->arena, int64_t, old->count);
    for (int i = 0; i < old->count; i++)
        zero_points[i] = old->zero_points[i] + (q->bytes == DT_U8 ? HALF_RANGE : -HALF_RANGE);
    quantization->zero_points = zero_points;
    return quantization;
}

static bool is_aware(const Quantizer *q, const Node *node) { return map_get_pointer(&q->aware, node); }

static bool is_odd(const Quantizer *q, const Value *value) {
    return value && dtype_in(value->type.dtype, BYTE_TYPES) && value->type.dtype != q->bytes &&
           quantization_of(q->lowered, value);
}

static Value *build_shifted(Quantizer *q, Node *reader, Value *x) {
    const Quantization *quantization = shifted(q, quantization_of(q->lowered, x));
    if (!is_const(x)) return build_quantized(q, reader, x, q->bytes, quantization);
    Tensor tensor = tensor_copy(reader->graph->module->weights, x->type.constant);
    tensor.dtype = q->bytes;
    for (int64_t i = 0; i < tensor.count; i++)
        ((uint8_t *)tensor.data)[i] ^= HALF_RANGE;
    Value *y = graph_constant(reader->graph, &tensor);
    y->name = x->name;
    set_quantization(q, y, quantization);
    return y;
}

/* Those who read the bare integers get them back as they were. */
static void shift_result(Quantizer *q, Value *y) {
    const Quantization *old = quantization_of(q->lowered, y);
    const DType dtype = y->type.dtype;
    y->type.dtype = q->bytes;
    set_quantization(q, y, shifted(q, old));
    Value *restored = NULL;
    for (Use *use = y->uses, *next; use; use = next) {
        next = use->next;
        if (is_aware(q, use->user)) continue;
        if (!restored) restored = build_quantized(q, y->producer->next, y, dtype, old);
        node_set_input(use->user, use->index, restored);
    }
}

static bool has_aware_reader(const Quantizer *q, const Value *value) {
    FOR_EACH_USE (use, value)
        if (is_aware(q, use->user)) return true;
    return false;
}

void unify_bytes(Quantizer *q, Graph *graph) {
    for (Node *node = graph->first, *next; node != graph->sink; node = next) {
        next = node->next;
        if (!is_aware(q, node)) continue;
        /* These two take either type, but DEQUANTIZE has no uint8 with several scales. */
        const bool converts = builtin_code(node) == BUILTIN_QUANTIZE || builtin_code(node) == BUILTIN_DEQUANTIZE;
        for (int i = 0; i < node->in_count; i++)
            if (is_odd(q, node->in[i]) && (!converts || (q->bytes == DT_I8 && is_const(node->in[i]))))
                node_set_input(node, i, build_shifted(q, node, node->in[i]));
        for (int i = 0; i < node->out_count; i++)
            if (is_odd(q, node->out[i]) && (!converts || has_aware_reader(q, node->out[i])))
                shift_result(q, node->out[i]);
    }
}
