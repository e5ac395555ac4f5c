#include "formats/wire/json.h"

#include "ops/text/unicode.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

enum { MAX_JSON_DEPTH = 256 }; /* a nested graph takes six levels */
enum { MAX_JSON_BYTES = INT_MAX, GLANCED_BYTES = 1 << 20 };

struct Json {
    enum { JSON_INT, JSON_REAL, JSON_TEXT, JSON_LIST, JSON_OBJECT } kind;
    int count;
    union {
        int64_t integer;
        double real;
        const char *text;
        const JsonField *members; /* those of a list have no keys */
    };
};

typedef struct {
    Diag *diag;
    Arena *arena;
    Bytes file;
    size_t at;
    Text token;
    VEC(JsonField) pending; /* the members so far of each list and object that is open */
} Parser;

enum { END = -1 };

static int peek(const Parser *p) { return p->at < p->file.size ? p->file.data[p->at] : END; }
static bool is_among(int c, const char *characters) { return c > 0 && strchr(characters, c); }

static bool take(Parser *p, char c) {
    const bool is_there = peek(p) == c;
    p->at += is_there;
    return is_there;
}

static void skip_blanks(Parser *p) {
    while (is_among(peek(p), " \t\r\n"))
        p->at++;
}

static bool take_after_blanks(Parser *p, char c) { return skip_blanks(p), take(p, c); }

static Status expected(const Parser *p, const char *what) {
    if (peek(p) == END) return fail(p->diag, "the JSON is cut short");
    return fail(p->diag, "the JSON is damaged at byte %zu: %s was expected", p->at, what);
}

static Status parse_hex(Parser *p, int32_t *code) {
    *code = 0;
    for (int i = 0; i < 4; i++, p->at++) {
        const int c = peek(p);
        if (!is_among(c, "0123456789abcdefABCDEF")) return expected(p, "a hexadecimal digit");
        *code = *code * 16 + (c <= '9' ? c - '0' : (c | 0x20) - 'a' + 10);
    }
    return OK;
}

/* What follows a backslash. */
static Status parse_escape(Parser *p, int32_t *code) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    if (is_among(peek(p), letters)) {
        *code = (unsigned char)meanings[strchr(letters, p->file.data[p->at++]) - letters];
        return OK;
    }
    enum { HIGH = 0xd800, LOW = 0xdc00, HALF_BITS = 10 };
    if (!take(p, 'u')) return expected(p, "an escape");
    TRY(parse_hex(p, code));
    if (*code < HIGH || *code >= LOW + (1 << HALF_BITS)) return OK;
    int32_t low = 0;
    if (*code < LOW && take(p, '\\') && take(p, 'u')) TRY(parse_hex(p, &low));
    if (low >> HALF_BITS != LOW >> HALF_BITS) return expected(p, "a whole surrogate pair");
    *code = 0x10000 + ((*code - HIGH) << HALF_BITS) + (low - LOW);
    return OK;
}

/* What follows the opening quote. */
static Status parse_string(Parser *p, const char **text) {
    for (p->token.length = 0;;) {
        const size_t first = p->at;
        while (peek(p) != END && peek(p) != '"' && peek(p) != '\\')
            p->at++;
        text_append(&p->token, p->file.data + first, p->at - first);
        if (take(p, '"')) break;
        if (!take(p, '\\')) return expected(p, "a quote");
        int32_t code = 0;
        TRY(parse_escape(p, &code));
        utf8_append(&p->token, code);
    }
    *text = arena_text(p->arena, p->token.data, p->token.length);
    return OK;
}

static const Json *new_value(Parser *p, Json value) { return arena_copy(p->arena, &value, sizeof value); }

/* A number, a boolean or null. An integer beyond int64 is taken as a real number. */
static Status parse_word(Parser *p, const Json **value) {
    const size_t first = p->at;
    while (peek(p) > ' ' && !is_among(peek(p), ",]}"))
        p->at++;
    p->token.length = 0;
    text_append(&p->token, p->file.data + first, p->at - first);
    const char *word = p->token.data;
    if (same_text(word, "null")) return *value = NULL, OK;
    if (same_text(word, "true") || same_text(word, "false"))
        return *value = new_value(p, (Json){JSON_INT, .integer = *word == 't'}), OK;
    char *end;
    errno = 0;
    Json number = {JSON_INT, .integer = strtoll(word, &end, 10)};
    if (*end || errno) number = (Json){JSON_REAL, .real = parse_real(word, &end)};
    if (*word && !*end) return *value = new_value(p, number), OK;
    if (peek(p) != END) p->at = first;
    return expected(p, "a value");
}

