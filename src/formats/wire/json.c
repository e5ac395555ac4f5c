#include "formats/wire/json.h"

#include <ctype.h>
#include <json_object.h>
#include <json_tokener.h>
#include <limits.h>
#include <linkhash.h>

enum { MAX_JSON_DEPTH = 256 }; /* a nested graph takes six levels */

typedef struct {
    json_tokener *tokener;
    Json *root;
} Parse;

static void release(void *context) {
    const Parse *parse = context;
    if (parse->tokener) json_tokener_free(parse->tokener);
    json_object_put(parse->root);
}

static Bytes without_preamble(Bytes file) {
    size_t at = bytes_hold(file, 0, "\xef\xbb\xbf", 3) ? 3 : 0;
    while (at < file.size && isspace(file.data[at]))
        at++;
    return at ? (Bytes){file.data + at, file.size - at} : file;
}

bool json_mentions(Bytes file, const char *text) {
    return bytes_hold(without_preamble(file), 0, "{", 1) && memmem(file.data, file.size, text, strlen(text));
}

Status json_parse(Diag *diag, Arena *arena, Bytes file, const Json **root) {
    const Bytes text = without_preamble(file);
    if (text.size >= INT_MAX) return fail_as(ERROR_UNSUPPORTED, diag, "JSON of 2 GiB or more cannot be read");
    Parse *parse = NEW(arena, Parse);
    arena_defer(arena, release, parse);
    parse->tokener = json_tokener_new_ex(MAX_JSON_DEPTH);
    if (!parse->tokener) return fail_as(ERROR_MEMORY, diag, "out of memory");
    *root = parse->root = json_tokener_parse_ex(parse->tokener, (const char *)text.data, (int)text.size);
    const enum json_tokener_error error = json_tokener_get_error(parse->tokener);
    if (error == json_tokener_success) return OK;
    if (error == json_tokener_continue) return fail(diag, "the JSON is cut short");
    return fail(diag, "the JSON is damaged at byte %zu: %s",
                file.size - text.size + json_tokener_get_parse_end(parse->tokener), json_tokener_error_desc(error));
}

const Json *json_field(const Json *object, const char *key) { return json_object_object_get(object, key); }
bool json_is_list(const Json *value) { return json_object_is_type(value, json_type_array); }
int json_count(const Json *list) { return json_is_list(list) ? (int)json_object_array_length(list) : 0; }

const Json *json_item(const Json *list, int index) {
    return index >= 0 && index < json_count(list) ? json_object_array_get_idx(list, (size_t)index) : NULL;
}

const char *json_text(const Json *value) {
    return json_object_is_type(value, json_type_string) ? json_object_get_string((Json *)value) : NULL;
}

bool json_is_int(const Json *value) {
    return json_object_is_type(value, json_type_int) || json_object_is_type(value, json_type_boolean);
}

bool json_is_number(const Json *value) { return json_is_int(value) || json_object_is_type(value, json_type_double); }

int64_t json_int(const Json *value, int64_t fallback) {
    return json_is_int(value) ? json_object_get_int64(value) : fallback;
}

double json_number(const Json *value) { return json_object_get_double(value); }

JsonField *json_fields(Arena *arena, const Json *object, int *count) {
    const struct lh_table *table = json_object_get_object(object);
    JsonField *fields = NEW_ARRAY(arena, JsonField, table ? json_object_object_length(object) : 0);
    *count = 0;
    for (const struct lh_entry *entry = table ? lh_table_head(table) : NULL; entry; entry = lh_entry_next(entry))
        fields[(*count)++] = (JsonField){lh_entry_k(entry), lh_entry_v(entry)};
    return fields;
}
