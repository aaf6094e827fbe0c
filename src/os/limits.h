/* How many cores and how much memory this process can really use. */
#pragma once

#include "base/base.h"

/* The cores in the affinity mask, or fewer if a cgroup's quota says so. */
int sf_usable_cores(void);

/* The tightest CPU quota, in whole cores, over the cgroups (v1 or v2) listed in the file
 * `membership` and their ancestors under `root`. INT_MAX if there is none. */
int sf_cgroup_cores(const char *membership, const char *root);

/* The bytes that those cgroups can still take, if the machine has `free_swap`, or INT64_MAX. */
int64_t sf_cgroup_memory(const char *membership, const char *root, int64_t free_swap);

/* The bytes that this process can still take without swapping, under the tightest of its limits:
 * the machine's, its cgroups', RLIMIT_AS and RLIMIT_DATA. */
int64_t sf_free_memory(void);

/* Refuses to take `bytes` more than the process holds if they would not fit, swap included, and
 * names the limit. The system itself would grant them, and kill the process once it used them.
 * Memory counts as held only once it has been written. Small sizes pass at no cost. */
sfumo_status sf_check_memory(double bytes);
