#include "base/spelling.h"

#include "base/util.h"

#include <stdio.h>

enum { MOST_EDITS = 3, SHORTEST_PREFIX = 4 };

static int folded(char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c == '_' ? '-' : c; }

/* Whether so many insertions, deletions, replacements or swaps of neighbours turn one text into the other. */
static bool is_within(const char *a, const char *b, int edits) {
    while (*a && folded(*a) == folded(*b))
        a++, b++;
    if (!*a && !*b) return true;
    if (!edits--) return false;
    if ((*a && is_within(a + 1, b, edits)) || (*b && is_within(a, b + 1, edits))) return true;
    if (!*a || !*b) return false;
    const bool is_swapped = folded(a[0]) == folded(b[1]) && folded(a[1]) == folded(b[0]);
    return is_within(a + 1, b + 1, edits) || (is_swapped && is_within(a + 2, b + 2, edits));
}

void spelling_offer(Spelling *spelling, const char *name) {
    const size_t length = strlen(spelling->word), name_length = strlen(name);
    if (name_length > LONGEST_SPELLED) return;
    const int allowed = (int)min_i64((int64_t)length / 3, MOST_EDITS);
    const int bound = spelling->nearest ? spelling->distance : allowed + 2;
    int distance = 0;
    while (distance <= allowed && distance < bound && !is_within(spelling->word, name, distance))
        distance++;
    /* A name that is only cut short counts as just past any that is mistyped. */
    const bool is_prefix = length >= SHORTEST_PREFIX && !strncmp(spelling->word, name, length);
    if (distance < bound && (distance <= allowed || is_prefix)) *spelling = (Spelling){spelling->word, name, distance};
}

Hint spelling_hint(const Spelling *spelling) {
    Hint hint = {""};
    if (spelling->nearest) snprintf(hint.text, sizeof hint.text, " (did you mean '%s'?)", spelling->nearest);
    return hint;
}
