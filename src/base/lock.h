/* Mutual exclusion that survives a fork: a child takes over a lock that a thread of its parent held. */
#pragma once

#include <stdatomic.h>

/* Zero is an open lock. */
typedef struct {
    atomic_int holder; /* a process */
} Lock;

void lock_acquire(Lock *lock);
void lock_release(Lock *lock);
