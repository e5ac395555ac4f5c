/* Walks a node up the table of changes. */
#include "formats/onnx/opsets.h"

static Value *build_floats(Draft *d, const Attr *attr) {
    double *reals = NEW_ARRAY(d->arena, double, attr->count);
    load_reals(DT_F32, attr->floats, 1, attr->count, reals);
    return build_reals(d->b, DT_F32, SHAPE(attr->count), reals);
}

static Value *build_element(Builder *b, Value *like, double x) {
    if (like && dtype_in(like->type.dtype, NUMBER_TYPES)) return build_scalar(b, like->type.dtype, x);
    return EMIT(b, CastLike, build_scalar(b, DT_F32, x), like);
}

static Value *build_input(Draft *d, const Attr *attr, InputForm form) {
    switch (form) {
    case AS_INTS: return build_ints(d->b, (Ints){attr->ints, attr->count});
    case AS_ONE_INT_VECTOR: return build_ints(d->b, INTS(attr->integer));
    case AS_INT: return build_int(d->b, attr->integer);
    case AS_FLOATS: return build_floats(d, attr);
    case AS_FLOAT: return build_scalar(d->b, DT_F32, attr->real);
    default: return build_element(d->b, draft_input(d, 0), attr->real);
    }
}

static Status move_to_input(Draft *d, const OpsetChange *change) {
    static const AttrKind kinds[] = {
        [AS_INTS] = ATTR_INTS,     [AS_ONE_INT_VECTOR] = ATTR_INT, [AS_INT] = ATTR_INT,
        [AS_FLOATS] = ATTR_FLOATS, [AS_FLOAT] = ATTR_FLOAT,        [AS_ELEMENT] = ATTR_FLOAT};
    const Attr *attr;
    TRY(draft_take_attr(d, change->attr.name, kinds[change->form], &attr));
    if (attr) draft_set_input(d, change->index, build_input(d, attr, change->form));
    return OK;
}

static void edit_attr(Draft *d, const OpsetChange *change) {
    const Attr *given = attr_find(d->attrs, change->attr.name);
    if (!given) {
        if (change->kind == DEFAULT_CHANGED) draft_set_attr(d, change->attr);
    } else if (change->kind == CHOICE_RENAMED) {
        if (draft_has_choice(d, given->name, change->attr.string, false))
            draft_set_attr(d, string_attr(given->name, change->name));
    } else if (change->kind == ATTR_RENAMED) {
        draft_rename_attr(d, given, change->name);
    } else if (change->kind == ATTR_DROPPED) {
        draft_drop_attr(d, given->name);
    }
}

static Status apply_change(Draft *d, const OpsetChange *change) {
    switch (change->kind) {
    case INPUT_ADDED:
    case OUTPUT_ADDED:
    case CHOICE_ADDED:
    case RELAXED:
    case ATTR_ADDED: return OK;
    case OP_RENAMED: d->op = change->name; return OK;
    case ATTR_BECAME_INPUT: return move_to_input(d, change);
    case REWORKED: return change->upgrade(d);
    default: edit_attr(d, change); return OK;
    }
}

bool is_listed(const char *list, const char *name) {
    const size_t length = strcspn(name, " ");
    if (name[length]) return false; /* it would match several names in a row */
    for (const char *at = strstr(list, name); at; at = strstr(at + 1, name))
        if ((at == list || at[-1] == ' ') && (!at[length] || at[length] == ' ')) return true;
    return false;
}

Status onnx_upgrade(Draft *d, int64_t opset) {
    for (const OpsetChange *change = opset_changes; change < opset_changes + opset_change_count && !d->out; change++) {
        if (change->since <= opset || (change->ops && !is_listed(change->ops, d->op))) continue;
        const Status status = apply_change(d, change);
        TRY(d->b->status);
        TRY(status);
    }
    return OK;
}
