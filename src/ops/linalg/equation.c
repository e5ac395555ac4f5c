#include "ops/linalg/equation.h"

_Static_assert(LABEL_COUNT <= 64, "a LabelSet has a bit for each label");

enum { NO_ELLIPSIS = -1 };

LabelSet term_labels(const Term *term) {
    LabelSet labels = 0;
    for (int i = 0; i < term->rank; i++)
        labels |= label_bit(term->labels[i]);
    return labels;
}

int term_axis(const Term *term, int label) {
    for (int i = 0; i < term->rank; i++)
        if (term->labels[i] == label) return i;
    return -1;
}

Status term_append(Diag *diag, Term *term, int label) {
    TRY(check_rank(diag, term->rank + 1));
    term->labels[term->rank++] = label;
    return OK;
}

/* Reads up to a comma, an arrow or the end. `ellipsis` is the number of letters before one. */
static Status read_letters(Diag *diag, const char **text, Term *letters, int *ellipsis) {
    letters->rank = 0;
    *ellipsis = NO_ELLIPSIS;
    for (; **text && **text != ',' && **text != '-'; ++*text) {
        const char letter = **text;
        if (letter >= 'A' && letter <= 'Z') {
            TRY(term_append(diag, letters, letter - 'A'));
        } else if (letter >= 'a' && letter <= 'z') {
            TRY(term_append(diag, letters, letter - 'a' + LETTER_COUNT / 2));
        } else if (*ellipsis == NO_ELLIPSIS && !strncmp(*text, "...", 3)) {
            *ellipsis = letters->rank;
            *text += 2;
        } else if (letter != ' ') {
            return fail(diag, "a term may hold only letters and one ellipsis");
        }
    }
    return OK;
}

/* Ellipses broadcast, so a short one takes the last labels. */
static Status spell_out(Diag *diag, const Term *letters, int ellipsis, int ellipsis_rank, Term *term) {
    term->rank = 0;
    for (int i = 0; i <= letters->rank; i++) {
        for (int label = LABEL_COUNT - ellipsis_rank; i == ellipsis && label < LABEL_COUNT; label++)
            TRY(term_append(diag, term, label));
        if (i < letters->rank) TRY(term_append(diag, term, letters->labels[i]));
    }
    return OK;
}

static Status read_input(Diag *diag, const char **text, Term *term, int *ellipsis_rank) {
    Term letters;
    int ellipsis;
    TRY(read_letters(diag, text, &letters, &ellipsis));
    if (term->rank == UNRANKED && ellipsis != NO_ELLIPSIS)
        return fail_as(ERROR_UNSUPPORTED, diag, "an ellipsis needs a rank that is known before the model runs");
    const int spare = term->rank == UNRANKED ? 0 : term->rank - letters.rank;
    if (spare < 0 || (spare && ellipsis == NO_ELLIPSIS))
        return fail(diag, "its term has %d letters, but its rank is %d", letters.rank, term->rank);
    if (spare > *ellipsis_rank) *ellipsis_rank = spare;
    return spell_out(diag, &letters, ellipsis, spare, term);
}

Status equation_parse(Diag *diag, const char *text, Term *inputs, int count, Term *output) {
    int ellipsis_rank = 0;
    LabelSet seen = 0, repeated = 0;
    for (int i = 0; i < count; i++) {
        if (i && *text++ != ',') return fail(diag, "it has fewer terms than the %d inputs", count);
        TRY_IN(read_input(diag, &text, &inputs[i], &ellipsis_rank), diag, "input %d", i);
        for (int axis = 0; axis < inputs[i].rank; axis++) {
            repeated |= seen & label_bit(inputs[i].labels[axis]);
            seen |= label_bit(inputs[i].labels[axis]);
        }
    }

    Term letters = {0};
    int ellipsis = 0;
    if (!strncmp(text, "->", 2)) {
        text += 2;
        TRY(read_letters(diag, &text, &letters, &ellipsis));
    } else {
        for (int label = 0; label < LETTER_COUNT; label++)
            if (seen & ~repeated & label_bit(label)) TRY(term_append(diag, &letters, label));
    }
    if (*text) return fail(diag, "it should end before '%s'", text);
    if (term_labels(&letters) & ~seen) return fail(diag, "the result has a letter that no input has");
    if (__builtin_popcountll(term_labels(&letters)) != letters.rank) return fail(diag, "the result repeats a letter");
    return spell_out(diag, &letters, ellipsis, ellipsis_rank, output);
}
