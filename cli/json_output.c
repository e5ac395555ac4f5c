#include "json_output.h"

#include <math.h>

json_object *put(json_object *object, const char *key, json_object *value) {
    if (json_object_object_add(object, key, value)) die(EXIT_FAILURE, "out of memory");
    return value;
}

json_object *put_text(json_object *object, const char *key, const char *text) {
    return put(object, key, text ? json_object_new_string(text) : NULL);
}

json_object *put_int(json_object *object, const char *key, int64_t number) {
    return put(object, key, json_object_new_int64(number));
}

json_object *put_real(json_object *object, const char *key, double number) {
    return put(object, key, json_real(number));
}

json_object *put_names(json_object *object, const char *key, const char *const *names) {
    json_object *list = put(object, key, json_object_new_array_ext(1));
    for (; *names; names++)
        json_object_array_add(list, json_object_new_string(*names));
    return list;
}

json_object *append_object(json_object *array) {
    json_object *object = json_object_new_object();
    if (!object || json_object_array_add(array, object)) die(EXIT_FAILURE, "out of memory");
    return object;
}

const char *nonfinite_text(double number) { return isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity"; }

json_object *json_real(double number) {
    if (!isfinite(number)) return json_object_new_string(nonfinite_text(number));
    char text[32];
    snprintf(text, sizeof text, "%g", number);
    return json_object_new_double_s(number, text);
}

const char *safe_json(json_object *value, int flags) {
    size_t length;
    const char *text = json_object_to_json_string_length(value, flags | JSON_C_TO_STRING_NOSLASHESCAPE, &length);
    if (!text) die(EXIT_FAILURE, "out of memory");
    return safe_json_text(text, length);
}

void print_json(json_object *value) {
    puts(safe_json(value, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED));
    json_object_put(value);
}
