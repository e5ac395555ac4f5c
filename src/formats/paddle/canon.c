#include "formats/paddle/canon.h"

typedef struct {
    char text[32];
    const char *rest;
} Word;

static bool next_word(Word *word) {
    const size_t length = strcspn(word->rest, " ");
    copy_bytes(word->text, word->rest, length);
    word->text[length] = 0;
    word->rest += length + (word->rest[length] == ' ');
    return length;
}

const char *pd_name(Canon *c, const char *spellings) {
    const ForeignAttr *found = NULL;
    for (Word word = {.rest = spellings}; next_word(&word);) {
        const ForeignAttr *attr = foreign_attr(c, word.text);
        if (attr && (!found || (!found->count && !found->text))) found = attr;
    }
    return found ? found->name : spellings;
}

Values pd_inputs(Canon *c, const char *spellings) {
    Values found = {0};
    for (Word word = {.rest = spellings}; next_word(&word);) {
        const Values values = foreign_slots(c, word.text);
        if (!found.count) found = values;
    }
    return found;
}

Value *pd_optional(Canon *c, const char *spellings) {
    const Values values = pd_inputs(c, spellings);
    if (values.count > 1) foreign_fail(c, ERROR_MODEL, "it has %d inputs '%s'", values.count, spellings);
    return values.count ? values.items[0] : NULL;
}

static Value *needed(Canon *c, Value *value, const char *spellings) {
    return value ? value : foreign_fail(c, ERROR_MODEL, "its operand '%s' is missing", spellings);
}

Value *pd_input(Canon *c, const char *spellings) { return needed(c, pd_optional(c, spellings), spellings); }

void pd_set(Canon *c, const char *spellings, Values values) {
    for (Word word = {.rest = spellings}; next_word(&word);)
        foreign_set_slot(c, word.text, values);
}

Value *pd_constant(Canon *c, const ForeignAttr *attr, DType dtype, Shape shape) {
    if (!attr || !attr->reals || attr->count != shape_product(NULL, &shape, 0, shape.rank))
        return foreign_fail(c, ERROR_MODEL, "its numbers do not fill the shape %s", shape_text(&shape).text);
    Value *constant = build_reals(c->b, dtype, shape, attr->reals);
    if (dtype == DT_I64 && attr->ints && !foreign_failed(c)) tensor_set_ints(constant->type.constant, attr->ints);
    return constant;
}

Value *pd_listed_values(Canon *c, DType dtype) {
    const Ints sizes = foreign_ints(c, "shape");
    Shape shape = SCALAR_SHAPE;
    for (int i = 0; i < sizes.count && !foreign_failed(c); i++)
        c->b->status = paddle_append_dim(c->b->diag, &shape, sizes.items[i]);
    const char *name = pd_name(c, "values fp32_values fp64_values fp16_values int32_values int64_values bool_values");
    return pd_constant(c, foreign_attr(c, name), dtype, shape);
}

Value *pd_scalar(Canon *c, const char *spellings, DType dtype) {
    const ForeignAttr *attr = foreign_attr(c, pd_name(c, spellings));
    Value *given = pd_optional(c, spellings);
    if (!given) return attr ? pd_constant(c, attr, dtype, SCALAR_SHAPE) : NULL;
    return build_cast(c->b, value_rank(given) ? build_reshape(c->b, given, (Ints){0}) : given, dtype);
}

Value *pd_list(Canon *c, const char *spellings) {
    const Ints listed = foreign_ints(c, pd_name(c, spellings));
    const Values given = pd_inputs(c, spellings);
    if (!given.count) return listed.items ? build_ints(c->b, listed) : NULL;
    Value **parts = NEW_ARRAY(c->arena, Value *, given.count);
    for (int i = 0; i < given.count; i++)
        parts[i] = build_index_vector(c->b, given.items[i]);
    return build_size_list(c->b, (Values){parts, given.count});
}

Value *pd_needed_list(Canon *c, const char *spellings) { return needed(c, pd_list(c, spellings), spellings); }

Ints pd_ints(Canon *c, const char *spellings) {
    const Value *list = pd_list(c, spellings);
    return list ? foreign_known_ints(c, list, arena_printf(c->arena, "its operand '%s'", spellings)) : (Ints){0};
}

int64_t pd_int(Canon *c, const char *spellings, int64_t fallback) {
    const Ints list = pd_ints(c, spellings);
    if (list.count > 1) foreign_fail(c, ERROR_MODEL, "its operand '%s' should be one integer", spellings);
    return ints_at(list, 0, fallback);
}

DType pd_dtype(Canon *c, const char *spellings, DType fallback) {
    const int64_t number = foreign_int(c, pd_name(c, spellings), -1);
    const DType dtype = number == -1 ? fallback : paddle_dtype(number);
    if (!dtype && number == -1) foreign_refuse(c, "its element type is not known");
    if (!dtype) foreign_refuse(c, "the element type %" PRId64 " is not supported", number);
    return dtype ? dtype : DT_F32;
}

bool pd_is_channels_last(Canon *c) {
    enum { FIRST_WITH_CHANNELS_LAST = 7 };
    const char *choices = "NCHW AnyLayout NCL NCW NCDHW NC ANYLAYOUT NHWC NLC NWC NDHWC";
    return foreign_choice(c, pd_name(c, "data_format data_layout"), choices) >= FIRST_WITH_CHANNELS_LAST;
}

Value *pd_as_declared(Canon *c, Value *x) {
    return value_rank(x) == 0 && foreign_attr(c, "@vector") ? build_unsqueeze(c->b, x, INTS(0)) : x;
}

Value *pd_image(Canon *c, int rank) {
    Value *x = foreign_with_rank(c, pd_x(c), rank);
    return pd_is_channels_last(c) ? build_channels_first(c->b, x, rank) : x;
}

Value *pd_restored(Canon *c, Value *y) {
    return pd_is_channels_last(c) ? build_channels_last(c->b, y, foreign_rank(c, y)) : y;
}
