/* Regular expressions in RE2's syntax, compiled to a nondeterministic automaton. Unicode's classes (\p) and \C are
 * refused. */
#pragma once

#include "ops/text/unicode.h"

/* A member of a character class. */
typedef struct {
    int32_t low, high; /* one range */
    String ranges;     /* or, if its data is not NULL, ASCII ranges as pairs of characters */
    bool is_negated;
} CharSet;

#define WORD_RANGES "09AZ__az"

typedef enum {
    STATE_CHARACTER, /* takes a member of its class */
    STATE_FORK,      /* goes on to the next state and to the one `offset` away */
    STATE_JUMP,
    /* These go on to the next state if they hold. */
    STATE_TEXT_START,
    STATE_TEXT_END,
    STATE_LINE_START,
    STATE_LINE_END,
    STATE_WORD_EDGE,
    STATE_NO_WORD_EDGE,
} StateKind;

typedef struct {
    StateKind kind;
    int offset;
    int first_set, set_count; /* the class is the union of these */
    bool is_negated, ignores_case;
} RegexState;

/* It starts in state 0, and has matched in the one past the last. */
typedef struct {
    VEC(RegexState) states;
    VEC(CharSet) sets;
    bool ignores_case; /* anywhere */
} Regex;

Status regex_compile(Diag *diag, Arena *arena, const char *pattern, Regex *regex);
