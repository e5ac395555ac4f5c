/* Failing, allocating and printing. A model's names may hold any bytes, so all of them pass through here. */
#pragma once

#include "planish.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define PRINTF_LIKE(index) __attribute__((format(printf, index, (index) + 1)))

enum { EXIT_USAGE = 2 };

/* Whether a person watches the stream, on a terminal that can do more than print lines. */
bool is_watched(FILE *stream);
typedef enum { BOLD = 1, RED = 31, GREEN = 32, YELLOW = 33 } Style;
/* The text as it is, unless the stream is watched and NO_COLOR allows styles. */
const char *styled(FILE *stream, Style style, const char *text);
/* Starts a further section of the result. */
void print_heading(const char *text);

/* These print a message to stderr, made safe. */
void note(const char *format, ...) PRINTF_LIKE(1);
_Noreturn void die(int exit_status, const char *format, ...) PRINTF_LIKE(2);
/* Dies unless the call succeeded. */
void check(planish_status status, const planish_error *error);

/* Zeroed memory that lasts until the process ends. */
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));
char *format_text(const char *format, ...) PRINTF_LIKE(1);
char *format_list(const char *format, va_list args);

enum { NOT_UTF8 = -1 };
/* Steps over one character, or over one byte if it gives NOT_UTF8. */
int32_t next_character(const char **text, const char *end);
/* Control characters, and those that break lines or change the direction of text. */
bool is_obeyed(int32_t code);
/* The text with escapes in place of whatever a terminal would obey rather than show. */
const char *safe_bytes(const char *text, size_t length);
static inline const char *safe(const char *text) { return safe_bytes(text, strlen(text)); }
/* The same for a JSON document, with the escapes of JSON. Its line breaks stay. */
const char *safe_json_text(const char *text, size_t length);
/* As in "float32[1,10]". */
const char *type_text(const planish_tensor *tensor);
/* As in "first and 2 more", for a list that ends with NULL. */
const char *nodes_text(const char *const *names);
/* As in "4.2 MB". */
const char *size_text(int64_t bytes);
