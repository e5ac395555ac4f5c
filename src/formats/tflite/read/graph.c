/* The SubGraph table: hands each operator to its translator, and keeps what the tensors hold. */
#include "formats/tflite/read/reader.h"

static const struct {
    const char *name;
    Builtin code;
    int options;
} builtins[] = {
#define BUILTIN(name, code, options) {#name, code, options},
#include "formats/tflite/builtins.def"
#undef BUILTIN
};

static const Translator *const families[] = {tflite_math,      tflite_reductions, tflite_shapes,
                                             tflite_indexing,  tflite_layers,     tflite_images,
                                             tflite_recurrent, tflite_control,    tflite_detection};

const char *claim_name(Reader *r, const char *wanted) {
    const char *name = wanted;
    int *repeats = map_get_text(&r->names, wanted);
    while (map_get_text(&r->names, name))
        name = arena_printf(r->scratch, "%s_%d", wanted, ++*repeats);
    *map_slot_text(r->scratch, &r->names, name) = NEW(r->scratch, int);
    return arena_strdup(r->module->arena, name);
}

Status spend_items(Reader *r, int64_t items) {
    r->budget -= items;
    if (r->file.is_damaged) return fail(r->diag, "it is damaged");
    if (r->budget >= 0) return OK;
    return fail(r->diag,
                "with each subgraph written out where it is used, it passes the limit of %d tensors and operators",
                MAX_READ_ITEMS);
}

static Status find_slots(Reader *r, const Subgraph *subgraph, FlatVector indices, bool may_omit, Slot ***slots) {
    TRY(spend_items(r, indices.count / 4));
    *slots = NEW_ARRAY(r->scratch, Slot *, indices.count);
    for (int i = 0; i < indices.count; i++) {
        const int64_t index = flat_int_at(indices, i);
        if (index == -1 && may_omit) continue;
        if (index < 0 || index >= subgraph->slot_count)
            return fail(r->diag, "it names tensor %" PRId64 " of %d", index, subgraph->slot_count);
        (*slots)[i] = &subgraph->slots[index];
    }
    return OK;
}

Status subgraph_open(Reader *r, Graph *graph, int64_t index, Subgraph *subgraph) {
    if (index < 0 || index >= r->subgraphs.count) return fail(r->diag, "there is no subgraph %" PRId64, index);
    const FlatTable table = flat_table_at(r->subgraphs, index);
    const FlatVector tensors = flat_vector(table, SubGraph_tensors);
    const FlatVector in = flat_vector(table, SubGraph_inputs), out = flat_vector(table, SubGraph_outputs);
    if (r->is_circle && flat_int(table, CircleSubGraph_data_format))
        return unsupported(r->diag, "subgraph %" PRId64 " has its channels first", index);
    TRY(spend_items(r, tensors.count));
    *subgraph = (Subgraph){table, NEW_ARRAY(r->scratch, Slot, tensors.count), tensors.count, .in_count = in.count,
                           .out_count = out.count};
    for (int i = 0; i < tensors.count; i++) {
        TRY(tflite_slot(r, graph, tensors, i, &subgraph->slots[i]));
        if (flat_int(flat_table_at(tensors, i), Tensor_is_variable))
            subgraph->slots[i].variable = tensor_variable(r, (int)index, i);
    }
    TRY(find_slots(r, subgraph, in, false, &subgraph->in));
    return find_slots(r, subgraph, out, false, &subgraph->out);
}

static FlatTable code_table(const Reader *r, FlatTable table) {
    return flat_table_at(r->codes, flat_int(table, Operator_opcode_index));
}

Builtin operator_code(const Reader *r, FlatTable table) {
    const int64_t old = flat_int(code_table(r, table), OperatorCode_deprecated_builtin_code);
    const int64_t wide = flat_int(code_table(r, table), OperatorCode_builtin_code);
    if (r->is_circle) return (Builtin)(old == BUILTIN_PLACEHOLDER_FOR_GREATER_OP_CODES ? wide : old);
    return (Builtin)(old < 0 ? INT32_MAX : max_i64(old, wide));
}

