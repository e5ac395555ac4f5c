#include "ops/math/numerals.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_NUMERAL = 32, MAX_QUOTED = 64 };

String numeral_of(Arena *arena, const Tensor *tensor, int64_t index) {
    char text[MAX_NUMERAL];
    const double x = tensor_real(tensor, index);
    if (!isfinite(x))
        snprintf(text, sizeof text, "%s", isnan(x) ? "NaN" : x < 0 ? "-INF" : "INF");
    else if (dtype_is_float(tensor->dtype))
        snprintf(text, sizeof text, "%s", real_text(x, tensor->dtype == DT_F64).text);
    else if (tensor->dtype == DT_U64)
        snprintf(text, sizeof text, "%" PRIu64, (uint64_t)tensor_int(tensor, index));
    else
        snprintf(text, sizeof text, "%" PRId64, tensor_int(tensor, index));
    return (String){arena_strdup(arena, text), strlen(text)};
}

static bool is_wholly_read(const char *text, size_t length, const char *end) {
    return end != text && end + strspn(end, " \t\r\n") == text + length;
}

static bool parse(const char *text, size_t length, Domain domain, Number *number) {
    char *end;
    if (domain != AS_REAL) {
        number->bits = strtoull(text, &end, 10); /* a negative one wraps to the bits that it should have */
        if (is_wholly_read(text, length, end)) return true;
    }
    const double real = parse_real(text, &end);
    store_reals(domain == AS_REAL ? DT_F64 : domain == AS_BITS ? DT_U64 : DT_I64, number, 1, &real);
    return is_wholly_read(text, length, end);
}

Status parse_numerals(Diag *diag, Arena *scratch, Domain domain, const String *numerals, int64_t count,
                      Number *numbers) {
    for (int64_t i = 0; i < count; i++) {
        const char *text = arena_text(scratch, numerals[i].data, numerals[i].length);
        if (!parse(text, numerals[i].length, domain, &numbers[i]))
            return fail(diag, "the string '%.*s' is not a number", MAX_QUOTED, text);
    }
    return OK;
}
