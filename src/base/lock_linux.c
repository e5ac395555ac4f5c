#include "base/lock.h"

#include <linux/futex.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

void lock_acquire(Lock *lock) {
    const int self = getpid();
    while (atomic_exchange(&lock->holder, self) == self)
        syscall(SYS_futex, &lock->holder, FUTEX_WAIT_PRIVATE, self, NULL, NULL, 0);
}

void lock_release(Lock *lock) {
    atomic_store(&lock->holder, 0);
    syscall(SYS_futex, &lock->holder, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}
