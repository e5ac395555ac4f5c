/* Edits to a node on its way between opsets, in either direction. */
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
