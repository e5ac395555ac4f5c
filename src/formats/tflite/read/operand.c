/* An operator's inputs and outputs, and small pieces that translators share. */
#include "formats/tflite/read/reader.h"

bool is_quantized(const Slot *slot) { return slot->quantization.scale && dtype_info[slot->dtype].bits <= 16; }

/* Never folded, so that a written model keeps its narrow weights. */
static Value *build_unfolded(Builder *b, const OpDef *op, Attrs attrs, Values in) {
    const bool folds = b->folds;
    b->folds = false;
    Value *y = build_outputs(b, op, attrs, in, 1)[0];
    b->folds = folds;
    return y;
}

static Value *build_rescaled(Builder *b, const OpDef *op, const Quantization *q, Value *x) {
    Value *scale = graph_constant(b->graph, q->scale);
    Value *zero = q->zero_point ? graph_constant(b->graph, q->zero_point) : NULL;
    const Attr attrs[] = {int_attr("axis", q->axis), int_attr("block_size", q->block_size)};
    const int attr_count = q->block_size ? 2 : q->scale->shape.rank;
    return build_unfolded(b, op, (Attrs){attrs, attr_count}, VALUES(x, scale, zero));
}

static bool fits_i32(const Tensor *tensor) {
    for (int64_t i = 0; i < tensor->count; i++)
        if (tensor_int(tensor, i) != (int32_t)tensor_int(tensor, i)) return false;
    return true;
}

static Value *build_real(Builder *b, Quantization q, Value *x) {
    if (!q.scale) return build_unfolded(b, &op_Cast, ATTRS(int_attr("to", DT_F32)), VALUES(x));
    if (x->type.dtype == DT_I64) { /* the bias of an int16 layer, which DequantizeLinear does not take */
        if (!is_const(x) || !fits_i32(x->type.constant))
            return EMIT(b, Mul, build_cast(b, x, DT_F32), graph_constant(b->graph, q.scale));
        x = build_cast(b, x, DT_I32);
        q.zero_point = NULL;
    }
    return build_rescaled(b, &op_DequantizeLinear, &q, x);
}

static Value *slot_real(Builder *b, Slot *slot) {
    if (slot->variable) return build_real(b, slot->quantization, slot->variable->value);
    if (!slot->real) slot->real = build_real(b, slot->quantization, slot->stored);
    return slot->real;
}

Value *slot_value(Builder *b, Slot *slot) {
    if (slot->variable) return slot->variable->value;
    return slot->is_compressed ? slot_real(b, slot) : slot->stored;
}

Value *build_stored(Builder *b, const Slot *slot, Value *real) {
    if (!is_quantized(slot) || !dtype_is_float(real->type.dtype)) return build_cast(b, real, slot->dtype);
    return build_rescaled(b, &op_QuantizeLinear, &slot->quantization, real);
}

Value *stored_in(const Operator *op, int i) { return slot_in(op, i) ? slot_value(op->b, op->in[i]) : NULL; }

Value *real_in(const Operator *op, int i) {
    return slot_in(op, i) && is_quantized(op->in[i]) ? slot_real(op->b, op->in[i]) : stored_in(op, i);
}

Values all_real_in(const Operator *op) {
    Value **values = NEW_ARRAY(op->r->scratch, Value *, op->in_count);
    for (int i = 0; i < op->in_count; i++)
        values[i] = real_in(op, i);
    return (Values){values, op->in_count};
}

/* Early converters called the int8 weights of a float layer uint8. */
static Value *signed_weights(const Operator *op, const Slot *slot, Quantization *q) {
    const bool is_hybrid = op->results[0]->dtype == DT_F32 && !slot->is_compressed;
    op->r->module->has_hybrid_layers |= is_hybrid;
    if (!is_hybrid || slot->dtype != DT_U8 || !is_const(slot->stored)) return slot->stored;
    Tensor weights = *slot->stored->type.constant;
    weights.dtype = DT_I8;
    q->zero_point = NULL;
    return graph_constant(op->b->graph, &weights);
}

