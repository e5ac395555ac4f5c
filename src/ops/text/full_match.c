/* RegexFullMatch. It follows all of the automaton's states at once, so its time is linear in the text. */
#include "ops/ops.h"
#include "ops/text/regex.h"

typedef struct {
    int *items, count;
} States;

typedef struct {
    Regex regex;
    Casing casing;
    States waiting;  /* those that take the next character */
    States pending;  /* reached, and not yet followed */
    int64_t *visits; /* for each state, the step that last reached it */
    int64_t step;
} Matcher;

/* A character as it is, then in other cases. The last finds the usual lower case of one like the final sigma. */
typedef struct {
    int32_t forms[4];
} Character;

static bool in_ranges(String ranges, int32_t code) {
    for (size_t i = 0; i < ranges.length; i += 2)
        if (code >= ranges.data[i] && code <= ranges.data[i + 1]) return true;
    return false;
}

static bool is_word(int32_t code) { return in_ranges(string_of(WORD_RANGES), code); }

static bool in_set(const CharSet *set, const int32_t *forms, int form_count) {
    bool found = false;
    for (int i = 0; i < form_count && !found; i++)
        found = set->ranges.data ? in_ranges(set->ranges, forms[i]) : forms[i] >= set->low && forms[i] <= set->high;
    return found != set->is_negated;
}

static bool takes(const Regex *regex, const RegexState *state, const Character *character) {
    const int form_count = state->ignores_case ? COUNT_OF(character->forms) : 1;
    bool found = false;
    for (int i = 0; i < state->set_count && !found; i++)
        found = in_set(&regex->sets.items[state->first_set + i], character->forms, form_count);
    return found != state->is_negated;
}

static bool goes_on(StateKind kind, int32_t before, int32_t after) {
    switch (kind) {
    case STATE_FORK: return true;
    case STATE_TEXT_START: return before == NO_CODE_POINT;
    case STATE_TEXT_END: return after == NO_CODE_POINT;
    case STATE_LINE_START: return before == NO_CODE_POINT || before == '\n';
    case STATE_LINE_END: return after == NO_CODE_POINT || after == '\n';
    case STATE_WORD_EDGE: return is_word(before) != is_word(after);
    case STATE_NO_WORD_EDGE: return is_word(before) == is_word(after);
    default: return false;
    }
}

static void reach(Matcher *m, int state) {
    if (m->visits[state] == m->step) return;
    m->visits[state] = m->step;
    if (state < m->regex.states.count) m->pending.items[m->pending.count++] = state;
}

/* Goes as far as the pending states can between two characters. */
static void follow_pending(Matcher *m, int32_t before, int32_t after) {
    m->waiting.count = 0;
    while (m->pending.count) {
        const int at = m->pending.items[--m->pending.count];
        const RegexState *state = &m->regex.states.items[at];
        if (state->kind == STATE_CHARACTER) m->waiting.items[m->waiting.count++] = at;
        if (state->kind == STATE_FORK || state->kind == STATE_JUMP) reach(m, at + state->offset);
        if (goes_on(state->kind, before, after)) reach(m, at + 1);
    }
}

static Status take_character(Diag *diag, Matcher *m, int32_t code) {
    Character character = {{code, code, code, code}};
    if (m->regex.ignores_case) {
        TRY(change_case(diag, &m->casing, CASE_LOWER, &character.forms[1]));
        TRY(change_case(diag, &m->casing, CASE_UPPER, &character.forms[2]));
        character.forms[3] = character.forms[2];
        TRY(change_case(diag, &m->casing, CASE_LOWER, &character.forms[3]));
    }
    m->step++;
    for (int i = 0; i < m->waiting.count; i++)
        if (takes(&m->regex, &m->regex.states.items[m->waiting.items[i]], &character))
            reach(m, m->waiting.items[i] + 1);
    return OK;
}

/* Malformed UTF-8 matches nothing. */
static Status match(Diag *diag, Matcher *m, String text, bool *matches) {
    m->step++;
    reach(m, 0);
    for (int32_t before = NO_CODE_POINT, code;; before = code) {
        code = utf8_take(&text);
        follow_pending(m, before, code);
        if (code == NO_CODE_POINT || !m->waiting.count) {
            *matches = code == NO_CODE_POINT && !text.length && m->visits[m->regex.states.count] == m->step;
            return OK;
        }
        TRY(take_character(diag, m, code));
    }
}

static Status full_match_infer(InferCtx *c) {
    Arena *scratch = arena_create(c->arena);
    Regex regex;
    const Status status = regex_compile(c->diag, scratch, attr_string(c->attrs, "pattern", ""), &regex);
    arena_destroy(scratch);
    return status == OK ? infer_same_shape(c) : status;
}

static Status full_match_eval(EvalCtx *c) {
    Matcher m = {.casing.arena = c->scratch};
    TRY(regex_compile(c->diag, c->scratch, attr_string(c->attrs, "pattern", ""), &m.regex));
    m.waiting.items = NEW_ARRAY(c->scratch, int, m.regex.states.count);
    m.pending.items = NEW_ARRAY(c->scratch, int, m.regex.states.count);
    m.visits = NEW_ARRAY(c->scratch, int64_t, m.regex.states.count + 1);
    const String *texts = c->in[0]->data;
    bool *matches = c->out[0].data;
    for (int64_t i = 0; i < c->in[0]->count; i++)
        TRY(match(c->diag, &m, texts[i], &matches[i]));
    return OK;
}

const OpDef op_RegexFullMatch = {.name = "RegexFullMatch",
                                 .signature = "T -> bool",
                                 .types = {BIT(DT_STRING)},
                                 .attrs = "pattern:s",
                                 .flags = OP_ANY_RANK,
                                 .infer = full_match_infer,
                                 .eval = full_match_eval};
