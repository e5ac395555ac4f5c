#include "base/map.h"
#include "ops/ops.h"
#include "ops/text/unicode.h"

enum { KEEP_CASE, TO_LOWER, TO_UPPER };

static Status read_action(Diag *diag, Attrs attrs, int *action) {
    return attr_choice(diag, attrs, "case_change_action", "NONE LOWER UPPER", action);
}

static Status normalizer_infer(InferCtx *c) {
    const Shape *shape = &c->in[0]->shape;
    if (shape->rank != 1 && (shape->rank != 2 || dim_conflict(shape->dims[0], 1)))
        return fail(c->diag, "the input has shape %s, but must be [C] or [1,C]", shape_text(shape).text);
    const char *locale = attr_string(c->attrs, "locale", "");
    if (!strncmp(locale, "tr", 2) || !strncmp(locale, "az", 2))
        return fail_as(ERROR_UNSUPPORTED, c->diag, "locale '%s' has rules of its own for letter case", locale);
    c->out[0].shape = shape->rank == 1 ? SHAPE(DIM_UNKNOWN) : SHAPE(1, DIM_UNKNOWN);
    int action;
    return read_action(c->diag, c->attrs, &action);
}

static Status apply_action(Diag *diag, Arena *arena, Casing *casing, int action, String *word) {
    if (action == KEEP_CASE) return OK;
    Text changed = text_start(arena);
    for (String rest = *word; rest.length;) {
        int32_t code = utf8_take(&rest);
        if (code == NO_CODE_POINT) return fail(diag, "a string is not valid UTF-8");
        TRY(change_case(diag, casing, action == TO_LOWER ? CASE_LOWER : CASE_UPPER, &code));
        utf8_append(&changed, code);
    }
    *word = (String){changed.data, changed.length};
    return OK;
}

static Status normalizer_eval(EvalCtx *c) {
    int action;
    TRY(read_action(c->diag, c->attrs, &action));
    const Attr *listed = attr_find(c->attrs, "stopwords");
    const int comparison = !listed || attr_int(c->attrs, "is_case_sensitive", 0) ? KEEP_CASE : TO_LOWER;
    Casing casing = {.arena = c->scratch};
    Map stopwords = {0};
    for (int i = 0; listed && i < listed->count; i++) {
        String word = string_of(listed->strings[i]);
        TRY(apply_action(c->diag, c->scratch, &casing, comparison, &word));
        *map_slot(c->scratch, &stopwords, word.data, word.length) = &stopwords;
    }

    const String *words = c->in[0]->data;
    String *kept = NEW_ARRAY(c->heap, String, c->in[0]->count + 1);
    int64_t count = 0;
    for (int64_t i = 0; i < c->in[0]->count; i++) {
        String key = words[i];
        TRY(apply_action(c->diag, c->scratch, &casing, comparison, &key));
        if (map_get(&stopwords, key.data, key.length)) continue;
        kept[count] = words[i];
        TRY(apply_action(c->diag, c->heap, &casing, action, &kept[count++]));
    }
    if (!count) kept[count++] = string_of("");
    const Shape shape = c->in[0]->shape.rank == 1 ? SHAPE(count) : SHAPE(1, count);
    c->out[0] = (Tensor){.dtype = DT_STRING, .shape = shape, .count = count, .data = kept};
    return OK;
}

const OpDef op_StringNormalizer = {.name = "StringNormalizer",
                                   .signature = "T -> T",
                                   .types = {BIT(DT_STRING)},
                                   .attrs = "case_change_action:s is_case_sensitive:i locale:s stopwords:S",
                                   .flags = OP_SIZES_OUTPUTS,
                                   .infer = normalizer_infer,
                                   .eval = normalizer_eval};
