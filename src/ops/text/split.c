#include "ops/ops.h"
#include "ops/text/unicode.h"

static Status string_split_infer(InferCtx *c) {
    TRY(infer_same_shape(c));
    return shape_splice(c->diag, &c->out[0].shape, c->in[0]->shape.rank, 0, INTS(DIM_UNKNOWN));
}

static bool is_blank(char byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }

static String trimmed(String text) {
    while (text.length && is_blank(text.data[0]))
        text = string_from(text, 1);
    while (text.length && is_blank(text.data[text.length - 1]))
        text.length--;
    return text;
}

/* The text's length if there is none. An empty delimiter stands for any blank. */
static size_t find_delimiter(String text, String delimiter) {
    for (size_t at = 0; at < text.length && delimiter.length <= text.length - at; at++)
        if (delimiter.length ? !memcmp(text.data + at, delimiter.data, delimiter.length) : is_blank(text.data[at]))
            return at;
    return text.length;
}

/* Returns the number of parts, and gives them unless `parts` is NULL. A negative limit is none. */
static int64_t split_string(String rest, String delimiter, int64_t max_splits, String *parts) {
    for (int64_t count = 0;; count++) {
        if (!delimiter.length) rest = trimmed(rest);
        if (!delimiter.length && !rest.length) return count;
        const size_t end = count == max_splits ? rest.length : find_delimiter(rest, delimiter);
        if (parts) parts[count] = (String){rest.data, end};
        if (end == rest.length) return count + 1;
        rest = string_from(rest, end + delimiter.length);
    }
}

static Status string_split_eval(EvalCtx *c) {
    const Tensor *x = c->in[0];
    const String *texts = x->data, delimiter = string_of(attr_string(c->attrs, "delimiter", ""));
    const int64_t max_splits = attr_int(c->attrs, "maxsplit", -1);
    TRY(tensor_allocate(c->diag, c->heap, DT_I64, &x->shape, &c->out[1]));
    int64_t *counts = c->out[1].data, width = 0;
    for (int64_t i = 0; i < x->count; i++) {
        counts[i] = split_string(texts[i], delimiter, max_splits, NULL);
        width = max_i64(width, counts[i]);
    }

    Shape shape = x->shape;
    TRY(shape_splice(c->diag, &shape, shape.rank, 0, INTS(width)));
    TRY(tensor_allocate(c->diag, c->heap, DT_STRING, &shape, &c->out[0]));
    String *parts = c->out[0].data;
    for (int64_t i = 0; i < x->count; i++, parts += width)
        for (int64_t j = split_string(texts[i], delimiter, max_splits, parts); j < width; j++)
            parts[j] = string_of("");
    return OK;
}

const OpDef op_StringSplit = {.name = "StringSplit",
                              .signature = "T -> T i64",
                              .types = {BIT(DT_STRING)},
                              .attrs = "delimiter:s maxsplit:i",
                              .flags = OP_SIZES_OUTPUTS,
                              .infer = string_split_infer,
                              .eval = string_split_eval};
