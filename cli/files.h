/* Files are written under a temporary name, so that a failure leaves what was there. */
#pragma once

#include "terminal.h"

bool has_extension(const char *path, const char *extension);

FILE *start_file(const char *path);
void finish_file(FILE *file, const char *path);
