/* Making sequences, and reading, adding and removing their items. Items never change, so sequences share them. */
#include "ops/ops.h"
#include "ops/sequence/sequence.h"

static Status empty_infer(InferCtx *c) {
    DType dtype;
    TRY(attr_dtype(c->diag, c->attrs, "dtype", DT_F32, ~(DTypeSet)0, &dtype));
    c->out[0] = sequence_type(dtype, shape_unknown(UNRANKED));
    return OK;
}

static Status empty_eval(EvalCtx *c) {
    c->out[0] = sequence_allocate(c->heap, (DType)attr_int(c->attrs, "dtype", DT_F32), 0);
    return OK;
}

static Status construct_infer(InferCtx *c) {
    c->out[0] = sequence_type(c->in[0]->dtype, c->in[0]->shape);
    for (int i = 1; i < c->in_count; i++)
        c->out[0].shape = shape_union(&c->out[0].shape, &c->in[i]->shape);
    return OK;
}

static Status construct_eval(EvalCtx *c) {
    c->out[0] = sequence_allocate(c->heap, c->in[0]->dtype, c->in_count);
    for (int i = 0; i < c->in_count; i++)
        sequence_items(&c->out[0])[i] = tensor_copy(c->heap, c->in[i]);
    return OK;
}

static Status length_infer(InferCtx *c) {
    c->out[0].shape = SCALAR_SHAPE;
    return check_sequence_input(c, 0);
}

static Status length_eval(EvalCtx *c) {
    TRY(tensor_allocate(c->diag, c->heap, DT_I64, &SCALAR_SHAPE, &c->out[0]));
    tensor_set_int(&c->out[0], 0, c->in[0]->count);
    return OK;
}

/* A position in [0, last] of the sequence that is input 0. It is `last` if the input is omitted. */
static Status read_position(const EvalCtx *c, int input, int64_t last, int64_t *position) {
    const Tensor *given = c->in[input];
    const int64_t length = c->in[0]->count;
    if (given && given->count != 1)
        return fail(c->diag, "the position has shape %s, but must be one element", shape_text(&given->shape).text);
    const int64_t asked = given ? tensor_int(given, 0) : last;
    *position = asked < 0 ? asked + length : asked;
    if (*position >= 0 && *position <= last) return OK;
    return fail(c->diag, "position %" PRId64 " is out of range for a sequence of %" PRId64 " items", asked, length);
}

static Status at_infer(InferCtx *c) {
    c->out[0] = tensor_type(c->in[0]->dtype, c->in[0]->shape);
    return check_sequence_input(c, 0);
}

static Status at_eval(EvalCtx *c) {
    int64_t position;
    TRY(read_position(c, 1, c->in[0]->count - 1, &position));
    c->out[0] = sequence_items(c->in[0])[position];
    return OK;
}

/* Input 0 with `removed` items from a position on replaced by room for `added`. */
static Tensor spliced(const EvalCtx *c, int64_t position, int removed, int added) {
    const Tensor *from = c->in[0];
    const Tensor to = sequence_allocate(c->heap, from->dtype, from->count - removed + added);
    for (int64_t i = 0; i < position; i++)
        sequence_items(&to)[i] = sequence_items(from)[i];
    for (int64_t i = position + removed; i < from->count; i++)
        sequence_items(&to)[i - removed + added] = sequence_items(from)[i];
    return to;
}

static Status insert_infer(InferCtx *c) {
    TRY(check_sequence_input(c, 0));
    const Type *sequence = c->in[0], *item = c->in[1];
    if (item->dtype != sequence->dtype)
        return fail(c->diag, "the item is %s, but the sequence holds %s", dtype_name(item->dtype),
                    dtype_name(sequence->dtype));
    c->out[0] = sequence_type(item->dtype, shape_union(&sequence->shape, &item->shape));
    return OK;
}

static Status insert_eval(EvalCtx *c) {
    int64_t position;
    TRY(read_position(c, 2, c->in[0]->count, &position));
    c->out[0] = spliced(c, position, 0, 1);
    sequence_items(&c->out[0])[position] = tensor_copy(c->heap, c->in[1]);
    return OK;
}

static Status erase_infer(InferCtx *c) {
    c->out[0] = sequence_type(c->in[0]->dtype, c->in[0]->shape);
    return check_sequence_input(c, 0);
}

static Status erase_eval(EvalCtx *c) {
    int64_t position;
    TRY(read_position(c, 1, c->in[0]->count - 1, &position));
    c->out[0] = spliced(c, position, 1, 0);
    return OK;
}

#define SEQUENCE_OP(Name, ...)                                                                                         \
    const OpDef op_##Name = {.name = #Name, .flags = OP_ANY_RANK | OP_SIZES_OUTPUTS, __VA_ARGS__}

SEQUENCE_OP(SequenceEmpty, .signature = "-> _", .attrs = "dtype:i", .infer = empty_infer, .eval = empty_eval);
SEQUENCE_OP(SequenceConstruct, .signature = "T* -> _", .infer = construct_infer, .eval = construct_eval);
SEQUENCE_OP(SequenceLength, .signature = "_ -> i64", .infer = length_infer, .eval = length_eval);
SEQUENCE_OP(SequenceAt, .signature = "_ I -> _", .infer = at_infer, .eval = at_eval);
SEQUENCE_OP(SequenceInsert, .signature = "_ T I? -> _", .infer = insert_infer, .eval = insert_eval);
SEQUENCE_OP(SequenceErase, .signature = "_ I? -> _", .infer = erase_infer, .eval = erase_eval);
