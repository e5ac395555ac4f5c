/* Reads JSON, with the NaN and Infinity that Python writes. Accessors take NULL, or a value of the wrong kind, and then
 * find nothing; `null` is NULL too.
 *
 * Not json-c, which drops fields and characters without a word when an allocation fails. */
#pragma once

#include "base/file.h"

typedef struct Json Json;

/* Whether the file starts as a JSON object, and has the text somewhere. */
bool json_mentions(Bytes file, const char *text);
/* The tree and its texts live as long as the arena. */
Status json_parse(Diag *diag, Arena *arena, Bytes file, const Json **root);

/* Of several with one key, the last. */
const Json *json_field(const Json *object, const char *key);
bool json_is_list(const Json *value);
int json_count(const Json *list);
const Json *json_item(const Json *list, int index);
/* NULL unless it is a string. */
const char *json_text(const Json *value);
/* A boolean counts as an integer, and an integer as a number. */
bool json_is_int(const Json *value);
bool json_is_number(const Json *value);
int64_t json_int(const Json *value, int64_t fallback);
double json_number(const Json *value);

typedef struct {
    const char *key;
    const Json *value;
} JsonField;
/* An object's fields, in the file's order. */
const JsonField *json_fields(const Json *object, int *count);
