/* UTF-8 and letter case, whatever the locale of the process. */
#pragma once

#include "base/text.h"
#include "ir/dtype.h"

enum { MAX_CODE_POINT = 0x10ffff, NO_CODE_POINT = -1 };

static inline String string_of(const char *text) { return (String){text, strlen(text)}; }
static inline String string_from(String text, size_t start) {
    return start ? (String){text.data + start, text.length - start} : text;
}

/* Takes the first code point off the text. Gives NO_CODE_POINT, and takes nothing, if it is empty or malformed. */
int32_t utf8_take(String *text);
void utf8_append(Text *text, int32_t code);

typedef enum { CASE_LOWER, CASE_UPPER } LetterCase;

/* The C library's tables of Unicode case, opened when first needed. Start from `(Casing){arena}`. */
typedef struct {
    Arena *arena;
    struct CaseTables *tables;
} Casing;

/* Unicode's simple mapping, of one code point to one. */
Status change_case(Diag *diag, Casing *casing, LetterCase to, int32_t *code);
