/* NumPy's .npy files. Both functions die on failure. */
#pragma once

#include "terminal.h"

/* False if the file neither is nor is named as one. Takes either byte order and either element order. */
bool npy_read(const char *path, planish_tensor *tensor);
/* Replaces the file in one step. A type that NumPy lacks is widened to float32 or to a byte, which loses nothing. */
void npy_write(const char *path, const planish_tensor *tensor);
