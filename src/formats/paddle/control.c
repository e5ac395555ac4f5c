/* Branches, loops and arrays of tensors. The readers pass all that a block uses through its node. */
#include "formats/foreign/nested.h"
#include "formats/paddle/canon.h"

static Values after_condition(Canon *c) { return foreign_inputs(c, 1, c->node->inputs.count); }

static const ForeignGraph *block(Canon *c, int index) {
    static const ForeignGraph empty;
    if (index < c->node->bodies.count) return c->node->bodies.items[index];
    foreign_fail(c, ERROR_MODEL, "a block is missing");
    return &empty;
}

static Value *branch(Canon *c) {
    foreign_set_outputs(c,
                        nested_if(c, foreign_input(c, 0), after_condition(c), nested_call, block(c, 0), block(c, 1)));
    return NULL;
}

static Value *loop(Canon *c) {
    const int carried = c->node->outputs.count;
    foreign_set_outputs(c, nested_while(c, foreign_input(c, 0), after_condition(c), carried, nested_call, block(c, 0)));
    return NULL;
}

static Value *empty_array(Builder *b, DType dtype) {
    return build_outputs(b, &op_SequenceEmpty, ATTRS(int_attr("dtype", dtype)), (Values){0}, 1)[0];
}

/* Stands for a tensor that a skipped block would have made, and that select_input then passes over. */
static Value *stand_in(Canon *c, const Value *like) {
    if (!like || !like->type.dtype) return build_scalar(c->b, DT_F32, 0);
    if (like->type.is_sequence) return empty_array(c->b, like->type.dtype);
    Shape shape = is_ranked(&like->type) ? like->type.shape : SCALAR_SHAPE;
    for (int i = 0; i < shape.rank; i++)
        if (!dim_is_const(shape.dims[i])) shape.dims[i] = 1;
    return build_fill(c->b, build_ints(c->b, shape_dims(&shape)), build_scalar_like(c->b, like, 0));
}

typedef struct {
    bool runs;
    Values *results; /* of the block, once it is built */
} Choice;

static Values run_or_skip(Canon *c, Values in, const void *context) {
    const Choice *choice = context;
    if (choice->runs) return *choice->results = foreign_call(c, block(c, 0), in);
    const int count = c->node->outputs.count;
    const int created = (int)clamp_i64(foreign_int(c, "@created", count), max_i64(count - in.count, 0), count);
    Value **out = NEW_ARRAY(c->arena, Value *, count);
    for (int i = 0; i < count; i++)
        out[i] = i >= created ? in.items[i - created]
                              : stand_in(c, i < choice->results->count ? choice->results->items[i] : NULL);
    return (Values){out, count};
}

static Value *conditional_block(Canon *c) {
    Values results = {0};
    foreign_set_outputs(c, nested_if(c, foreign_input(c, 0), after_condition(c), run_or_skip, &(Choice){true, &results},
                                     &(Choice){false, &results}));
    return NULL;
}

static Values pick(Canon *c, Values in, const void *index) {
    (void)c;
    return (Values){in.items + *(const int *)index, 1};
}

static Value *only(Values results) { return results.count ? results.items[0] : NULL; }

static Value *select_input(Canon *c) {
    const Values options = pd_inputs(c, "X");
    if (options.count != 2) return foreign_refuse(c, "a choice among %d inputs is not supported", options.count);
    return only(nested_if(c, pd_input(c, "Mask"), options, pick, &(int){1}, &(int){0}));
}

/* An array that starts empty says nothing of its items' rank, but the program may. */
static Value *with_declared_rank(Canon *c, Value *x) {
    const int64_t rank = foreign_int(c, "@rank", UNRANKED);
    if (is_ranked(&x->type) || rank < 0 || rank > MAX_RANK) return x;
    Value *axes = build_ints(c->b, counted_ints(c->arena, (int)rank));
    return build_reshape_to(c->b, x, VALUES(EMIT(c->b, Gather, EMIT(c->b, Shape, x), axes)));
}

static Value *create_array(Canon *c) { return empty_array(c->b, pd_dtype(c, "dtype", DT_F32)); }
static Value *array_length(Canon *c) { return pd_as_declared(c, EMIT(c->b, SequenceLength, pd_x(c))); }
static Value *array_read(Canon *c) {
    return with_declared_rank(c, EMIT(c->b, SequenceAt, pd_x(c), pd_scalar(c, "1 I", DT_I64)));
}

static Values replace_or_append(Canon *c, Values in, const void *replaces) {
    Value *array = in.items[0], *item = in.items[1], *index = in.items[2], **out = NEW(c->arena, Value *);
    *out = EMIT(c->b, SequenceInsert, replaces ? EMIT(c->b, SequenceErase, array, index) : array, item, index);
    return (Values){out, 1};
}

static Value *array_write(Canon *c) {
    Value *array = pd_input(c, "0"), *item = pd_input(c, "1 X"), *index = pd_scalar(c, "2 I", DT_I64);
    if (!index) return foreign_fail(c, ERROR_MODEL, "it has no index");
    Value *length = EMIT(c->b, SequenceLength, array);
    return only(nested_if(c, EMIT(c->b, Less, index, length), VALUES(array, item, index), replace_or_append, c, NULL));
}

static Value *array_to_tensor(Canon *c) {
    const Attrs attrs =
        ATTRS(int_attr("axis", foreign_int(c, "axis", 0)), int_attr("new_axis", foreign_int(c, "use_stack", 0)));
    return with_declared_rank(c, EMIT_WITH(c->b, ConcatFromSequence, attrs, pd_x(c)));
}

const Canonicalizer paddle_control[] = {
    {"if", branch},
    {"while", loop, "sub_block skip_eager_deletion_vars"},
    {"conditional_block", conditional_block, "sub_block is_scalar_condition=1 skip_eager_deletion_vars"},
    {"select_input", select_input},
    {"create_array", create_array},
    {"array_length lod_array_length", array_length},
    {"array_read read_from_array slice_array_dense", array_read},
    {"array_write write_to_array", array_write},
    {"array_to_tensor tensor_array_to_tensor", array_to_tensor},
    {0},
};
