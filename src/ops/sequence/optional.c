/* Optionals. At run time one that holds something is just that tensor or sequence. */
#include "ir/contents.h"
#include "ops/ops.h"

static Type with_optionality(const Type *type, bool is_optional) {
    return (Type){type->dtype, type->is_sequence, is_optional, .shape = type->shape};
}

/* A tensor's memory is reused after this step; a sequence's is not. */
static Tensor kept(const EvalCtx *c, const Tensor *x) { return x->is_sequence ? *x : tensor_copy(c->heap, x); }

static Status optional_infer(InferCtx *c) {
    const Attr *declared = attr_find(c->attrs, "type");
    if (!c->in[0] && !declared) return fail(c->diag, "it has neither an input nor a type");
    if (c->in[0] && c->in[0]->is_optional) return fail(c->diag, "the input is an optional already");
    c->out[0] = with_optionality(c->in[0] ? c->in[0] : declared->type, true);
    return OK;
}

static Status optional_eval(EvalCtx *c) {
    if (c->in[0]) {
        c->out[0] = kept(c, c->in[0]);
        return OK;
    }
    const Type *type = attr_find(c->attrs, "type")->type;
    c->out[0] = (Tensor){.dtype = type->dtype, .is_sequence = type->is_sequence, .is_absent = true};
    return OK;
}

const OpDef op_Optional = {.name = "Optional",
                           .signature = "_? -> _",
                           .attrs = "type:y",
                           .flags = OP_ANY_RANK | OP_SIZES_OUTPUTS,
                           .infer = optional_infer,
                           .eval = optional_eval};

static Status has_element_infer(InferCtx *c) {
    c->out[0].shape = SCALAR_SHAPE;
    if (!c->in[0] || !c->in[0]->is_optional) contents_set(c->arena, &c->out[0], &(Dim){c->in[0] != NULL});
    return OK;
}

static Status has_element_eval(EvalCtx *c) {
    TRY(tensor_allocate(c->diag, c->heap, DT_BOOL, &SCALAR_SHAPE, &c->out[0]));
    tensor_set_int(&c->out[0], 0, c->in[0] && !c->in[0]->is_absent);
    return OK;
}

const OpDef op_OptionalHasElement = {.name = "OptionalHasElement",
                                     .signature = "_? -> bool",
                                     .flags = OP_ANY_RANK | OP_SIZES_OUTPUTS,
                                     .infer = has_element_infer,
                                     .eval = has_element_eval};

static Status get_element_infer(InferCtx *c) {
    c->out[0] = with_optionality(c->in[0], false);
    return OK;
}

static Status get_element_eval(EvalCtx *c) {
    if (c->in[0]->is_absent) return fail(c->diag, "the optional holds nothing");
    c->out[0] = kept(c, c->in[0]);
    return OK;
}

const OpDef op_OptionalGetElement = {.name = "OptionalGetElement",
                                     .signature = "_ -> _",
                                     .flags = OP_ANY_RANK | OP_SIZES_OUTPUTS,
                                     .infer = get_element_infer,
                                     .eval = get_element_eval};
