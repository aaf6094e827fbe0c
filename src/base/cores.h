/* How many threads this process can really run at once. */
#pragma once

/* The cores in the affinity mask, or fewer if a cgroup's quota says so. */
int sf_usable_cores(void);

/* The tightest CPU quota, in whole cores, over the cgroups (v1 or v2) listed in the file
 * `membership` and their ancestors under `root`. INT_MAX if there is none. */
int sf_cgroup_cores(const char *membership, const char *root);
