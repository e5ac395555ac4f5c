#include "base/status.h"

#include <stdarg.h>
#include <stdio.h>

void diag_set(Diag *diag, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(diag->message, sizeof diag->message, format, args);
    va_end(args);
}

void diag_prefix(Diag *diag, const char *format, ...) {
    char context[MAX_MESSAGE / 4];
    va_list args;
    va_start(args, format);
    vsnprintf(context, sizeof context, format, args);
    va_end(args);

    const Diag cause = *diag;
    /* The cause matters more than one more level of context. */
    if (strlen(context) + strlen(cause.message) + 2 < MAX_MESSAGE) diag_set(diag, "%s: %s", context, cause.message);
}
