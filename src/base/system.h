/* Memory and time, as the operating system gives them. */
#pragma once

#include "base/util.h"

enum { HUGE_PAGE = 2 << 20 };

/* Aligned to 64 bytes, not zeroed, and on huge pages when large. NULL when memory is short. */
void *memory_allocate(size_t size);
void memory_free(void *memory, size_t size);
/* Gives back the whole pages within a range. A mapped file reads the same afterwards; other memory is lost. */
void memory_release(const void *start, size_t size);
/* The most that this process could ever hold. */
int64_t memory_limit(void);

/* Seconds on a monotonic clock. */
double clock_seconds(void);
/* Milliseconds on a monotonic clock that ticks only every few, and is quicker to read. */
int64_t clock_coarse_ms(void);
