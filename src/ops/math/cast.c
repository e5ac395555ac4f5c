/* Cast, CastLike and BitCast. */
#include "ops/math/number.h"
#include "ops/math/numerals.h"
#include "ops/ops.h"
#include "ops/shape/narrow_sizes.h"

#define CASTABLE_TYPES (NUMBER_TYPES | NARROW_FLOAT_TYPES | NARROW_INT_TYPES | BIT(DT_BOOL) | BIT(DT_STRING))

enum { ROUND_UP, ROUND_DOWN, ROUND_NEAREST };

static Status read_round_mode(Diag *diag, Attrs attrs, int *mode) {
    return attr_choice(diag, attrs, "round_mode", "up down nearest", mode);
}

/* The operator converts among the types that it accepts as input. CastLike's signature has set the result's. */
static Status cast_infer(InferCtx *c) {
    int round_mode;
    TRY(read_round_mode(c->diag, c->attrs, &round_mode));
    c->out[0].shape = c->in[0]->shape;
    return attr_dtype(c->diag, c->attrs, "to", c->out[0].dtype, c->op->types[0], &c->out[0].dtype);
}

static double round_to_power_of_two(double x, int mode) {
    if (!isfinite(x) || x == 0) return x;
    int exponent;
    const double fraction = frexp(fabs(x), &exponent);
    const bool goes_up = mode == ROUND_UP ? fraction > 0.5 : mode == ROUND_NEAREST && fraction >= 0.75;
    return ldexp(goes_up ? 1 : 0.5, exponent);
}

static void store_narrow_floats(DType dtype, uint8_t *to, int64_t count, const Number *from, bool saturate, int mode) {
    for (int64_t i = 0; i < count; i++) {
        const double x = dtype == DT_F8E8M0 ? round_to_power_of_two(from[i].real, mode) : from[i].real;
        to[i] = (uint8_t)minifloat_encode(dtype, x, saturate);
    }
}

/* ONNX leaves a float that is out of range undefined. For the narrow integers its reference gives 0. */
static void zero_out_of_range(DType dtype, int64_t count, Number *integers) {
    for (int64_t i = 0; i < count; i++)
        if (integers[i].integer < dtype_int_min(dtype) || integers[i].integer > dtype_int_max(dtype))
            integers[i].integer = 0;
}

/* Integers travel as integers wherever that is right, since a double holds only 53 of their bits. */
static Domain cast_domain(DType from, DType to) {
    if (dtype_is_int(to)) return to == DT_U64 && dtype_is_float(from) ? AS_REAL : domain_of(to);
    return from == DT_I64 && to == DT_F32 ? AS_INTEGER : AS_REAL;
}

static Status cast_eval(EvalCtx *c) {
    const Tensor *x = c->in[0], *y = &c->out[0];
    if (x->dtype == y->dtype) {
        memcpy(y->data, x->data, tensor_bytes(x));
        return OK;
    }
    if (y->dtype == DT_STRING) {
        for (int64_t i = 0; i < x->count; i++)
            ((String *)y->data)[i] = numeral_of(c->heap, x, i);
        return OK;
    }

    int round_mode;
    TRY(read_round_mode(c->diag, c->attrs, &round_mode));
    const bool saturate = attr_int(c->attrs, "saturate", 1);
    const Domain domain = cast_domain(x->dtype, y->dtype);
    for (int64_t done = 0; done < x->count; done += NUMBER_BLOCK) {
        const int64_t count = min_i64(x->count - done, NUMBER_BLOCK);
        Number block[NUMBER_BLOCK];
        if (x->dtype == DT_STRING)
            TRY(parse_numerals(c->diag, c->scratch, domain, (const String *)x->data + done, count, block));
        else
            load_numbers(domain, x->dtype, tensor_at(x, done), 1, count, block);
        if (dtype_is_float(x->dtype) && dtype_in(y->dtype, NARROW_INT_TYPES)) zero_out_of_range(y->dtype, count, block);
        if (dtype_in(y->dtype, NARROW_FLOAT_TYPES))
            store_narrow_floats(y->dtype, (uint8_t *)y->data + done, count, block, saturate, round_mode);
        else
            store_numbers(domain, y->dtype, tensor_at(y, done), count, block);
    }
    return OK;
}

