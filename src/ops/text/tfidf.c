/* TfIdfVectorizer. Weights go by a column of the output, not by a place in the pool: that is how ONNX's reference and
 * ONNX Runtime read them, and so how converters write them. */
#include "base/map.h"
#include "ops/ops.h"
#include "ops/text/unicode.h"

enum { MODE_TF, MODE_IDF, MODE_TFIDF };

static Status read_mode(Diag *diag, Attrs attrs, int *mode) {
    return attr_choice(diag, attrs, "mode", "TF IDF TFIDF", mode);
}

static const Attr *find_pool(Attrs attrs, DType tokens) {
    return attr_find(attrs, tokens == DT_STRING ? "pool_strings" : "pool_int64s");
}

/* The pool holds the n-grams of each length in turn, and ngram_counts says where each length starts. */
static Status check_pool(Diag *diag, Attrs attrs, const Attr *pool) {
    const Ints starts = attr_ints(attrs, "ngram_counts");
    int64_t ngrams = 0;
    for (int length = 1; length <= starts.count; length++) {
        const int64_t start = starts.items[length - 1], end = ints_at(starts, length, pool->count);
        if (start < 0 || end < start || end > pool->count || (end - start) % length)
            return fail(diag, "ngram_counts does not mark off whole %d-grams in %s", length, pool->name);
        ngrams += (end - start) / length;
    }
    const int columns = attr_ints(attrs, "ngram_indexes").count;
    if (ngrams <= columns) return OK;
    return fail(diag, "%s holds %" PRId64 " n-grams, but ngram_indexes has %d entries", pool->name, ngrams, columns);
}

static Status tfidf_infer(InferCtx *c) {
    const Type *x = c->in[0];
    if (x->shape.rank > 2) return fail(c->diag, "the input has rank %d, not 1 or 2", x->shape.rank);
    const int64_t shortest = attr_int(c->attrs, "min_gram_length", 0);
    if (shortest < 1 || shortest > attr_int(c->attrs, "max_gram_length", 0))
        return fail(c->diag, "min_gram_length is %" PRId64 ", but must be from 1 to max_gram_length", shortest);
    if (attr_int(c->attrs, "max_skip_count", 0) < 0) return fail(c->diag, "max_skip_count is negative");
    const Attr *pool = find_pool(c->attrs, x->dtype);
    if (!pool) return fail(c->diag, "the input is %s, but there is no pool of that type", dtype_name(x->dtype));
    TRY(check_pool(c->diag, c->attrs, pool));

    const Ints columns = attr_ints(c->attrs, "ngram_indexes");
    int64_t width = 0;
    for (int i = 0; i < columns.count; i++) {
        if (columns.items[i] < 0 || columns.items[i] == INT64_MAX)
            return fail(c->diag, "ngram_indexes holds %" PRId64 ", which is no column", columns.items[i]);
        width = max_i64(width, columns.items[i] + 1);
    }
    int mode;
    TRY(read_mode(c->diag, c->attrs, &mode));
    const Attr *weights = attr_find(c->attrs, "weights");
    if (mode != MODE_TF && weights && weights->count && weights->count < width)
        return fail(c->diag, "there are %d weights for %" PRId64 " columns", weights->count, width);
    c->out[0].shape = x->shape.rank == 2 ? SHAPE(x->shape.dims[0], width) : SHAPE(width);
    return OK;
}

/* A node of the tree of n-grams. A token is its bytes, be it a string or an i64. */
typedef struct {
    Map next;
    const int64_t *column; /* if an n-gram that counts ends here */
} Prefix;

static String int_token(const int64_t *token) { return (String){(const char *)token, sizeof *token}; }

static Prefix *extend(Arena *arena, Prefix *prefix, const Attr *pool, int64_t at) {
    const String token = pool->kind == ATTR_STRINGS ? string_of(pool->strings[at]) : int_token(&pool->ints[at]);
    void **next = map_slot(arena, &prefix->next, token.data, token.length);
    if (!*next) *next = NEW(arena, Prefix);
    return *next;
}

static const Prefix *index_pool(Arena *arena, Attrs attrs, const Attr *pool) {
    const Ints starts = attr_ints(attrs, "ngram_counts");
    const int64_t *column = attr_ints(attrs, "ngram_indexes").items;
    const int64_t shortest = attr_int(attrs, "min_gram_length", 0), longest = attr_int(attrs, "max_gram_length", 0);
    Prefix *root = NEW(arena, Prefix);
    for (int length = 1; length <= min_i64(starts.count, longest); length++)
        for (int64_t at = starts.items[length - 1]; at < ints_at(starts, length, pool->count); at += length, column++) {
            if (length < shortest) continue;
            Prefix *prefix = root;
            for (int i = 0; i < length; i++)
                prefix = extend(arena, prefix, pool, at + i);
            prefix->column = column;
        }
    return root;
}

static const String *read_tokens(Arena *arena, const Tensor *x) {
    if (x->dtype == DT_STRING) return x->data;
    const int64_t *ints = tensor_ints(arena, x);
    String *tokens = NEW_ARRAY(arena, String, x->count);
    for (int64_t i = 0; i < x->count; i++)
        tokens[i] = int_token(&ints[i]);
    return tokens;
}

/* Counts the n-grams that begin with the first token. */
static void count_ngrams(const Prefix *root, const String *tokens, int64_t length, int64_t max_skip, float *counts) {
    const Prefix *first = map_get(&root->next, tokens[0].data, tokens[0].length);
    if (!first) return;
    if (first->column) counts[*first->column]++;
    for (int64_t step = 1; step < length && step - 1 <= max_skip; step++) {
        const Prefix *prefix = first;
        for (int64_t at = step; at < length && prefix; at += step) {
            prefix = map_get(&prefix->next, tokens[at].data, tokens[at].length);
            if (prefix && prefix->column) counts[*prefix->column]++;
        }
    }
}

static Status tfidf_eval(EvalCtx *c) {
    const Tensor *x = c->in[0], *y = &c->out[0];
    int mode;
    TRY(read_mode(c->diag, c->attrs, &mode));
    const Attr *weights = mode == MODE_TF ? NULL : attr_find(c->attrs, "weights");
    const Prefix *root = index_pool(c->scratch, c->attrs, find_pool(c->attrs, x->dtype));
    const String *tokens = read_tokens(c->scratch, x);
    const int64_t width = y->shape.dims[y->shape.rank - 1], rows = y->count / width, length = x->count / rows;
    const int64_t max_skip = attr_int(c->attrs, "max_skip_count", 0);

    float *counts = memset(y->data, 0, tensor_bytes(y));
    for (int64_t row = 0; row < rows; row++, counts += width) {
        for (int64_t start = 0; start < length; start++)
            count_ngrams(root, tokens + row * length + start, length - start, max_skip, counts);
        for (int64_t i = 0; i < width; i++) {
            if (mode == MODE_IDF && counts[i] > 1) counts[i] = 1;
            if (weights && weights->count) counts[i] *= weights->floats[i];
        }
    }
    return OK;
}

const OpDef op_TfIdfVectorizer = {.name = "TfIdfVectorizer",
                                  .signature = "T -> f32",
                                  .types = {BIT(DT_STRING) | INDEX_TYPES},
                                  .attrs = "max_gram_length:i! max_skip_count:i! min_gram_length:i! mode:s! "
                                           "ngram_counts:I! ngram_indexes:I! pool_int64s:I pool_strings:S weights:F",
                                  .infer = tfidf_infer,
                                  .eval = tfidf_eval};
