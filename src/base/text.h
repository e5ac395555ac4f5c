/* Text that grows in an arena, always terminated. Start from `Text text = text_start(arena)`. */
#pragma once

#include "base/arena.h"

typedef struct {
    Arena *arena;
    char *data;
    size_t length, capacity;
} Text;

Text text_start(Arena *arena);
void text_append(Text *text, const void *bytes, size_t length);
void text_printf(Text *text, const char *format, ...) PRINTF_LIKE(2);
char *arena_printf(Arena *arena, const char *format, ...) PRINTF_LIKE(2);

/* strtod, whatever the program's locale. `end` may be NULL. */
double parse_real(const char *text, char **end);

typedef struct {
    char text[32];
} RealText;
/* As %g in the C locale, with as few digits as read back to the same double, or to the same float. */
RealText real_text(double x, bool is_double);
