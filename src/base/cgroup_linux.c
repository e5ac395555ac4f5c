#include "base/cgroup.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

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

typedef struct {
    const char *controller;
    /* INT64_MAX if the group sets no limit. */
    int64_t (*group_limit)(const char *folder, bool is_version2);
} Resource;

static int64_t group_cores(const char *folder, bool is_version2) {
    const int64_t quota = read_number(folder, is_version2 ? "cpu.max" : "cpu.cfs_quota_us", 0);
    if (quota <= 0) return INT64_MAX;
    const int64_t period = read_number(folder, is_version2 ? "cpu.max" : "cpu.cfs_period_us", is_version2);
    return period > 0 ? ceil_div(quota, period) : INT64_MAX;
}

static int64_t group_memory(const char *folder, bool is_version2) {
    const int64_t bytes = read_number(folder, is_version2 ? "memory.max" : "memory.limit_in_bytes", 0);
    return bytes > 0 ? bytes : INT64_MAX;
}

/* Every ancestor's limit binds. A container may see only its own group, as the top one, and none of the path. */
static int64_t hierarchy_limit(const char *root, Resource resource, bool is_version2, char *group) {
    int64_t limit = INT64_MAX;
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        char folder[PATH_MAX];
        *end = '\0';
        if (snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s%s", root, is_version2 ? "" : resource.controller,
                     group) < PATH_MAX)
            limit = min_i64(limit, resource.group_limit(folder, is_version2));
    }
    return limit;
}

static bool lists(char *controllers, const char *wanted) {
    for (const char *name; (name = strsep(&controllers, ","));)
        if (same_text(name, wanted)) return true;
    return false;
}

static int64_t tightest_limit(const char *root, Resource resource) {
    int64_t limit = INT64_MAX;
    FILE *file = open_in(root, "proc/self/cgroup");
    /* A line is NUMBER:CONTROLLERS:PATH, and version 2 lists no controllers. */
    for (char line[PATH_MAX]; file && fgets(line, sizeof line, file);) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        if (!group) continue;
        const bool is_version2 = !*controllers;
        if (is_version2 || lists(controllers, resource.controller))
            limit = min_i64(limit, hierarchy_limit(root, resource, is_version2, group));
    }
    if (file) fclose(file);
    return limit;
}

int64_t cgroup_cores(const char *root) { return tightest_limit(root, (Resource){"cpu", group_cores}); }
int64_t cgroup_memory(const char *root) { return tightest_limit(root, (Resource){"memory", group_memory}); }
