#include "ir/text_literal.h"

#include "ir/text.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

bool is_name_character(char c) { return isalnum((unsigned char)c) || c == '_' || c == '.'; }

static void skip_spaces(Scanner *s) {
    while (isspace((unsigned char)*s->at) || *s->at == '#')
        s->at += *s->at == '#' ? strcspn(s->at, "\n") : 1;
}

static size_t word_length(Scanner *s) {
    skip_spaces(s);
    size_t length = 0;
    while (is_name_character(s->at[length]))
        length++;
    return length;
}

bool scan_sees(Scanner *s, const char *token) {
    const size_t word = word_length(s), length = strlen(token);
    return !strncmp(s->at, token, length) && (!is_name_character(token[0]) || word == length);
}

bool scan_accept(Scanner *s, const char *token) {
    if (!scan_sees(s, token)) return false;
    s->at += strlen(token);
    return true;
}

Status scan_expect(Scanner *s, const char *token) {
    return scan_accept(s, token) ? OK : fail(s->diag, "expected '%s'", token);
}

/* NULL unless the quote comes next and is closed. A backslash stands for the character after it. */
static const char *scan_quoted(Scanner *s, char quote) {
    skip_spaces(s);
    if (*s->at != quote) return NULL;
    Text text = text_start(s->module->arena);
    const char *at = s->at + 1;
    for (; *at && *at != quote; at++) {
        at += at[0] == '\\' && at[1];
        text_append(&text, at, 1);
    }
    if (!*at) return NULL;
    s->at = at + 1;
    return text.data;
}

const char *scan_name(Scanner *s) {
    const size_t length = word_length(s);
    if (!isalpha((unsigned char)*s->at) && *s->at != '_') return scan_quoted(s, '`');
    s->at += length;
    return arena_text(s->module->arena, s->at - length, length);
}

static DType next_dtype(Scanner *s) {
    const size_t length = word_length(s);
    return dtype_from_shorthand(s->at, length);
}

/* An element as it is written. Numbers have both forms. */
typedef struct {
    DType dtype;
    double real;
    int64_t integer;
    const char *string;
} Scalar;

typedef VEC(Scalar) Scalars;

static Status scan_scalar(Scanner *s, Scalar *x) {
    const DType named = next_dtype(s);
    *x = (Scalar){.dtype = DT_STRING, .string = scan_quoted(s, '"')};
    if (x->string) return OK;
    const bool is_true = scan_accept(s, "true");
    if (is_true || scan_accept(s, "false")) {
        *x = (Scalar){DT_BOOL, is_true, is_true, NULL};
    } else if (named) {
        s->at += word_length(s);
        *x = (Scalar){DT_I64, named, named, NULL};
    } else {
        char *real_end, *integer_end;
        x->real = parse_real(s->at, &real_end);
        x->integer = *s->at == '-' ? strtoll(s->at, &integer_end, 10) : (int64_t)strtoull(s->at, &integer_end, 10);
        if (real_end == s->at) return fail(s->diag, "expected a number");
        x->dtype = integer_end == real_end ? DT_I64 : DT_F32;
        s->at = real_end;
    }
    return OK;
}

/* Up to the closing bracket; without one, a single element. */
static Status scan_scalars(Scanner *s, const char *closing, Scalars *list) {
    while (closing ? !scan_accept(s, closing) : !list->count) {
        if (list->count) TRY(scan_expect(s, ","));
        Scalar x;
        TRY(scan_scalar(s, &x));
        VEC_PUSH(s->module->arena, *list, x);
    }
    return OK;
}

static Status scan_dim(Scanner *s, Dim *dim) {
    *dim = DIM_UNKNOWN;
    if (scan_accept(s, "?")) return OK;
    const char *name = scan_name(s);
    if (name) {
        void **symbol = map_slot_text(s->module->arena, &s->symbols, name);
        if (!*symbol) *symbol = arena_copy(s->module->arena, &(Dim){dim_symbol(s->module->dims, name)}, sizeof(Dim));
        *dim = *(Dim *)*symbol;
        return OK;
    }
    Scalar size;
    TRY(scan_scalar(s, &size));
    *dim = size.integer;
    return size.dtype == DT_I64 && size.integer >= 0 ? OK : fail(s->diag, "expected a dimension");
}

Status scan_type(Scanner *s, Type *type) {
    *type = unknown_type();
    type->is_optional = scan_accept(s, "optional");
    type->is_sequence = scan_accept(s, "sequence");
    if (scan_accept(s, "?")) return OK;
    type->dtype = next_dtype(s);
    if (!type->dtype) return fail(s->diag, "expected a type");
    s->at += word_length(s);
    TRY(scan_expect(s, "["));
    if (scan_accept(s, "...")) return scan_expect(s, "]");
    type->shape.rank = 0;
    FOR_EACH_ITEM (s, "]") {
        TRY(check_rank(s->diag, type->shape.rank + 1));
        TRY(scan_dim(s, &type->shape.dims[type->shape.rank++]));
    }
    return OK;
}

void tensor_fill_random(const Tensor *tensor, uint64_t *seed, double low, double high) {
    for (int64_t i = 0; i < tensor->count; i++) {
        const double unit = random_unit(seed), x = low + unit * (high - low);
        tensor_set_real(tensor, i, tensor->dtype == DT_BOOL ? unit < 0.5 : dtype_is_int(tensor->dtype) ? floor(x) : x);
    }
}

