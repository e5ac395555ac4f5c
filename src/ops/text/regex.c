/* Thompson's construction, straight from the pattern. Jumps are relative, so a part is repeated by copying it. */
#include "ops/text/regex.h"

enum { MAX_STATES = 1 << 16, MAX_GROUP_DEPTH = 100, MAX_REPEAT = 1000, UNBOUNDED = -1 };

#define RANGES(pairs)                                                                                                  \
    { pairs, sizeof(pairs) - 1 }

typedef struct {
    bool ignores_case, is_multiline, dot_takes_newline;
} Flags;

typedef struct {
    Diag *diag;
    Arena *arena;
    Regex *regex;
    const char *at, *end;
    Flags flags;
    bool is_quoting; /* between \Q and \E */
    int depth;
} Parser;

static bool accept(Parser *p, const char *text) {
    if (strncmp(p->at, text, strlen(text)) != 0) return false;
    p->at += strlen(text);
    return true;
}

/* The position of a character in a list, or -1. */
static int position_in(const char *list, char character) {
    const char *found = character ? strchr(list, character) : NULL;
    return found ? (int)(found - list) : -1;
}

static int state_count(const Parser *p) { return p->regex->states.count; }

static Status insert_state(Parser *p, int at, RegexState state) {
    if (state_count(p) == MAX_STATES)
        return fail_as(ERROR_UNSUPPORTED, p->diag, "it needs more than %d states", MAX_STATES);
    VEC_PUSH(p->arena, p->regex->states, state);
    RegexState *states = p->regex->states.items;
    memmove(states + at + 1, states + at, (size_t)(state_count(p) - 1 - at) * sizeof state);
    states[at] = state;
    return OK;
}

static Status add_state(Parser *p, StateKind kind, int offset) {
    return insert_state(p, state_count(p), (RegexState){.kind = kind, .offset = offset});
}

/* The class of the sets from first_set on. */
static Status add_class(Parser *p, int first_set, bool is_negated) {
    p->regex->ignores_case |= p->flags.ignores_case;
    const int set_count = p->regex->sets.count - first_set;
    return insert_state(p, state_count(p),
                        (RegexState){STATE_CHARACTER, 0, first_set, set_count, is_negated, p->flags.ignores_case});
}

static Status add_set(Parser *p, CharSet set) {
    VEC_PUSH(p->arena, p->regex->sets, set);
    return add_class(p, p->regex->sets.count - 1, false);
}

/* Reads up to `most` digits, and returns how many there were. The number saturates past every code point. */
static int parse_digits(Parser *p, int base, int most, int32_t *number) {
    int count = 0;
    for (*number = 0; count < most; count++, p->at++) {
        const int found = position_in("0123456789abcdefABCDEF", *p->at), digit = found < 16 ? found : found - 6;
        if (digit < 0 || digit >= base) break;
        *number = (int32_t)min_i64(*number * base + digit, MAX_CODE_POINT + 1);
    }
    return count;
}

/* What follows a backslash, where it stands for one character. */
static Status parse_escaped(Parser *p, int32_t *code) {
    const char letter = *p->at;
    bool is_valid = true;
    if (position_in("01234567", letter) >= 0) {
        is_valid = parse_digits(p, 8, 3, code) > 1 || letter == '0'; /* a lone digit would be a backreference */
    } else if (accept(p, "x{")) {
        is_valid = parse_digits(p, 16, INT32_MAX, code) && accept(p, "}") && *code <= MAX_CODE_POINT;
    } else if (accept(p, "x")) {
        is_valid = parse_digits(p, 16, 2, code) == 2;
    } else if (position_in("pPC", letter) >= 0) {
        return fail_as(ERROR_UNSUPPORTED, p->diag, "\\%c is not supported", letter);
    } else {
        const int control = position_in("aftnrv", letter);
        is_valid = control >= 0 || position_in(" !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~", letter) >= 0;
        *code = control >= 0 ? (uint8_t) "\a\f\t\n\r\v"[control] : (uint8_t)letter;
        p->at += is_valid;
    }
    return is_valid ? OK : fail(p->diag, "an escape is malformed");
}

static Status parse_character(Parser *p, int32_t *code) {
    if (!p->is_quoting && accept(p, "\\")) return parse_escaped(p, code);
    String rest = {p->at, (size_t)(p->end - p->at)};
    *code = utf8_take(&rest);
    p->at = rest.data;
    return *code == NO_CODE_POINT ? fail(p->diag, "it is not valid UTF-8") : OK;
}

