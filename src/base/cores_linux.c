#include "base/cores.h"

#include "base/pool.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static FILE *open_in(const char *folder, const char *name) {
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX ? fopen(path, "re") : NULL;
}

/* One of the numbers on a file's first line; 0 if it is not there. */
static int64_t read_number(const char *folder, const char *name, int index) {
    char line[64] = "", *rest = line;
    FILE *file = open_in(folder, name);
    if (file && !fgets(line, sizeof line, file)) line[0] = '\0';
    if (file) fclose(file);
    int64_t number = 0;
    for (int i = 0; i <= index; i++)
        number = strtoll(rest, &rest, 10);
    return number;
}

static int64_t group_cores(const char *folder, bool is_version2) {
    const int64_t quota = read_number(folder, is_version2 ? "cpu.max" : "cpu.cfs_quota_us", 0);
    if (quota <= 0) return INT_MAX;
    const int64_t period = read_number(folder, is_version2 ? "cpu.max" : "cpu.cfs_period_us", is_version2);
    return period > 0 ? ceil_div(quota, period) : INT_MAX;
}

/* Every ancestor's quota binds. A container may see only its own group, as the top one, and none of the path. */
static int64_t hierarchy_cores(const char *root, bool is_version2, char *group) {
    int64_t cores = INT_MAX;
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        char folder[PATH_MAX];
        *end = '\0';
        if (snprintf(folder, sizeof folder, "%s/sys/fs/cgroup%s%s", root, is_version2 ? "" : "/cpu", group) < PATH_MAX)
            cores = min_i64(cores, group_cores(folder, is_version2));
    }
    return cores;
}

static bool lists_cpu(char *controllers) {
    for (const char *name; (name = strsep(&controllers, ","));)
        if (same_text(name, "cpu")) return true;
    return false;
}

int cgroup_cores(const char *root) {
    int64_t cores = INT_MAX;
    FILE *file = open_in(root, "proc/self/cgroup");
    /* A line is NUMBER:CONTROLLERS:PATH, and version 2 lists no controllers. */
    for (char line[PATH_MAX]; file && fgets(line, sizeof line, file);) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        if (!group) continue;
        const bool is_version2 = !*controllers;
        if (is_version2 || lists_cpu(controllers)) cores = min_i64(cores, hierarchy_cores(root, is_version2, group));
    }
    if (file) fclose(file);
    return (int)cores;
}

int available_cores(void) {
    cpu_set_t mask;
    const int64_t cores = sched_getaffinity(0, sizeof mask, &mask) ? sysconf(_SC_NPROCESSORS_ONLN) : CPU_COUNT(&mask);
    return (int)clamp_i64(min_i64(cores, cgroup_cores("")), 1, MAX_THREADS);
}
