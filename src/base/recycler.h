/* Buffers that are handed to users, who free them from any thread and at any time, even after the recycler is gone.
 *
 * malloc() gives large buffers back to the system, so a decoder's growing outputs would fault in fresh pages at every
 * step. A recycler keeps one freed buffer for the next request instead. */
#pragma once

#include "base/util.h"

typedef struct Recycler Recycler;

/* `*recycler` starts as NULL, and serves one caller at a time. NULL when memory is short. */
void *recycler_allocate(Recycler **recycler, size_t size);
/* These two accept NULL. */
void recycler_free(void *buffer);
void recycler_close(Recycler *recycler);
