/* Walks a node down the table of changes. */
#include "formats/onnx/lower.h"

Status needs_opset(const Draft *d, int64_t opset, const char *what) {
    return fail_as(ERROR_UNSUPPORTED, d->b->diag, "%s needs opset %" PRId64, what, opset);
}

static bool has_value(const Attr *attr, const Attr *value) { return attrs_equal((Attrs){attr, 1}, (Attrs){value, 1}); }

static bool keeps_old_behaviour(const Attr *given, const OpsetChange *change) {
    if (change->attr.kind) return has_value(given, &change->attr);
    if (!same_text(given->name, "dilations")) return false;
    for (int i = 0; i < given->count; i++)
        if (given->ints[i] != 1) return false;
    return true;
}

static bool as_floats(Arena *arena, const Tensor *tensor, Attr *attr) {
    if (!dtype_is_float(tensor->dtype) || tensor->count > MAX_RANK) return false;
    float *floats = NEW_ARRAY(arena, float, tensor->count);
    for (int i = 0; i < tensor->count; i++) {
        const double x = tensor_real(tensor, i);
        floats[i] = (float)x;
        if (floats[i] < x || floats[i] > x) return false;
    }
    *attr = (Attr){attr->name, ATTR_FLOATS, (int)tensor->count, .floats = floats};
    return true;
}

/* `attr` comes with its name. */
static bool as_attr(Arena *arena, const Value *value, InputForm form, Attr *attr) {
    if (form == AS_INTS || form == AS_INT || form == AS_ONE_INT_VECTOR) {
        const Ints ints = ints_of(arena, value);
        *attr = form == AS_INTS ? ints_attr(attr->name, ints) : int_attr(attr->name, ints_at(ints, 0, 0));
        return ints.items && (form == AS_INTS || ints.count == 1);
    }
    if (!is_const(value) || !as_floats(arena, value->type.constant, attr)) return false;
    if (form == AS_FLOATS) return true;
    if (attr->count != 1) return false;
    *attr = float_attr(attr->name, attr->floats[0]);
    return true;
}

static Status move_to_attr(Draft *d, const OpsetChange *change) {
    const Value *value = draft_input(d, change->index);
    if (!value) return OK;
    Attr attr = change->attr;
    if (!as_attr(d->arena, value, change->form, &attr))
        return needs_opset(d, change->since, arena_printf(d->arena, "giving %s as a tensor", change->attr.name));
    draft_set_attr(d, attr);
    draft_set_input(d, change->index, NULL);
    return OK;
}

static Status drop_output(Draft *d, const OpsetChange *change) {
    if (d->out_count <= change->index) return OK;
    d->out_count = change->index;
    if (!d->node->out[change->index]->uses) return OK;
    return needs_opset(d, change->since, arena_printf(d->arena, "output %d", change->index));
}

static Status undo_attr_change(Draft *d, const OpsetChange *change) {
    const char *name = change->kind == ATTR_RENAMED ? change->name : change->attr.name;
    if (change->kind == DEFAULT_CHANGED && !attr_find(d->attrs, name)) draft_set_attr(d, change->now);
    const Attr *given = attr_find(d->attrs, name);
    if (!given) return OK;
    switch (change->kind) {
    case ATTR_ADDED:
        draft_drop_attr(d, name);
        if (keeps_old_behaviour(given, change)) return OK;
        return needs_opset(d, change->since, arena_printf(d->arena, "attribute %s", name));
    case ATTR_RENAMED: draft_rename_attr(d, given, change->attr.name); return OK;
    case DEFAULT_CHANGED:
        if (has_value(given, &change->attr)) draft_drop_attr(d, name);
        return OK;
    case CHOICE_RENAMED:
        if (draft_has_choice(d, name, change->name, false)) draft_set_attr(d, change->attr);
        return OK;
    case CHOICE_ADDED:
        if (!has_value(given, &change->attr)) return OK;
        return needs_opset(d, change->since, arena_printf(d->arena, "%s '%s'", name, given->string));
    default: return OK;
    }
}

static Status undo_change(Draft *d, const OpsetChange *change) {
    if (change->downgrade) TRY(change->downgrade(d));
    switch (change->kind) {
    case RELAXED:
    case REWORKED: return OK;
    case OP_RENAMED: d->op = change->ops; return OK;
    case INPUT_ADDED:
        if (!draft_input(d, change->index)) return OK;
        return needs_opset(d, change->since, arena_printf(d->arena, "input %d", change->index));
    case OUTPUT_ADDED: return drop_output(d, change);
    case ATTR_BECAME_INPUT: return move_to_attr(d, change);
    default: return undo_attr_change(d, change);
    }
}

bool is_undone_for(const OpsetChange *change, const char *op, int64_t opset) {
    if (change->since <= opset || change->since > NEWEST_OPSET || !change->ops) return false;
    return change->kind == OP_RENAMED ? same_text(change->name, op) : is_listed(change->ops, op);
}

Status onnx_downgrade(Draft *d) {
    for (int i = opset_change_count - 1; i >= 0 && opset_changes[i].since > d->opset; i--)
        if (is_undone_for(&opset_changes[i], d->op, d->opset)) TRY(undo_change(d, &opset_changes[i]));
    while (d->in.count && !d->in.items[d->in.count - 1])
        d->in.count--;
    return d->b->status;
}
