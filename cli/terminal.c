#include "terminal.h"

#include "progress.h"

#include <unistd.h>

bool is_watched(FILE *stream) {
    const char *kind = getenv("TERM");
    return kind && strcmp(kind, "dumb") != 0 && isatty(fileno(stream));
}

const char *styled(FILE *stream, Style style, const char *text) {
    const char *refusal = getenv("NO_COLOR");
    return (refusal && *refusal) || !is_watched(stream) ? text : format_text("\x1b[%dm%s\x1b[0m", style, text);
}

void print_heading(const char *text) { printf("\n%s\n", styled(stdout, BOLD, text)); }

static void print_message(Style style, const char *format, va_list args) {
    char message[2 * sizeof(planish_error)];
    vsnprintf(message, sizeof message, format, args);
    const char *shown = styled(stderr, style, "planish:"), *rest = message, *gap = " ";
    /* The library lists operators on indented lines. Any other line break comes from a name, and is escaped. */
    for (const char *end; (end = strstr(rest, "\n  ")); rest = end + 1, gap = "\n")
        shown = format_text("%s%s%s", shown, gap, safe_bytes(rest, (size_t)(end - rest)));
    progress_print(format_text("%s%s%s\n", shown, gap, safe(rest)));
}

void note(const char *format, ...) {
    va_list args;
    va_start(args, format);
    print_message(BOLD, format, args);
    va_end(args);
}

void die(int exit_status, const char *format, ...) {
    va_list args;
    va_start(args, format);
    progress_hide();
    print_message(RED, format, args);
    va_end(args);
    _Exit(exit_status); /* what stdout still holds is an unfinished result */
}

void check(planish_status status, const planish_error *error) {
    if (status != PLANISH_OK) die(EXIT_FAILURE, "%s", error->message);
}

void *allocate(size_t count, size_t size) {
    typedef union Block {
        union Block *previous;
        max_align_t alignment;
    } Block;
    static Block *volatile latest; /* keeps every block reachable, so that leak checkers report only real leaks */

    Block *block = !size || count < PTRDIFF_MAX / size ? calloc(1, sizeof *block + count * size) : NULL;
    if (!block) {
        progress_hide();
        fputs("planish: out of memory\n", stderr);
        _Exit(EXIT_FAILURE);
    }
    block->previous = latest;
    latest = block;
    return block + 1;
}

char *format_list(const char *format, va_list args) {
    va_list again;
    va_copy(again, args);
    const size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    char *text = allocate(size, 1);
    vsnprintf(text, size, format, again);
    va_end(again);
    return text;
}

char *format_text(const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *text = format_list(format, args);
    va_end(args);
    return text;
}

int32_t next_character(const char **text, const char *end) {
    static const int32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    const unsigned char first = (unsigned char)*(*text)++;
    if (first < 0x80) return first;
    const int more = (first >= 0xc0) + (first >= 0xe0) + (first >= 0xf0);
    if (!more || first >= 0xf8 || end - *text < more) return NOT_UTF8;
    int32_t code = first & (0x3f >> more);
    for (int i = 0; i < more; i++) {
        if (((*text)[i] & 0xc0) != 0x80) return NOT_UTF8;
        code = code << 6 | ((*text)[i] & 0x3f);
    }
    if (code < smallest[more] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) return NOT_UTF8;
    *text += more;
    return code;
}

bool is_obeyed(int32_t code) {
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

static const char *escape(const char *text, size_t length, bool for_json) {
    enum { LONGEST_ESCAPE = sizeof "\\u0000" };
    char *escaped = allocate(length + 1, LONGEST_ESCAPE), *to = escaped;
    for (const char *end = text + length; text < end;) {
        const char *start = text;
        const int32_t code = next_character(&text, end);
        if (code != NOT_UTF8 && (!is_obeyed(code) || (for_json && code == '\n')))
            to = mempcpy(to, start, (size_t)(text - start));
        else if (for_json || code > 0x7f)
            to += snprintf(to, LONGEST_ESCAPE, "\\u%04x", (uint16_t)(code == NOT_UTF8 ? 0xfffd : code));
        else
            to += snprintf(to, LONGEST_ESCAPE, "\\x%02x", (unsigned char)*start);
    }
    return escaped;
}

const char *safe_bytes(const char *text, size_t length) { return escape(text, length, false); }

const char *safe_json_text(const char *text, size_t length) { return escape(text, length, true); }

const char *type_text(const planish_tensor *tensor) {
    if (tensor->kind == PLANISH_ABSENT) return "nothing";
    if (tensor->kind == PLANISH_SEQUENCE) return format_text("a sequence of %" PRId64, tensor->shape[0]);
    const char *dims = "";
    for (int i = 0; i < tensor->rank; i++)
        dims = format_text("%s%s%" PRId64, dims, i ? "," : "", tensor->shape[i]);
    return format_text("%s[%s]", planish_dtype_name(tensor->dtype), dims);
}

const char *nodes_text(const char *const *names) {
    int count = 0;
    while (names[count])
        count++;
    return count > 1 ? format_text("%s and %d more", *names, count - 1) : count ? *names : "";
}

const char *size_text(int64_t bytes) {
    if (bytes < 10000) return format_text("%" PRId64 " bytes", bytes);
    return bytes < 1000000 ? format_text("%.1f KB", (double)bytes * 1e-3)
                           : format_text("%.1f MB", (double)bytes * 1e-6);
}
