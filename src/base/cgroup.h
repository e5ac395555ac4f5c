/* What a container allows this process; INT64_MAX without a limit. /proc and /sys are looked for under `root`. */
#pragma once

#include "base/util.h"

/* The quota, rounded up. */
int64_t cgroup_cores(const char *root);
int64_t cgroup_memory(const char *root);