static bool accept_perl_class(Parser *p, CharSet *set) {
    static const String ranges[] = {RANGES("09"), RANGES("\t\n\f\r  "), RANGES(WORD_RANGES)};
    const int found = p->at[0] == '\\' ? position_in("dswDSW", p->at[1]) : -1;
    if (found < 0) return false;
    *set = (CharSet){.ranges = ranges[found % 3], .is_negated = found >= 3};
    p->at += 2;
    return true;
}

/* What follows "[:". */
static Status parse_posix_class(Parser *p, CharSet *set) {
    static const struct {
        const char *name;
        String ranges;
    } classes[] = {
        {"alnum:]", RANGES("09AZaz")},
        {"alpha:]", RANGES("AZaz")},
        {"ascii:]", RANGES("\0\x7f")},
        {"blank:]", RANGES("\t\t  ")},
        {"cntrl:]", RANGES("\0\x1f\x7f\x7f")},
        {"digit:]", RANGES("09")},
        {"graph:]", RANGES("!~")},
        {"lower:]", RANGES("az")},
        {"print:]", RANGES(" ~")},
        {"punct:]", RANGES("!/:@[`{~")},
        {"space:]", RANGES("\t\r  ")},
        {"upper:]", RANGES("AZ")},
        {"word:]", RANGES(WORD_RANGES)},
        {"xdigit:]", RANGES("09AFaf")},
    };
    const bool is_negated = accept(p, "^");
    for (int i = 0; i < COUNT_OF(classes); i++) {
        if (!accept(p, classes[i].name)) continue;
        *set = (CharSet){.ranges = classes[i].ranges, .is_negated = is_negated};
        return OK;
    }
    return fail(p->diag, "a named class is not known");
}

static Status parse_class_member(Parser *p, CharSet *set) {
    if (accept_perl_class(p, set)) return OK;
    if (p->at[0] == '[' && p->at[1] == ':' && strstr(p->at + 2, ":]") && accept(p, "[:"))
        return parse_posix_class(p, set);
    TRY(parse_character(p, &set->low));
    set->high = set->low;
    if (p->at[0] != '-' || p->at[1] == ']' || !p->at[1]) return OK;
    p->at++;
    TRY(parse_character(p, &set->high));
    return set->low <= set->high ? OK : fail(p->diag, "a range runs backwards");
}

/* What follows "[". */
static Status parse_class(Parser *p) {
    const bool is_negated = accept(p, "^");
    const int first_set = p->regex->sets.count;
    do {
        if (!*p->at) return fail(p->diag, "a ] is missing");
        CharSet set = {0};
        TRY(parse_class_member(p, &set));
        VEC_PUSH(p->arena, p->regex->sets, set);
    } while (!accept(p, "]"));
    return add_class(p, first_set, is_negated);
}

/* What follows "(?", up to the colon or the closing parenthesis. Greed makes no difference to a full match. */
static Status parse_flags(Parser *p) {
    for (bool is_on = true; *p->at != ':' && *p->at != ')'; p->at++) {
        if (*p->at == 'i')
            p->flags.ignores_case = is_on;
        else if (*p->at == 'm')
            p->flags.is_multiline = is_on;
        else if (*p->at == 's')
            p->flags.dot_takes_newline = is_on;
        else if (*p->at == '-' && is_on)
            is_on = false;
        else if (*p->at != 'U')
            return fail(p->diag, "RE2 has no such group or flag");
    }
    return OK;
}

static Status parse_alternatives(Parser *p);

/* What follows "(". */
static Status parse_group(Parser *p) {
    const Flags around = p->flags;
    if (accept(p, "?P<") || accept(p, "?<")) {
        const size_t length = strcspn(p->at, ">=!()");
        p->at += length;
        if (!length || !accept(p, ">")) return fail(p->diag, "RE2 has no such group or flag");
    } else if (accept(p, "?")) {
        TRY(parse_flags(p));
        if (*p->at++ == ')') return OK; /* they hold until the enclosing group ends */
    }
    if (++p->depth > MAX_GROUP_DEPTH)
        return fail_as(ERROR_UNSUPPORTED, p->diag, "groups are nested more than %d deep", MAX_GROUP_DEPTH);
    TRY(parse_alternatives(p));
    p->depth--;
    p->flags = around;
    return accept(p, ")") ? OK : fail(p->diag, "a ) is missing");
}

static Status parse_literal(Parser *p) {
    int32_t code;
    TRY(parse_character(p, &code));
    return add_set(p, (CharSet){.low = code, .high = code});
}

