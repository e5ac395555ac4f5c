#include "ir/attr.h"

#include <stdio.h>

const Attr *attr_find(Attrs attrs, const char *name) {
    for (int i = 0; i < attrs.count; i++)
        if (attrs.items[i].name[0] == name[0] && same_text(attrs.items[i].name, name)) return &attrs.items[i];
    return NULL;
}

int64_t attr_int(Attrs attrs, const char *name, int64_t fallback) {
    const Attr *attr = attr_find(attrs, name);
    return attr ? attr->integer : fallback;
}

float attr_float(Attrs attrs, const char *name, float fallback) {
    const Attr *attr = attr_find(attrs, name);
    return attr ? attr->real : fallback;
}

const char *attr_string(Attrs attrs, const char *name, const char *fallback) {
    const Attr *attr = attr_find(attrs, name);
    return attr ? attr->string : fallback;
}

Ints attr_ints(Attrs attrs, const char *name) {
    const Attr *attr = attr_find(attrs, name);
    return attr ? (Ints){attr->ints, attr->count} : (Ints){0};
}

Status attr_choice(Diag *diag, Attrs attrs, const char *name, const char *choices, int *choice) {
    *choice = 0;
    const char *given = attr_string(attrs, name, NULL);
    if (!given) return OK;
    for (const char *word = choices; *word; ++*choice) {
        const size_t length = strcspn(word, " ");
        if (!strncmp(word, given, length) && !given[length]) return OK;
        word += length + (word[length] != '\0');
    }
    return fail(diag, "attribute %s is '%s', but must be one of: %s", name, given, choices);
}

Status attr_dtype(Diag *diag, Attrs attrs, const char *name, DType fallback, DTypeSet allowed, DType *dtype) {
    const int64_t given = attr_int(attrs, name, fallback);
    *dtype = DT_UNKNOWN;
    if (!dtype_exists(given)) return fail(diag, "attribute %s is %" PRId64 ", which is no element type", name, given);
    *dtype = (DType)given;
    if (dtype_in(*dtype, allowed)) return OK;
    char what[64];
    snprintf(what, sizeof what, "attribute %s%s", name, attr_find(attrs, name) ? "" : ", by default,");
    return refuse_dtype(diag, what, *dtype, allowed);
}

Status check_attr_positive(Diag *diag, Attrs attrs, const char *name) {
    const int64_t given = attr_int(attrs, name, 1);
    return given >= 1 ? OK : fail(diag, "attribute %s is %" PRId64 ", but must be positive", name, given);
}

static Attr attr_copy(Arena *arena, Attr attr) {
    attr.name = arena_strdup(arena, attr.name);
    switch (attr.kind) {
    case ATTR_INT:
    case ATTR_FLOAT: break;
    case ATTR_STRING: attr.string = arena_strdup(arena, attr.string); break;
    case ATTR_TYPE: attr.type = arena_copy(arena, attr.type, sizeof(Type)); break;
    case ATTR_INTS: attr.ints = arena_copy(arena, attr.ints, (size_t)attr.count * sizeof(int64_t)); break;
    case ATTR_FLOATS: attr.floats = arena_copy(arena, attr.floats, (size_t)attr.count * sizeof(float)); break;
    case ATTR_TENSOR: {
        const Tensor copy = tensor_copy(arena, attr.tensor);
        attr.tensor = arena_copy(arena, &copy, sizeof copy);
        break;
    }
    case ATTR_STRINGS: {
        const char **strings = NEW_ARRAY(arena, const char *, attr.count);
        for (int i = 0; i < attr.count; i++)
            strings[i] = arena_strdup(arena, attr.strings[i]);
        attr.strings = strings;
        break;
    }
    }
    return attr;
}

Attrs attrs_copy(Arena *arena, Attrs attrs) {
    Attr *items = NEW_ARRAY(arena, Attr, attrs.count);
    for (int i = 0; i < attrs.count; i++)
        items[i] = attr_copy(arena, attrs.items[i]);
    return (Attrs){items, attrs.count};
}

static Attrs replace_attr(Arena *arena, Attrs attrs, const char *name, const Attr *replacement) {
    Attr *items = NEW_ARRAY(arena, Attr, attrs.count + 1);
    int count = 0;
    for (int i = 0; i < attrs.count; i++)
        if (!same_text(attrs.items[i].name, name)) items[count++] = attrs.items[i];
    if (replacement) items[count++] = *replacement;
    return (Attrs){items, count};
}

Attrs attrs_with(Arena *arena, Attrs attrs, Attr attr) { return replace_attr(arena, attrs, attr.name, &attr); }
Attrs attrs_without(Arena *arena, Attrs attrs, const char *name) { return replace_attr(arena, attrs, name, NULL); }

static bool same_bits(const void *a, const void *b, int count, size_t size) {
    return !count || !memcmp(a, b, (size_t)count * size);
}

static bool attr_equal(const Attr *a, const Attr *b) {
    if (!b || a->kind != b->kind || a->count != b->count) return false;
    switch (a->kind) {
    case ATTR_INT: return a->integer == b->integer;
    case ATTR_FLOAT: return same_bits(&a->real, &b->real, 1, sizeof(float));
    case ATTR_STRING: return same_text(a->string, b->string);
    case ATTR_TENSOR: return tensor_same_bytes(a->tensor, b->tensor);
    case ATTR_TYPE: return a->type == b->type;
    case ATTR_INTS: return same_bits(a->ints, b->ints, a->count, sizeof(int64_t));
    case ATTR_FLOATS: return same_bits(a->floats, b->floats, a->count, sizeof(float));
    case ATTR_STRINGS:
        for (int i = 0; i < a->count; i++)
            if (!same_text(a->strings[i], b->strings[i])) return false;
    }
    return true;
}

bool attrs_equal(Attrs a, Attrs b) {
    for (int i = 0; i < a.count; i++)
        if (!attr_equal(&a.items[i], attr_find(b, a.items[i].name))) return false;
    return a.count == b.count;
}
