/* Walks a node up the table of changes. */
#include "formats/onnx/opsets.h"

Values join_values(Arena *arena, Values first, Values second) {
    Value **all = NEW_ARRAY(arena, Value *, first.count + second.count);
    copy_bytes(all, first.items, (size_t)first.count * sizeof *all);
    copy_bytes(all + first.count, second.items, (size_t)second.count * sizeof *all);
    return (Values){all, first.count + second.count};
}

void draft_build(Draft *d, const OpDef *op) {
    if (op->bodies)
        d->out = build_with_bodies(d->b, op, d->attrs, join_values(d->arena, d->in, d->captures), d->out_count,
                                   d->bodies, d->body_count, d->captures.count);
    else
        d->out = build_outputs(d->b, op, d->attrs, d->in, d->out_count);
}

void draft_set_input(Draft *d, int index, Value *value) {
    const int count = index < d->in.count ? d->in.count : index + 1;
    Value **in = NEW_ARRAY(d->arena, Value *, count);
    copy_bytes(in, d->in.items, (size_t)d->in.count * sizeof(Value *));
    in[index] = value;
    d->in = (Values){in, count};
}

void draft_set_attr(Draft *d, Attr attr) { d->attrs = attrs_with(d->arena, d->attrs, attr); }

void draft_drop_attr(Draft *d, const char *name) { d->attrs = attrs_without(d->arena, d->attrs, name); }

void draft_rename_attr(Draft *d, const Attr *attr, const char *name) {
    Attr renamed = *attr;
    renamed.name = name;
    draft_drop_attr(d, attr->name);
    draft_set_attr(d, renamed);
}

bool draft_has_choice(const Draft *d, const char *name, const char *choice, bool is_default) {
    const Attr *attr = attr_find(d->attrs, name);
    return attr ? attr->kind == ATTR_STRING && same_text(attr->string, choice) : is_default;
}

Status draft_take_attr(Draft *d, const char *name, AttrKind kind, const Attr **attr) {
    *attr = attr_find(d->attrs, name);
    if (!*attr) return OK;
    draft_drop_attr(d, name);
    const OpDef expecting = {.name = d->op, .attrs = arena_printf(d->arena, "%s:%c", name, kind)};
    return op_check_attrs(d->b->diag, &expecting, (Attrs){*attr, 1});
}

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
