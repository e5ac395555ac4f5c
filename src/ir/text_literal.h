/* The parts of the text form that need no graph: tokens, types, constants and attributes. */
#pragma once

#include "base/map.h"
#include "ir/graph.h"

typedef struct {
    const char *at;
    Module *module;
    Map symbols; /* from names to Dims */
    uint64_t seed;
    Diag *diag;
} Scanner;

/* Each of these first skips spaces and comments. A token is punctuation or a whole word. */
bool scan_sees(Scanner *s, const char *token);
bool scan_accept(Scanner *s, const char *token);
Status scan_expect(Scanner *s, const char *token);
/* NULL if no name comes next. */
const char *scan_name(Scanner *s);
Status scan_type(Scanner *s, Type *type);
bool scan_sees_constant(Scanner *s);
Status scan_constant(Scanner *s, const Tensor **tensor);
/* Reads <name=value, ...> if it comes next. */
Status scan_attrs(Scanner *s, const OpDef *op, Attrs *attrs);

/* Runs the statement that follows for each item of a list, whose opening bracket has been read. */
#define FOR_EACH_ITEM(s, closing) for (; !scan_accept(s, closing); scan_accept(s, ","))

bool is_name_character(char c);
