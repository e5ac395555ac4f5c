#include "ir/signature.h"

typedef struct {
    int variable;     /* 0 to 2 for T, U and V, otherwise -1 */
    DTypeSet allowed; /* 0 for any type */
    DType fixed;
    bool is_anything, is_optional, repeats;
} Parameter;

/* False at the arrow or the end. */
static bool next_parameter(const OpDef *op, const char **text, Parameter *parameter) {
    const char *word = *text + (**text == ' '), *end = word;
    while (*end && *end != ' ' && *end != '?' && *end != '*')
        end++;
    *text = end + (*end == '?' || *end == '*');
    if (!*word || *word == '-') return false;

    *parameter = (Parameter){.variable = -1, .is_optional = *end == '?', .repeats = *end == '*'};
    if (*word == '_') {
        parameter->is_anything = true;
        parameter->is_optional |= parameter->repeats;
    } else if (*word == 'I') {
        parameter->allowed = INDEX_TYPES;
    } else if (*word >= 'T' && *word <= 'V') {
        parameter->variable = *word - 'T';
        parameter->allowed = op->types[parameter->variable];
    } else {
        parameter->fixed = dtype_from_shorthand(word, (size_t)(end - word));
        parameter->allowed = BIT(parameter->fixed);
    }
    return true;
}

static Status check_input(const InferCtx *c, int index, const Parameter *parameter, DType *variables) {
    const Type *type = index < c->in_count ? c->in[index] : NULL;
    if (!type) return parameter->is_optional ? OK : fail(c->diag, "input %d is missing", index);
    if (parameter->is_anything || !type->dtype) return OK;
    if (!is_plain_tensor(type))
        return fail(c->diag, "input %d is %s, not a tensor", index, type->is_optional ? "an optional" : "a sequence");

    DType *bound = parameter->variable < 0 ? NULL : &variables[parameter->variable];
    const DTypeSet allowed = bound && *bound ? BIT(*bound) : parameter->allowed;
    if (allowed && !dtype_in(type->dtype, allowed))
        return refuse_dtype(c->diag, arena_printf(c->arena, "input %d", index), type->dtype, allowed);
    if (bound) *bound = type->dtype;
    return OK;
}

Status signature_apply(InferCtx *c) {
    DType variables[COUNT_OF(c->op->types)] = {DT_UNKNOWN};
    const char *text = c->op->signature;
    Parameter parameter;

    int count = 0;
    while (next_parameter(c->op, &text, &parameter)) {
        do
            TRY(check_input(c, count++, &parameter, variables));
        while (parameter.repeats && count < c->in_count);
    }
    if (c->in_count > count) return fail(c->diag, "it has %d inputs, but takes at most %d", c->in_count, count);

    for (count = 0; next_parameter(c->op, &text, &parameter);) {
        if (count == c->out_count && !parameter.is_optional) return fail(c->diag, "output %d is missing", count);
        for (bool more = true; more && count < c->out_count; more = parameter.repeats)
            c->out[count++].dtype = parameter.variable < 0 ? parameter.fixed : variables[parameter.variable];
    }
    return c->out_count > count ? fail(c->diag, "it has %d outputs, but gives at most %d", c->out_count, count) : OK;
}

static const char *kind_name(char kind) {
    switch (kind) {
    case ATTR_INT: return "an integer";
    case ATTR_FLOAT: return "a float";
    case ATTR_STRING: return "a string";
    case ATTR_TENSOR: return "a tensor";
    case ATTR_TYPE: return "a type";
    case ATTR_INTS: return "a list of integers";
    case ATTR_FLOATS: return "a list of floats";
    default: return "a list of strings";
    }
}

/* The entry after this one in OpDef.attrs. */
static const char *next_entry(const char *entry) {
    entry += strcspn(entry, " ");
    return entry + (*entry == ' ');
}

static bool entry_names(const char *entry, const char *name) {
    const size_t length = strcspn(entry, ":");
    return !strncmp(entry, name, length) && !name[length];
}

char op_attr_kind(const OpDef *op, const char *name) {
    for (const char *entry = op->attrs; entry && *entry; entry = next_entry(entry))
        if (entry_names(entry, name)) return entry[strlen(name) + 1];
    return (op->flags & OP_HAS_LAYOUT) && same_text(name, "channels_last") ? ATTR_INT : '\0';
}

Status op_check_attrs(Diag *diag, const OpDef *op, Attrs attrs) {
    if (op->flags & OP_OPAQUE) return OK;
    for (int i = 0; i < attrs.count; i++) {
        const Attr *attr = &attrs.items[i];
        const char kind = op_attr_kind(op, attr->name);
        if (!kind) return fail_as(ERROR_UNSUPPORTED, diag, "%s has no attribute '%s'", op->name, attr->name);
        if (kind != (char)attr->kind)
            return fail(diag, "attribute %s is %s, but must be %s", attr->name, kind_name((char)attr->kind),
                        kind_name(kind));
    }
    for (const char *entry = op->attrs; entry && *entry; entry = next_entry(entry)) {
        const int length = (int)strcspn(entry, ":");
        bool is_satisfied = entry[length + 2] != '!';
        for (int i = 0; i < attrs.count && !is_satisfied; i++)
            is_satisfied = entry_names(entry, attrs.items[i].name);
        if (!is_satisfied) return fail(diag, "attribute %.*s is missing", length, entry);
    }
    return OK;
}