static Status cast_eval_dims(EvalCtx *c) {
    const bool to_bool = attr_int(c->attrs, "to", 0) == DT_BOOL;
    const Dim *from = c->in[0]->data;
    Dim *to = c->out[0].data;
    for (int64_t i = 0; i < c->out[0].count; i++) {
        const bool is_nonzero = dim_at_least(c->dims, from[i], 1) || dim_at_least(c->dims, -1, from[i]);
        to[i] = !to_bool || from[i] == 0 ? from[i] : is_nonzero ? 1 : DIM_UNKNOWN;
        const bool may_wrap = attr_int(c->attrs, "to", 0) == DT_I32 && !size_fits_32_bits(c->dims, to[i]);
        if (may_wrap) to[i] = dim_is_const(to[i]) ? (int32_t)to[i] : DIM_UNKNOWN;
    }
    return OK;
}

const OpDef op_Cast = {.name = "Cast",
                       .signature = "T -> _",
                       .types = {CASTABLE_TYPES},
                       .attrs = "to:i! saturate:i round_mode:s",
                       .flags = OP_ELEMENTWISE | OP_ANY_RANK,
                       .dim_inputs = BIT(0),
                       .infer = cast_infer,
                       .eval = cast_eval,
                       .eval_dims = cast_eval_dims};

static Status cast_like_decompose(Builder *b, const Node *node, Value **out) {
    const DType dtype = node->in[1]->type.dtype;
    if (!dtype) return fail_as(ERROR_UNSUPPORTED, b->diag, "the type to cast to is not known");
    out[0] = EMIT_WITH(b, Cast, attrs_with(builder_arena(b), node->attrs, int_attr("to", dtype)), node->in[0]);
    return OK;
}

const OpDef op_CastLike = {.name = "CastLike",
                           .signature = "T U -> U",
                           .types = {CASTABLE_TYPES, CASTABLE_TYPES},
                           .attrs = "saturate:i round_mode:s",
                           .flags = OP_ANY_RANK,
                           .type_inputs = BIT(1),
                           .infer = cast_infer,
                           .decompose = cast_like_decompose};

static Status bit_cast_infer(InferCtx *c) {
    TRY(cast_infer(c));
    const DTypeInfo *from = &dtype_info[c->in[0]->dtype], *to = &dtype_info[c->out[0].dtype];
    if (from->bits == to->bits) return OK;
    return fail(c->diag, "%s has %d bits, but %s has %d", from->name, from->bits, to->name, to->bits);
}

static Status bit_cast_eval(EvalCtx *c) {
    const Tensor *y = &c->out[0];
    const int bits = dtype_info[y->dtype].bits;
    uint8_t *bytes = memcpy(y->data, c->in[0]->data, tensor_bytes(y));
    /* Above the bits of a narrow element, its byte holds zeros or copies of the sign. */
    for (int64_t i = 0; bits < 8 && i < y->count; i++) {
        bytes[i] &= BIT(bits) - 1;
        if (dtype_is_signed(y->dtype)) tensor_set_int(y, i, bytes[i]);
    }
    /* Kernels count on a bool being 0 or 1. */
    for (int64_t i = 0; y->dtype == DT_BOOL && i < y->count; i++)
        bytes[i] = bytes[i] != 0;
    return OK;
}

const OpDef op_BitCast = {.name = "BitCast",
                          .signature = "T -> _",
                          .types = {~BIT(DT_STRING)},
                          .attrs = "to:i!",
                          .flags = OP_ELEMENTWISE | OP_ANY_RANK,
                          .infer = bit_cast_infer,
                          .eval = bit_cast_eval};
