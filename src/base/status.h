/* Errors are values: a code that is returned, and a message that gains context on the way up. */
#pragma once

#include "base/util.h"

typedef enum {
    OK = 0,
    ERROR_MODEL,       /* the model is malformed, or an operator refuses its operands */
    ERROR_FILE,        /* a file cannot be read or written */
    ERROR_UNSUPPORTED, /* valid, but beyond what Planish does or past a stated limit */
    ERROR_ARGUMENT,    /* the caller's option or input is wrong */
    ERROR_MEMORY,
    ERROR_CANCELLED,
    ERROR_INTERNAL, /* a fault of ours */
    ERROR_MISMATCH, /* two models that should agree do not */
} Status;

enum { MAX_MESSAGE = 2048 };

typedef struct {
    char message[MAX_MESSAGE];
} Diag;

void diag_set(Diag *diag, const char *format, ...) PRINTF_LIKE(2);
void diag_prefix(Diag *diag, const char *format, ...) PRINTF_LIKE(2);

/* Macros, so that compilers and analysers see which code comes back. */
#define fail_as(status, diag, ...) (diag_set(diag, __VA_ARGS__), (Status)(status))
#define fail(diag, ...) fail_as(ERROR_MODEL, diag, __VA_ARGS__)

#define TRY(expression)                                                                                                \
    do {                                                                                                               \
        const Status tried = (expression);                                                                             \
        if (tried != OK) return tried;                                                                                 \
    } while (0)

/* Like TRY, but puts "context: " before the message. */
#define TRY_IN(expression, diag, ...)                                                                                  \
    do {                                                                                                               \
        const Status tried = (expression);                                                                             \
        if (tried != OK) return diag_prefix(diag, __VA_ARGS__), tried;                                                 \
    } while (0)
