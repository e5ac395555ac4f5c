#include "ops/text/unicode.h"

#include <locale.h>
#include <wctype.h>

/* The first code point that takes each number of bytes after the leading one. */
static const int32_t first_with_trailing[] = {0, 0x80, 0x800, 0x10000};

int32_t utf8_take(String *text) {
    if (!text->length) return NO_CODE_POINT;
    const uint8_t *bytes = (const uint8_t *)text->data;
    const size_t trailing = (size_t)(bytes[0] >= 0xc0) + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    if ((bytes[0] & 0xc0) == 0x80 || bytes[0] >= 0xf8 || trailing >= text->length) return NO_CODE_POINT;
    int32_t code = bytes[0] & (0x7f >> trailing);
    for (size_t i = 1; i <= trailing; i++) {
        if ((bytes[i] & 0xc0) != 0x80) return NO_CODE_POINT;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    if (code < first_with_trailing[trailing] || code > MAX_CODE_POINT) return NO_CODE_POINT;
    *text = string_from(*text, trailing + 1);
    return code;
}

void utf8_append(Text *text, int32_t code) {
    static const uint8_t leading_bits[] = {0, 0xc0, 0xe0, 0xf0};
    const size_t trailing =
        (size_t)(code >= first_with_trailing[1]) + (code >= first_with_trailing[2]) + (code >= first_with_trailing[3]);
    uint8_t bytes[4];
    for (size_t i = trailing; i > 0; i--, code >>= 6)
        bytes[i] = (uint8_t)(0x80 | (code & 0x3f));
    bytes[0] = (uint8_t)(leading_bits[trailing] | code);
    text_append(text, bytes, trailing + 1);
}

struct CaseTables {
    locale_t locale;
};

static void close_tables(void *context) {
    const struct CaseTables *tables = context;
    if (tables->locale) freelocale(tables->locale);
}

Status change_case(Diag *diag, Casing *casing, LetterCase to, int32_t *code) {
    if (*code < 0x80) {
        const int32_t from = to == CASE_LOWER ? 'A' : 'a';
        if (*code >= from && *code < from + 26) *code ^= 'a' ^ 'A';
        return OK;
    }
    if (!casing->tables) {
        casing->tables = NEW(casing->arena, struct CaseTables);
        arena_defer(casing->arena, close_tables, casing->tables);
        casing->tables->locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    }
    const locale_t locale = casing->tables->locale;
    if (!locale)
        return fail_as(ERROR_UNSUPPORTED, diag, "letter case beyond ASCII needs the C.UTF-8 locale, which is missing");
    *code = (int32_t)(to == CASE_LOWER ? towlower_l((wint_t)*code, locale) : towupper_l((wint_t)*code, locale));
    return OK;
}
