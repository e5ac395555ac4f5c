/* What the two halves of the quantization pass share. */
#pragma once

#include "formats/tflite/write/select.h"

typedef struct {
    Diag *diag;
    Arena *arena;
    Lowered *lowered;
    DType bytes; /* the one type of the graph's quantized bytes */
    Map aware;   /* the nodes that read and give quantized tensors as such */
} Quantizer;

static inline void set_quantization(Quantizer *q, const Value *value, const Quantization *quantization) {
    *map_slot_pointer(q->arena, &q->lowered->quantizations, value) = (void *)quantization;
}
static inline void mark_aware(Quantizer *q, Node *node) { *map_slot_pointer(q->arena, &q->aware, node) = node; }

/* The parameters of a QuantizeLinear or a DequantizeLinear, if a tensor can hold them; otherwise NULL. */
const Quantization *read_quantization(Arena *arena, const Node *node);
/* Whether the zero points lie in the middle of the type's range, as the kernels for int8 want it of weights. */
bool is_symmetric(const Quantization *quantization, DType dtype);
/* uint8 if the graph has weights that only the kernels for it take, or has no int8; otherwise int8. */
DType choose_bytes(Arena *arena, const Graph *graph);
/* A QUANTIZE from any type. */
Value *build_quantized(Quantizer *q, Node *before, Value *x, DType dtype, const Quantization *quantization);
/* Gives the tensors between aware nodes the graph's type of bytes. */
void unify_bytes(Quantizer *q, Graph *graph);
