#include "base/text.h"

#include <float.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

Text text_start(Arena *arena) {
    enum { FIRST_CAPACITY = 32 };
    return (Text){arena, NEW_ARRAY(arena, char, FIRST_CAPACITY), 0, FIRST_CAPACITY};
}

static void reserve(Text *text, size_t more) {
    if (text->length + more < text->capacity) return;
    const size_t capacity = (text->length + more + 1) * 2;
    text->data = memcpy(NEW_ARRAY(text->arena, char, (int64_t)capacity), text->data, text->length);
    text->capacity = capacity;
}

void text_append(Text *text, const void *bytes, size_t length) {
    reserve(text, length);
    copy_bytes(text->data + text->length, bytes, length);
    text->length += length;
    text->data[text->length] = '\0';
}

static __attribute__((format(printf, 2, 0))) void append_formatted(Text *text, const char *format, va_list args) {
    va_list measured;
    va_copy(measured, args);
    const size_t length = (size_t)max_i64(vsnprintf(NULL, 0, format, measured), 0);
    va_end(measured);
    reserve(text, length);
    vsnprintf(text->data + text->length, length + 1, format, args);
    text->length += length;
}

void text_printf(Text *text, const char *format, ...) {
    va_list args;
    va_start(args, format);
    append_formatted(text, format, args);
    va_end(args);
}

char *arena_printf(Arena *arena, const char *format, ...) {
    Text text = text_start(arena);
    va_list args;
    va_start(args, format);
    append_formatted(&text, format, args);
    va_end(args);
    return text.data;
}

/* Nothing between these two may allocate from an arena, which could jump past the second. */
static locale_t enter_c_locale(void) { return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0)); }
static void leave_c_locale(locale_t previous) {
    const locale_t ours = uselocale(previous);
    if (ours != previous) freelocale(ours);
}

double parse_real(const char *text, char **end) {
    const locale_t previous = enter_c_locale();
    const double number = strtod(text, end);
    leave_c_locale(previous);
    return number;
}

RealText real_text(double x, bool is_double) {
    RealText out;
    const locale_t previous = enter_c_locale();
    for (int digits = is_double ? DBL_DIG : FLT_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(out.text, sizeof out.text, "%.*g", digits, x);
        if (is_double ? strtod(out.text, NULL) == x : strtof(out.text, NULL) == (float)x) break;
    }
    leave_c_locale(previous);
    return out;
}
