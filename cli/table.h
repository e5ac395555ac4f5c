/* Columns of text, as wide as their cells. */
#pragma once

#include "terminal.h"

typedef struct Cell Cell;

typedef struct {
    const char *const *headings; /* one that starts with ">" aligns its column to the right */
    int column_count;
    Cell *first, *last;
} Table;

#define TABLE(...) ((Table){(const char *const[]){__VA_ARGS__}, COUNT_OF(((const char *[]){__VA_ARGS__}))})

/* Fills the next cell, row by row, with text that is made safe. */
void table_add(Table *table, const char *format, ...) PRINTF_LIKE(2);
void table_print(const Table *table);
