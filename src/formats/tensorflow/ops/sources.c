/* Constants, random numbers and variables. A variable that the model writes is state. */
#include "formats/tensorflow/ops/ops.h"

static Value *named_constant(Canon *c, const Tensor *tensor, const char *name) {
    Value *value = graph_constant(c->b->graph, tensor);
    value->name = arena_strdup(builder_arena(c->b), name);
    return value;
}

static Value *constant(Canon *c) {
    Tensor tensor;
    const Bytes message = tf_attr_field(foreign_attr(c, "value"), VALUE_TENSOR);
    c->b->status = tf_tensor(c->b->diag, c->b->graph->module->weights, message,
                             &((Conversion *)c->context)->reader->implied_bytes, &tensor);
    return foreign_failed(c) ? NULL : named_constant(c, &tensor, c->node->name);
}

static Value *unfed(Canon *c) {
    tf_type_attr(c, "dtype", DT_F32);
    return foreign_fail(c, ERROR_ARGUMENT, "it is not among the signature's inputs; name it with --input");
}

static Value *draw(Canon *c) {
    const DType dtype = tf_type_attr(c, "dtype", DT_F32);
    Value *like = build_fill(c->b, tf_index_input(c, 0), build_scalar(c->b, dtype, 0));
    return build_outputs(c->b, c->entry->op, NO_ATTRS, VALUES(like), 1)[0];
}

static bool load(Canon *c, Tensor *tensor) {
    c->b->status = tf_load_variable(((Conversion *)c->context)->reader, c->node->name, tensor);
    return !foreign_failed(c);
}

static Value *reference_variable(Canon *c) {
    Tensor tensor;
    return load(c, &tensor) ? named_constant(c, &tensor, c->node->name) : NULL;
}

static Value *resource_variable(Canon *c) {
    Conversion *conversion = c->context;
    Variable **variable = (Variable **)map_slot_text(c->arena, &conversion->variables_by_node, c->node->name);
    if (!*variable) {
        const ForeignAttr *shared = foreign_find_attr(c->node, "shared_name");
        *variable = NEW(c->arena, Variable);
        **variable = (Variable){shared && shared->text && *shared->text ? shared->text : c->node->name, c->node->name,
                                conversion->variables.count};
        VEC_PUSH(c->arena, conversion->variables, *variable);
    }
    Variable *v = *variable;
    if (v->is_state && c->b->graph == c->b->graph->module->graph && !v->input) {
        c->b->status = tf_load_variable(conversion->reader, v->node_name, &v->initial);
        if (foreign_failed(c)) return NULL;
        v->value = v->input =
            graph_add_input(c->b->graph, v->node_name, tensor_type(v->initial.dtype, v->initial.shape));
        v->input->default_value = arena_copy(builder_arena(c->b), &v->initial, sizeof(Tensor));
    }
    return build_scalar(c->b, DT_U64, v->position);
}

/* NULL after an error. */
static Variable *find_variable(Canon *c) {
    const Conversion *conversion = c->context;
    const int64_t position =
        IN(0)->type.dtype == DT_U64 && is_const(IN(0)) ? foreign_known_int(c, IN(0), "the variable") : -1;
    if (position < 0 || position >= conversion->variables.count)
        foreign_refuse(c, "its variable is not known until it runs");
    if (foreign_failed(c)) return NULL;
    Variable *v = conversion->variables.items[position];
    if (v->is_state && c->b->graph->depth) foreign_refuse(c, "state is not supported within a loop or a branch");
    return foreign_failed(c) ? NULL : v;
}

static Value *read_variable(Canon *c) {
    /* Freezing may leave the read behind, on the constant. */
    if (IN(0)->type.dtype != DT_U64) return IN(0);
    Variable *v = find_variable(c);
    if (v && v->value) return v->value;
    if (v && !v->initial.dtype)
        c->b->status = tf_load_variable(((Conversion *)c->context)->reader, v->node_name, &v->initial);
    return v && !foreign_failed(c) ? named_constant(c, &v->initial, v->name) : IN(0);
}

static Value *gather_variable(Canon *c) { return EMIT(c->b, Gather, read_variable(c), IN(1)); }
static Value *gather_nd_variable(Canon *c) {
    return EMIT(c->b, GatherND, read_variable(c), build_cast(c->b, IN(1), DT_I64));
}
static Value *measure_variable(Canon *c) {
    return build_cast(c->b, EMIT(c->b, Shape, read_variable(c)), tf_type_attr(c, "out_type", DT_I32));
}

static Value *write_variable(Canon *c) {
    Variable *v = find_variable(c);
    if (!v) return NULL;
    Value *value =
        c->entry->op ? build_outputs(c->b, c->entry->op, NO_ATTRS, VALUES(read_variable(c), IN(1)), 1)[0] : IN(1);
    if (c->b->graph->depth) return foreign_refuse(c, "state is not supported within a loop or a branch");
    v->is_written = true;
    if (v->input) v->value = value;
    return NULL;
}

const Canonicalizer tf_sources[] = {
    {"AssignAddVariableOp", write_variable, .op = &op_Add},
    {"AssignSubVariableOp", write_variable, .op = &op_Sub},
    {"AssignVariableOp", write_variable, "validate_shape"},
    {"Const HostConst", constant},
    {"Placeholder", unfed},
    {"RandomStandardNormal", draw, "seed seed2", &op_RandomNormalLike},
    {"RandomUniform", draw, "seed seed2", &op_RandomUniformLike},
    {"ReadVariableOp", read_variable},
    {"ResourceGather", gather_variable, "batch_dims=0 validate_indices"},
    {"ResourceGatherNd", gather_nd_variable, "bad_indices_policy="},
    {"VarHandleOp", resource_variable, "allowed_devices container debug_name shape shared_name"},
    {"Variable VariableV2", reference_variable, "container shape shared_name"},
    {"VariableShape", measure_variable},
    {0},
};