/* Finds the options, and gives the operator's name. */
static const char *identify(Operator *op) {
    Reader *r = op->r;
    op->code = operator_code(r, op->table);
    if (op->code == BUILTIN_CUSTOM) return flat_text(r->scratch, code_table(r, op->table), OperatorCode_custom_code);
    int row = 0;
    while (row < COUNT_OF(builtins) && builtins[row].code != op->code)
        row++;
    if (row == COUNT_OF(builtins)) return arena_printf(r->scratch, "builtin %d", op->code);
    /* As in TFLite, options of another operator count as none. */
    if (flat_int(op->table, Operator_builtin_options_type) == builtins[row].options)
        op->options = flat_table(op->table, Operator_builtin_options);
    return builtins[row].name;
}

static const Translator *find_translator(Builtin code, const char *name) {
    for (int i = 0; i < COUNT_OF(families); i++)
        for (const Translator *t = families[i]; t->translate; t++)
            if (t->code == code && (!t->custom || same_text(t->custom, name))) return t;
    return NULL;
}

static Status check_operands(const Operator *op, const Translator *t) {
    for (int i = 0; i < t->inputs || (i < op->in_count && (t->flags & ALL_INPUTS_NEEDED)); i++)
        if (!slot_in(op, i)) return fail(op->diag, "input %d is missing", i);
    const int outputs = t->outputs ? t->outputs : 1;
    if (!(t->flags & ANY_OUTPUTS) && op->out_count != outputs)
        return fail(op->diag, "it has %d outputs, but needs %d", op->out_count, outputs);
    for (int i = 0; i < op->in_count; i++) {
        const Slot *in = op->in[i];
        if (!in || (in->variable && !in->dtype && (t->flags & TAKES_HANDLES))) continue;
        if (!(in->variable ? in->variable->value : in->stored))
            return fail(op->diag, "nothing computes its input '%s' before it", in->name);
        if (!in->dtype) return unsupported(op->diag, "a resource or a variant");
        if (dtype_in(in->dtype, BIT(DT_C64) | BIT(DT_C128)) && !(t->flags & (MOVES | TAKES_COMPLEX)))
            return unsupported(op->diag, "complex numbers");
    }
    return OK;
}

/* Moves the imaginary parts as the real ones are moved. */
static Status move_imaginary(Operator *op, const Translator *t) {
    Slot *complex = op->in[0], imaginary = *complex;
    imaginary.stored = complex->imaginary;
    op->in[0] = &imaginary;
    const Status status = t->translate(op);
    op->in[0] = complex;
    for (int i = 0; i < op->out_count; i++)
        op->results[i]->imaginary = op->out[i];
    return status;
}

static Status translate(Operator *op, const Translator *t) {
    TRY(check_operands(op, t));
    op->core = t->core;
    if ((t->flags & MOVES) && op->in[0]->imaginary) TRY(move_imaginary(op, t));
    const Status status = t->translate(op);
    TRY(op->b->status ? op->b->status : status);
    for (int i = 0; i < op->out_count; i++) {
        const Slot *result = op->results[i];
        if (!op->out[i] || result->imaginary) continue;
        if (!result->dtype) return unsupported(op->diag, "a resource or a variant");
        op->out[i] = t->flags & (AS_STORED | MOVES) ? build_cast(op->b, op->out[i], result->dtype)
                                                    : build_stored(op->b, result, op->out[i]);
    }
    return op->b->status;
}

/* Stands in for an operator that we cannot compute, so that the model can still be inspected or cut, and so that one
 * error lists them all. It may write to every variable that it is given. */
