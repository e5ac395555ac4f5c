/* Building and printing JSON, with json-c. */
#pragma once

#include "terminal.h"

#include <json.h>

/* Each adds a member to a JSON object, and gives the member. A NULL text becomes null. */
json_object *put(json_object *object, const char *key, json_object *value);
json_object *put_text(json_object *object, const char *key, const char *text);
json_object *put_int(json_object *object, const char *key, int64_t number);
json_object *put_real(json_object *object, const char *key, double number);
/* For a list that ends with NULL. */
json_object *put_names(json_object *object, const char *key, const char *const *names);
/* Appends an empty object to a JSON array, and gives it. */
json_object *append_object(json_object *array);
/* JSON has no NaN or infinity, so they become strings. */
json_object *json_real(double number);
const char *nonfinite_text(double number);
/* Valid UTF-8 that no terminal obeys. The flags are json-c's. */
const char *safe_json(json_object *value, int flags);
/* Prints the value to stdout, and frees it. */
void print_json(json_object *value);