Value *weights_in(const Operator *op, int i, Ints perm) {
    const Slot *slot = slot_in(op, i);
    if (!slot) return NULL;
    Quantization q = slot->quantization;
    if (slot->variable || q.block_size || (!q.scale && !slot->is_compressed))
        return perm.items ? build_transpose(op->b, real_in(op, i), perm) : real_in(op, i);
    Value *stored = signed_weights(op, slot, &q);
    for (int axis = 0; axis < perm.count; axis++)
        if (perm.items[axis] == slot->quantization.axis) q.axis = axis;
    return build_real(op->b, q, perm.items ? build_transpose(op->b, stored, perm) : stored);
}

Value *indices_in(const Operator *op, int i) { return build_cast(op->b, stored_in(op, i), DT_I64); }

Value *vector_in(const Operator *op, int i) { return build_index_vector(op->b, stored_in(op, i)); }

Status known_in(const Operator *op, int i, Ints *elements) {
    const Tensor *constant = stored_in(op, i)->type.constant;
    if (!constant) return unsupported(op->diag, "input %d computed at run time", i);
    if (!dtype_is_int(constant->dtype) || constant->count > MAX_CONTENTS)
        return fail(op->diag, "input %d is no short list of integers", i);
    *elements = (Ints){tensor_ints(op->r->scratch, constant), (int)constant->count};
    for (int j = 0; j < elements->count; j++)
        if (elements->items[j] != (int32_t)elements->items[j]) return fail(op->diag, "input %d is out of range", i);
    return OK;
}

Status known_scalar_in(const Operator *op, int i, int64_t *element) {
    Ints elements;
    TRY(known_in(op, i, &elements));
    *element = ints_at(elements, 0, 0);
    return elements.count == 1 ? OK : fail(op->diag, "input %d has %d elements, but needs one", i, elements.count);
}

static const Shape *shape_in(const Operator *op, int i) {
    const Slot *slot = op->in[i];
    const Value *value = slot->variable ? slot->variable->value : slot->stored;
    return is_ranked(&value->type) ? &value->type.shape : &slot->shape;
}

int rank_in(const Operator *op, int i) { return shape_in(op, i)->rank; }

Status size_in(const Operator *op, int i, int axis, int64_t *size) {
    const Shape *inferred = shape_in(op, i), *declared = &op->in[i]->shape;
    TRY(checked_axis(op->diag, axis, inferred->rank, &axis));
    *size = inferred->dims[axis];
    if (!dim_is_const(*size) && declared->rank == inferred->rank) *size = declared->dims[axis];
    if (!dim_is_const(*size)) return unsupported(op->diag, "a dynamic axis %d in input %d", axis, i);
    return *size > 0 && *size <= INT32_MAX ? OK : fail(op->diag, "input %d is empty, or too large", i);
}

Status check_rank_in(const Operator *op, int i, int rank) {
    if (rank_in(op, i) == rank) return OK;
    return fail(op->diag, "input %d has rank %d, but needs %d", i, rank_in(op, i), rank);
}

Status activate(const Operator *op, int64_t activation, Value **x) {
    Builder *b = op->b;
    switch (activation) {
    case Activation_NONE: break;
    case Activation_RELU: *x = EMIT(b, Relu, *x); break;
    case Activation_RELU_N1_TO_1: *x = build_clip(b, *x, -1, 1); break;
    case Activation_RELU6: *x = build_clip(b, *x, 0, 6); break;
    case Activation_TANH: *x = EMIT(b, Tanh, *x); break;
    default: return unsupported(op->diag, "activation %" PRId64, activation);
    }
    return OK;
}

Status give(const Operator *op, Value *y) { return op->out[0] = y, OK; }

Status give_all(const Operator *op, Value *const *ys) {
    copy_bytes(op->out, ys, (size_t)op->out_count * sizeof *ys);
    return OK;
}

Status give_activated(const Operator *op, FlatField activation, Value *y) {
    op->out[0] = y;
    return activate(op, option(op, activation), &op->out[0]);
}

Value *build_with_sizes(Builder *b, Value *x, Values sizes) {
    return EMIT_WITH(b, Reshape, ATTRS(int_attr("allowzero", 1)), x, build_size_list(b, sizes));
}

Value *build_as_scalar(Builder *b, Value *x) { return value_rank(x) ? build_with_sizes(b, x, (Values){0}) : x; }