static Status parse_atom(Parser *p) {
    CharSet set;
    if (accept(p, "(")) return parse_group(p);
    if (accept(p, "[")) return parse_class(p);
    if (accept(p, "^")) return add_state(p, p->flags.is_multiline ? STATE_LINE_START : STATE_TEXT_START, 0);
    if (accept(p, "$")) return add_state(p, p->flags.is_multiline ? STATE_LINE_END : STATE_TEXT_END, 0);
    if (accept(p, "\\A")) return add_state(p, STATE_TEXT_START, 0);
    if (accept(p, "\\z")) return add_state(p, STATE_TEXT_END, 0);
    if (accept(p, "\\b")) return add_state(p, STATE_WORD_EDGE, 0);
    if (accept(p, "\\B")) return add_state(p, STATE_NO_WORD_EDGE, 0);
    if (accept(p, "."))
        return add_set(p, (CharSet){.ranges = string_of(p->flags.dot_takes_newline ? "" : "\n\n"), .is_negated = true});
    return accept_perl_class(p, &set) ? add_set(p, set) : parse_literal(p);
}

/* A brace that opens no count is an ordinary character. */
static bool accept_quantifier(Parser *p, int32_t *least, int32_t *most) {
    if (position_in("*+?", *p->at) >= 0) {
        *least = *p->at == '+';
        *most = *p->at++ == '?' ? 1 : UNBOUNDED;
        return true;
    }
    const char *start = p->at;
    if (accept(p, "{") && parse_digits(p, 10, INT32_MAX, least)) {
        *most = *least;
        if (accept(p, ",") && !parse_digits(p, 10, INT32_MAX, most)) *most = UNBOUNDED;
        if (accept(p, "}")) return true;
    }
    p->at = start;
    return false;
}

/* Repeats the states from `start` on. */
static Status repeat(Parser *p, int start, int32_t least, int32_t most) {
    if (least > MAX_REPEAT || most > MAX_REPEAT || (most != UNBOUNDED && most < least))
        return fail(p->diag, "the counts of a repetition must be in order, and at most %d", MAX_REPEAT);
    const int length = state_count(p) - start;
    if (!length) return OK;
    const RegexState *part = arena_copy(p->arena, p->regex->states.items + start, (size_t)length * sizeof *part);
    p->regex->states.count = start;
    const int64_t copies = most == UNBOUNDED ? max_i64(least, 1) : most;
    for (int copy = 0; copy < copies; copy++) {
        if (copy >= least) TRY(add_state(p, STATE_FORK, length + 1));
        for (int i = 0; i < length; i++)
            TRY(insert_state(p, state_count(p), part[i]));
    }
    return most == UNBOUNDED ? add_state(p, STATE_FORK, -length) : OK;
}

static Status parse_concatenation(Parser *p) {
    int last_atom = -1; /* where it starts, if it may be repeated */
    while (*p->at && (p->is_quoting || (*p->at != '|' && *p->at != ')'))) {
        int32_t least, most;
        if (accept(p, p->is_quoting ? "\\E" : "\\Q")) {
            p->is_quoting = !p->is_quoting;
        } else if (!p->is_quoting && accept_quantifier(p, &least, &most)) {
            if (last_atom < 0) return fail(p->diag, "a repetition has nothing to repeat");
            TRY(repeat(p, last_atom, least, most));
            accept(p, "?");
            last_atom = -1;
        } else {
            last_atom = state_count(p);
            TRY(p->is_quoting ? parse_literal(p) : parse_atom(p));
        }
    }
    return OK;
}

/* Each alternative but the last ends in a jump to the end of the next one. */
static Status parse_alternatives(Parser *p) {
    for (int jump = -1;; jump = state_count(p) - 1) {
        const int start = state_count(p);
        TRY(parse_concatenation(p));
        const bool has_more = accept(p, "|");
        const int past_jump = state_count(p) - start + 2;
        if (has_more) TRY(insert_state(p, start, (RegexState){.kind = STATE_FORK, .offset = past_jump}));
        if (jump >= 0) p->regex->states.items[jump].offset = state_count(p) - jump;
        if (!has_more) return OK;
        TRY(add_state(p, STATE_JUMP, 0));
    }
}

Status regex_compile(Diag *diag, Arena *arena, const char *pattern, Regex *regex) {
    *regex = (Regex){0};
    Parser p = {diag, arena, regex, .at = pattern, .end = pattern + strlen(pattern)};
    TRY_IN(parse_alternatives(&p), diag, "the pattern, at byte %td", p.at - pattern);
    return *p.at ? fail(diag, "the pattern, at byte %td: a ) closes nothing", p.at - pattern) : OK;
}
