/* Einsum's equation, with its ellipses spelled out. */
#pragma once

#include "ir/shape.h"

/* A label is a letter, numbered in ASCII order, or after those an axis of the ellipsis. */
enum { LETTER_COUNT = 52, LABEL_COUNT = LETTER_COUNT + MAX_RANK };
typedef uint64_t LabelSet;

typedef struct {
    int rank;
    int labels[MAX_RANK];
} Term;

static inline LabelSet label_bit(int label) { return UINT64_C(1) << label; }
LabelSet term_labels(const Term *term);
/* The first axis with the label, or -1. */
int term_axis(const Term *term, int label);
Status term_append(Diag *diag, Term *term, int label);

/* Each input comes with its operand's rank, which may be UNRANKED where the term has no ellipsis. */
Status equation_parse(Diag *diag, const char *text, Term *inputs, int count, Term *output);
