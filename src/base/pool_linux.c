#include "base/pool.h"

#include "base/cpu.h"
#include "base/system.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Long enough to bridge serial steps and back-to-back runs; waking a sleeper takes about a tenth of it. */
static const double spin_seconds = 500e-6;
enum { SPINS_PER_CHECK = 256 };

typedef struct {
    /* The unclaimed tasks: the first in the low half, the end in the high half. A loop cannot end while a claimed task
     * is unfinished, so whoever claims one may then read the pool's current job. */
    _Alignas(64) _Atomic uint64_t share;
    Pool *pool;
    pthread_t thread;
    bool is_running;
} Worker;

struct Pool {
    int threads;
    unsigned forks_at_start;
    bool has_started;
    Worker *workers; /* the first is the caller */
    _Alignas(64) PoolTask task;
    const void *job;
    _Alignas(64) _Atomic int64_t unfinished;
    _Alignas(64) atomic_bool is_taken;
    atomic_bool is_stopping;
    atomic_uint sleepers, wakeups;
};

static atomic_uint forks;
static void count_fork(void) { forks++; }
static void watch_forks(void) { pthread_atfork(NULL, NULL, count_fork); }

static bool has_tasks(uint64_t share) { return (uint32_t)share < share >> 32; }

/* The owner takes from the front and others from the back, which keeps each on a contiguous range. */
static bool claim(Worker *owner, bool is_own, int64_t *task) {
    for (uint64_t share = atomic_load_explicit(&owner->share, memory_order_relaxed); has_tasks(share);)
        if (atomic_compare_exchange_weak(&owner->share, &share, is_own ? share + 1 : share - (UINT64_C(1) << 32))) {
            *task = is_own ? (uint32_t)share : (int64_t)(share >> 32) - 1;
            return true;
        }
    return false;
}

static void drain(Pool *pool, int self) {
    int64_t done = 0, task;
    for (int i = 0; i < pool->threads; i++)
        for (Worker *owner = &pool->workers[(self + i) % pool->threads]; claim(owner, i == 0, &task); done++)
            pool->task(pool->job, task, self);
    if (done) pool->unfinished -= done;
}

static bool is_wanted(Worker *worker) { return has_tasks(worker->share) || worker->pool->is_stopping; }

static void await_work(Worker *worker) {
    Pool *pool = worker->pool;
    const double deadline = clock_seconds() + spin_seconds;
    for (unsigned spins = 1; !has_tasks(atomic_load_explicit(&worker->share, memory_order_relaxed)); spins++) {
        cpu_relax();
        if (spins % SPINS_PER_CHECK) continue;
        if (pool->is_stopping) return;
        if (clock_seconds() < deadline) {
            sched_yield(); /* on a shared core, let the thread that has work run */
            continue;
        }
        const unsigned seen = pool->wakeups;
        pool->sleepers++;
        if (!is_wanted(worker)) syscall(SYS_futex, &pool->wakeups, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
        pool->sleepers--;
        return;
    }
}

static void *work(void *argument) {
    Worker *worker = argument;
    Pool *pool = worker->pool;
    float_mode_set(float_mode_flushing(float_mode_get()));
    while (!pool->is_stopping) {
        await_work(worker);
        drain(pool, (int)(worker - pool->workers));
    }
    return NULL;
}

static void wake(Pool *pool) {
    pool->wakeups++;
    syscall(SYS_futex, &pool->wakeups, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

static bool threads_are_ours(const Pool *pool) { return pool->has_started && pool->forks_at_start == forks; }

/* A thread that fails to start costs only speed. Signals are left to the program's own threads. */
static void start_threads(Pool *pool) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pool->has_started = true;
    pool->forks_at_start = forks;
    pool->sleepers = 0;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (Worker *worker = pool->workers + 1; worker < pool->workers + pool->threads; worker++)
        worker->is_running = !pthread_create(&worker->thread, NULL, work, worker);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void stop_threads(void *context) {
    Pool *pool = context;
    if (!threads_are_ours(pool)) return;
    pool->is_stopping = true;
    wake(pool);
    for (int i = 1; i < pool->threads; i++)
        if (pool->workers[i].is_running) pthread_join(pool->workers[i].thread, NULL);
}

Pool *pool_create(Arena *arena, int threads) {
    Pool *pool = arena_data(arena, sizeof *pool);
    *pool = (Pool){.threads = threads, .workers = arena_data(arena, (size_t)threads * sizeof(Worker))};
    for (int i = 0; i < threads; i++)
        pool->workers[i] = (Worker){.pool = pool};
    arena_defer(arena, stop_threads, pool);
    return pool;
}

Pool *pool_acquire(Pool *pool) { return pool->threads > 1 && !atomic_exchange(&pool->is_taken, true) ? pool : NULL; }

void pool_release(Pool *pool) {
    if (pool) pool->is_taken = false;
}

void pool_run(Pool *pool, int64_t count, PoolTask task, const void *job) {
    if (!pool || count < 2 || count > UINT32_MAX) {
        for (int64_t i = 0; i < count; i++)
            task(job, i, 0);
        return;
    }
    if (!threads_are_ours(pool)) start_threads(pool);
    pool->task = task;
    pool->job = job;
    atomic_store_explicit(&pool->unfinished, count, memory_order_relaxed);
    for (int i = pool->threads - 1; i >= 0; i--) {
        const int64_t first = ceil_div(count * i, pool->threads), end = ceil_div(count * (i + 1), pool->threads);
        pool->workers[i].share = (uint64_t)first | (uint64_t)end << 32;
    }
    if (pool->sleepers) wake(pool);
    drain(pool, 0);
    for (unsigned spins = 1; atomic_load_explicit(&pool->unfinished, memory_order_acquire); spins++) {
        cpu_relax();
        if (spins % SPINS_PER_CHECK == 0) sched_yield();
    }
}
