/* Once the command has worked for a second, a line on a terminal's stderr says what it is doing. */
#pragma once

/* The activity is a literal, such as "loading". */
void progress_show(const char *activity);
/* Erases the line, which must be done before a result is printed. */
void progress_hide(void);
/* Prints to stderr, above the line. */
void progress_print(const char *text);

double now_seconds(void);
