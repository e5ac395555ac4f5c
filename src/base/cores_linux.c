#include "base/cores.h"

#include "base/cgroup.h"
#include "base/pool.h"

#include <sched.h>
#include <unistd.h>

int available_cores(void) {
    cpu_set_t mask;
    const int64_t cores = sched_getaffinity(0, sizeof mask, &mask) ? sysconf(_SC_NPROCESSORS_ONLN) : CPU_COUNT(&mask);
    return (int)clamp_i64(min_i64(cores, cgroup_cores("")), 1, MAX_THREADS);
}
