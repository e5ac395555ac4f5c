/* Worker threads for parallel loops. The caller works too and takes over what a worker has not started, so a loop
 * finishes even if the workers are asleep, descheduled, or gone after a fork. */
#pragma once

#include "base/arena.h"

typedef struct Pool Pool;
typedef void (*PoolTask)(const void *job, int64_t task, int worker);

enum { MAX_THREADS = 1024 };

/* Threads start on first use, and end with the arena. They flush denormals. */
Pool *pool_create(Arena *arena, int threads);
/* One caller has the workers at a time. NULL if another has them, or there are none. */
Pool *pool_acquire(Pool *pool);
void pool_release(Pool *pool);
/* Runs tasks [0, count), which must not allocate. Worker w starts on the w-th share of them, so that consecutive loops
 * over the same data find it in their own caches. With a NULL pool the caller runs them all, as worker 0. */
void pool_run(Pool *pool, int64_t count, PoolTask task, const void *job);