static Status allocate_constant(Scanner *s, const Type *type, Tensor *tensor) {
    if (!is_plain_tensor(type) || !shape_is_static(&type->shape) || type->dtype == DT_C64 || type->dtype == DT_C128)
        return fail(s->diag, "a constant needs a real type and a static shape");
    return tensor_allocate(s->diag, s->module->arena, type->dtype, &type->shape, tensor);
}

static Status scan_random(Scanner *s, Tensor *tensor) {
    Type type;
    Scalars range = {0};
    TRY(scan_expect(s, "("));
    TRY(scan_type(s, &type));
    scan_accept(s, ",");
    TRY(scan_scalars(s, ")", &range));
    if ((range.count && range.count != 2) || type.dtype == DT_STRING)
        return fail(s->diag, "random takes a numeric type and perhaps two bounds");
    TRY(allocate_constant(s, &type, tensor));
    tensor_fill_random(tensor, &s->seed, range.count ? range.items[0].real : -1, range.count ? range.items[1].real : 1);
    return OK;
}

static Status scan_elements(Scanner *s, Type *type, Scalars *list) {
    if (next_dtype(s)) {
        TRY(scan_type(s, type));
        TRY(scan_expect(s, "{"));
        return scan_scalars(s, "}", list);
    }
    const bool is_vector = scan_accept(s, "[");
    TRY(scan_scalars(s, is_vector ? "]" : NULL, list));
    *type = tensor_type(DT_I64, is_vector ? SHAPE(list->count) : SCALAR_SHAPE);
    for (int i = 0; i < list->count; i++)
        if (list->items[i].dtype != DT_I64) type->dtype = list->items[i].dtype;
    return OK;
}

static Status scan_tensor(Scanner *s, Tensor *tensor) {
    if (scan_accept(s, "random")) return scan_random(s, tensor);
    Type type;
    Scalars list = {0};
    TRY(scan_elements(s, &type, &list));
    TRY(allocate_constant(s, &type, tensor));
    if (list.count != tensor->count && list.count != 1)
        return fail(s->diag, "expected %" PRId64 " elements, not %d", tensor->count, list.count);
    for (int64_t i = 0; i < tensor->count; i++) {
        const Scalar *x = &list.items[list.count == 1 ? 0 : i];
        if ((tensor->dtype == DT_STRING) != (x->string != NULL)) return fail(s->diag, "strings and numbers are mixed");
        if (x->string)
            ((String *)tensor->data)[i] = (String){x->string, strlen(x->string)};
        else if (x->dtype == DT_F32 || dtype_is_float(tensor->dtype))
            tensor_set_real(tensor, i, x->real);
        else
            tensor_set_int(tensor, i, x->integer);
    }
    return OK;
}

bool scan_sees_constant(Scanner *s) {
    static const char *const words[] = {"random", "true", "false", "inf", "nan", "[", "\"", "-"};
    for (int i = 0; i < COUNT_OF(words); i++)
        if (scan_sees(s, words[i])) return true;
    return isdigit((unsigned char)*s->at) || (next_dtype(s) && s->at[word_length(s)] == '[');
}

Status scan_constant(Scanner *s, const Tensor **tensor) {
    Tensor *made = NEW(s->module->arena, Tensor);
    *tensor = made;
    return scan_tensor(s, made);
}

static Status scan_attr_value(Scanner *s, Attr *attr) {
    Arena *arena = s->module->arena;
    if (attr->kind == ATTR_TENSOR) return scan_constant(s, &attr->tensor);
    if (attr->kind == ATTR_TYPE) {
        Type *type = NEW(arena, Type);
        attr->type = type;
        return scan_type(s, type);
    }
    const bool is_list = isupper(attr->kind);
    Scalars list = {0};
    if (is_list) TRY(scan_expect(s, "["));
    TRY(scan_scalars(s, is_list ? "]" : NULL, &list));

    int64_t *ints = NEW_ARRAY(arena, int64_t, list.count);
    float *floats = NEW_ARRAY(arena, float, list.count);
    const char **strings = NEW_ARRAY(arena, const char *, list.count);
    const int kind = tolower(attr->kind);
    for (int i = 0; i < list.count; i++) {
        const Scalar *x = &list.items[i];
        if ((kind == ATTR_STRING) != (x->string != NULL) || (kind == ATTR_INT && x->dtype == DT_F32))
            return fail(s->diag, "attribute '%s' is of another kind", attr->name);
        ints[i] = x->integer;
        floats[i] = (float)x->real;
        strings[i] = x->string;
    }
    attr->count = is_list ? list.count : 0;
    switch (attr->kind) {
    case ATTR_INT: attr->integer = ints[0]; break;
    case ATTR_FLOAT: attr->real = floats[0]; break;
    case ATTR_STRING: attr->string = strings[0]; break;
    case ATTR_INTS: attr->ints = ints; break;
    case ATTR_FLOATS: attr->floats = floats; break;
    default: attr->strings = strings;
    }
    return OK;
}

Status scan_attrs(Scanner *s, const OpDef *op, Attrs *attrs) {
    *attrs = NO_ATTRS;
    if (!scan_accept(s, "<")) return OK;
    FOR_EACH_ITEM (s, ">") {
        Attr attr = {.name = scan_name(s)};
        attr.kind = attr.name ? (AttrKind)op_attr_kind(op, attr.name) : 0;
        if (!attr.kind) return fail(s->diag, "expected an attribute of %s", op->name);
        TRY(scan_expect(s, "="));
        TRY(scan_attr_value(s, &attr));
        *attrs = attrs_with(s->module->arena, *attrs, attr);
    }
    return OK;
}