static Status parse_value(Parser *p, int depth, const Json **value);

static Status parse_member(Parser *p, int depth, bool has_key) {
    JsonField member = {0};
    if (has_key) {
        if (!take_after_blanks(p, '"')) return expected(p, "a key");
        TRY(parse_string(p, &member.key));
        if (!take_after_blanks(p, ':')) return expected(p, "a colon");
    }
    TRY(parse_value(p, depth, &member.value));
    VEC_PUSH(p->arena, p->pending, member);
    return OK;
}

/* What follows the opening bracket. */
static Status parse_members(Parser *p, int depth, char closer, const Json **value) {
    if (depth > MAX_JSON_DEPTH)
        return fail_as(ERROR_UNSUPPORTED, p->diag, "the JSON is nested deeper than the limit of %d", MAX_JSON_DEPTH);
    const int first = p->pending.count;
    while (!take_after_blanks(p, closer)) {
        if (p->pending.count > first && !take(p, ',')) return expected(p, "a comma or a closing bracket");
        TRY(parse_member(p, depth, closer == '}'));
    }
    Json made = {closer == '}' ? JSON_OBJECT : JSON_LIST, p->pending.count - first};
    if (made.count)
        made.members = arena_copy(p->arena, p->pending.items + first, (size_t)made.count * sizeof(JsonField));
    p->pending.count = first;
    *value = new_value(p, made);
    return OK;
}

static Status parse_value(Parser *p, int depth, const Json **value) {
    if (take_after_blanks(p, '{')) return parse_members(p, depth + 1, '}', value);
    if (take(p, '[')) return parse_members(p, depth + 1, ']', value);
    if (!take(p, '"')) return parse_word(p, value);
    Json string = {JSON_TEXT};
    TRY(parse_string(p, &string.text));
    *value = new_value(p, string);
    return OK;
}

static size_t byte_order_mark_size(Bytes file) { return bytes_hold(file, 0, "\xef\xbb\xbf", 3) ? 3 : 0; }

bool json_mentions(Bytes file, const char *text) {
    if (file.size > MAX_JSON_BYTES) file.size = GLANCED_BYTES; /* it will be refused, which need not take seconds */
    return take_after_blanks(&(Parser){.file = file, .at = byte_order_mark_size(file)}, '{') &&
           memmem(file.data, file.size, text, strlen(text));
}

Status json_parse(Diag *diag, Arena *arena, Bytes file, const Json **root) {
    if (file.size > MAX_JSON_BYTES) return fail_as(ERROR_UNSUPPORTED, diag, "JSON of 2 GiB or more cannot be read");
    Parser p = {diag, arena, file, byte_order_mark_size(file), text_start(arena)};
    TRY(parse_value(&p, 0, root));
    skip_blanks(&p);
    return peek(&p) == END ? OK : expected(&p, "the end of the file");
}

const JsonField *json_fields(const Json *object, int *count) {
    *count = object && object->kind == JSON_OBJECT ? object->count : 0;
    return *count ? object->members : NULL;
}

const Json *json_field(const Json *object, const char *key) {
    int count;
    const JsonField *fields = json_fields(object, &count);
    while (count--)
        if (same_text(fields[count].key, key)) return fields[count].value;
    return NULL;
}

bool json_is_list(const Json *value) { return value && value->kind == JSON_LIST; }
int json_count(const Json *list) { return json_is_list(list) ? list->count : 0; }

const Json *json_item(const Json *list, int index) {
    return index >= 0 && index < json_count(list) ? list->members[index].value : NULL;
}

const char *json_text(const Json *value) { return value && value->kind == JSON_TEXT ? value->text : NULL; }
bool json_is_int(const Json *value) { return value && value->kind == JSON_INT; }
bool json_is_number(const Json *value) { return json_is_int(value) || (value && value->kind == JSON_REAL); }
int64_t json_int(const Json *value, int64_t fallback) { return json_is_int(value) ? value->integer : fallback; }
double json_number(const Json *value) {
    return json_is_number(value) && !json_is_int(value) ? value->real : (double)json_int(value, 0);
}
