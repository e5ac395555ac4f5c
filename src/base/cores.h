/* How many threads this process can keep busy. */
#pragma once

/* The cores that its affinity mask and its cgroups' quotas allow. */
int available_cores(void);
/* The quotas alone, rounded up; INT_MAX without any. /proc and /sys are looked for under `root`. */
int cgroup_cores(const char *root);
