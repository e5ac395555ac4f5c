/* Even oneDNN's C interface takes its threads as a C++ object. This is that object as the Itanium C++ ABI lays it out,
 * and std::function as libstdc++ does. Both layouts are frozen, and the build checks that oneDNN uses libstdc++. */
#include "backend/onednn/plugin/threadpool.h"

/* std::function<void(int, int)> */
typedef struct Closure {
    void *captures[2];
    void (*manage)(void);
    void (*invoke)(const struct Closure *self, int *index, int *count);
} Closure;

/* In the order of dnnl_threadpool_iface.hpp. oneDNN never calls the destructor, which comes last. */
struct ThreadpoolMethods {
    int (*get_num_threads)(const Threadpool *self);
    bool (*get_in_parallel)(const Threadpool *self);
    void (*parallel_for)(Threadpool *self, int count, const Closure *closure);
    uint64_t (*get_flags)(const Threadpool *self);
    void (*wait)(Threadpool *self);
};

typedef struct {
    const Closure *closure;
    int count;
} Loop;

static void run_task(const void *job, int64_t task, int worker) {
    (void)worker;
    const Loop *loop = job;
    loop->closure->invoke(loop->closure, &(int){(int)task}, &(int){loop->count});
}

static void parallel_for(Threadpool *self, int count, const Closure *closure) {
    self->is_in_parallel = true;
    self->workers.run(self->workers.pool, count, run_task, &(Loop){closure, count});
    self->is_in_parallel = false;
}

static int get_num_threads(const Threadpool *self) { return self->threads; }
static bool get_in_parallel(const Threadpool *self) { return self->is_in_parallel; }
/* Loops are synchronous. */
static uint64_t get_flags(const Threadpool *self) { return (void)self, 0; }
static void wait_for_loops(Threadpool *self) { (void)self; }

Threadpool threadpool_of(int threads) {
    static const struct ThreadpoolMethods methods = {get_num_threads, get_in_parallel, parallel_for, get_flags,
                                                     wait_for_loops};
    return (Threadpool){&methods, threads};
}
