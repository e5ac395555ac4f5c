/* Reads numbers from a FlexBuffer whose root is a map. It never leaves the buffer, whatever that holds. */
#pragma once

#include "base/file.h"

/* False, with the number unchanged, unless the map has an integer, a float or a bool under the key. */
bool flex_number(Bytes buffer, const char *key, double *number);
