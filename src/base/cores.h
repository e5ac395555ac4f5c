/* How many threads this process can keep busy. */
#pragma once

/* The cores that its affinity mask and its cgroups' quotas allow. */
int available_cores(void);