static Status add_opaque(Operator *op, const char *name) {
    Reader *r = op->r;
    OpDef **def = (OpDef **)map_slot_text(r->scratch, &r->opaque_ops, name);
    if (!*def) {
        *def = NEW(r->module->arena, OpDef);
        **def = (OpDef){arena_strdup(r->module->arena, name), op->code == BUILTIN_CUSTOM ? "custom" : "builtin",
                        flat_int(code_table(r, op->table), OperatorCode_version), "_* -> _*",
                        .flags = OP_OPAQUE | OP_PRIVATE};
    }
    op->b->status = OK;
    Value **in = NEW_ARRAY(r->scratch, Value *, op->in_count);
    int out_count = op->out_count;
    for (int i = 0; i < op->in_count; i++) {
        in[i] = stored_in(op, i);
        out_count += op->in[i] && op->in[i]->variable;
    }
    op->out = build_outputs(op->b, *def, NO_ATTRS, (Values){in, op->in_count}, (int)max_i64(out_count, 1));
    for (int i = 0; i < op->out_count; i++) {
        Type *type = &op->out[i]->type;
        *type = tensor_type(op->results[i]->dtype, op->results[i]->shape);
        for (int axis = 0; axis < type->shape.rank; axis++)
            if (!dim_is_const(type->shape.dims[axis])) type->shape.dims[axis] = dim_symbol(r->module->dims, NULL);
    }
    for (int i = op->in_count - 1; i >= 0; i--)
        if (op->in[i] && op->in[i]->variable) op->in[i]->variable->value = op->out[--out_count];
    return op->b->status;
}

static void define_results(const Operator *op) {
    for (int i = 0; i < op->out_count; i++) {
        Slot *result = op->results[i];
        Value *value = op->out[i];
        if (!value) continue;
        *(result->variable ? &result->variable->value : &result->stored) = value;
        result->real = NULL;
        result->is_compressed = false;
        if (op->r->depth == 1 && !value->name)
            value->name = result->is_port ? result->name : claim_name(op->r, result->name);
    }
}

static Status read_operands(Operator *op, const Subgraph *subgraph) {
    Reader *r = op->r;
    const FlatVector in = flat_vector(op->table, Operator_inputs), out = flat_vector(op->table, Operator_outputs);
    op->in_count = in.count;
    op->out_count = out.count;
    TRY(find_slots(r, subgraph, in, true, &op->in));
    TRY(find_slots(r, subgraph, out, false, &op->results));
    op->out = NEW_ARRAY(r->scratch, Value *, out.count);
    return tflite_bytes(r, flat_vector(op->table, Operator_custom_options),
                        flat_int(op->table, Operator_large_custom_options_offset),
                        flat_int(op->table, Operator_large_custom_options_size), &op->custom_options);
}

static Status read_operator(Reader *r, Graph *graph, const Subgraph *subgraph, FlatTable table) {
    Builder b = builder_at_end(r->diag, graph);
    Operator op = {r, r->diag, &b, table};
    const char *kind = identify(&op);
    TRY_IN(read_operands(&op, subgraph), r->diag, "a %s operator", kind);
    const char *name = arena_strdup(r->module->arena, op.out_count ? op.results[0]->name : kind);
    b.origins = (Origins){arena_copy(r->module->arena, &name, sizeof name), 1};
    b.folds = r->keeps_sizes;

    const Translator *translator = find_translator(op.code, kind);
    const Status status = translator ? translate(&op, translator) : ERROR_UNSUPPORTED;
    TRY_IN(b.status, r->diag, "%s", kind); /* the message names the node */
    if (status == ERROR_UNSUPPORTED)
        TRY(add_opaque(&op, translator ? arena_printf(r->scratch, "%s with %s", kind, r->diag->message) : kind));
    else
        TRY_IN(status, r->diag, "operator '%s' (%s)", name, kind);
    define_results(&op);
    return OK;
}

Status subgraph_translate(Reader *r, Graph *graph, const Subgraph *subgraph) {
    const FlatVector operators = flat_vector(subgraph->table, SubGraph_operators);
    if (r->depth == MAX_NESTING) return fail(r->diag, "subgraphs call themselves, or nest over %d deep", MAX_NESTING);
    TRY(spend_items(r, operators.count));
    Status status = OK;
    r->depth++;
    for (int i = 0; i < operators.count && status == OK; i++)
        status = read_operator(r, graph, subgraph, flat_table_at(operators, i));
    r->depth--;
    return status;
}
