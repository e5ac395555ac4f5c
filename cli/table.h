/* Columns of text, as wide as their cells. */
#pragma once

#include "terminal.h"

typedef struct Cell Cell;

typedef struct {
    const char *const *headings; /* ends with NULL; one that starts with ">" aligns its column to the right */
    Cell *first, *last;
} Table;

#define TABLE(...) ((Table){(const char *const[]){__VA_ARGS__, NULL}})

/* Fills the next cell, row by row, with text that is made safe. */
void table_add(Table *table, const char *format, ...) PRINTF_LIKE(2);
void table_print(const Table *table);
