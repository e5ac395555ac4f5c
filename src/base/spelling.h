/* Finds the name that a mistyped word most likely stands for. Start from `Spelling spelling = {word}`. */
#pragma once

enum { LONGEST_SPELLED = 200 };

typedef struct {
    const char *word;
    const char *nearest; /* NULL until a name is near enough; the first wins a tie */
    int distance;
} Spelling;

void spelling_offer(Spelling *spelling, const char *name);

typedef struct {
    char text[LONGEST_SPELLED + sizeof " (did you mean ''?)"];
} Hint;

/* To follow the word in a message: " (did you mean 'name'?)", or "". */
Hint spelling_hint(const Spelling *spelling);
