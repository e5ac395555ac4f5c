#include "table.h"

/* A longer cell pushes the rest of its own row aside, rather than that of every row. */
enum { WIDEST_COLUMN = 40 };

struct Cell {
    const char *text;
    Cell *next;
};

void table_add(Table *table, const char *format, ...) {
    Cell *cell = allocate(1, sizeof *cell);
    va_list args;
    va_start(args, format);
    cell->text = safe(format_list(format, args));
    va_end(args);
    *(table->last ? &table->last->next : &table->first) = cell;
    table->last = cell;
}

static bool aligns_right(const Table *table, int column) { return *table->headings[column] == '>'; }

static const char *heading(const Table *table, int column) {
    return table->headings[column] + aligns_right(table, column);
}

static int next_column(const Table *table, int column) { return (column + 1) % table->column_count; }

static void print_cell(const Table *table, const int *widths, int column, const char *text) {
    const bool is_last = !next_column(table, column);
    const int padding = aligns_right(table, column) ? widths[column] : is_last ? 0 : -widths[column];
    printf("%*s%s", padding, text, is_last ? "\n" : "  ");
}

void table_print(const Table *table) {
    const int count = table->column_count;
    int *widths = allocate((size_t)count, sizeof *widths), column = 0;
    for (int i = 0; i < count; i++)
        widths[i] = (int)strlen(heading(table, i));
    for (const Cell *cell = table->first; cell; cell = cell->next, column = next_column(table, column)) {
        const int width = (int)strnlen(cell->text, WIDEST_COLUMN);
        if (width > widths[column]) widths[column] = width;
    }

    for (int i = 0; i < count; i++)
        print_cell(table, widths, i, heading(table, i));
    for (const Cell *cell = table->first; cell; cell = cell->next, column = next_column(table, column))
        print_cell(table, widths, column, cell->text);
}
