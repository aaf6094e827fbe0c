#include "base/cores.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

/* Reads up to two integers from folder/name; those it lacks stay as they are. */
static void read_integers(const char *folder, const char *name, int64_t *first, int64_t *second) {
    char path[PATH_MAX], line[64];
    sf_format(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    const char *at = fgets(line, sizeof line, file);
    if (at && sf_scan_integer(&at, first) && second && sf_scan_word(&at, " "))
        sf_scan_integer(&at, second);
    fclose(file);
}

static int quota_of(const char *folder) {
    int64_t quota = 0, period = 0;
    read_integers(folder, "cpu.max", &quota, &period);
    read_integers(folder, "cpu.cfs_quota_us", &quota, NULL);
    read_integers(folder, "cpu.cfs_period_us", &period, NULL);
    return quota > 0 && period > 0 ? (int)SF_MIN((quota - 1) / period + 1, INT_MAX) : INT_MAX;
}

int sf_cgroup_cores(const char *membership, const char *root) {
    FILE *file = fopen(membership, "re");
    if (!file)
        return INT_MAX;
    int cores = INT_MAX;
    char line[PATH_MAX], folder[PATH_MAX];
    while (fgets(line, sizeof line, file)) { /* number:controllers:/path */
        line[strcspn(line, "\n")] = 0;
        char *controllers = strchr(line, ':');
        char *path = controllers ? strchr(++controllers, ':') : NULL;
        if (!path)
            continue;
        *path++ = 0;
        if (*controllers && !strstr(controllers, "cpu"))
            continue;
        for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
            *end = 0;
            sf_format(folder, sizeof folder, "%s/%s%s", root, controllers, path);
            int quota = quota_of(folder);
            cores = SF_MIN(cores, quota);
        }
    }
    fclose(file);
    return cores;
}

int sf_usable_cores(void) {
    cpu_set_t allowed;
    long cores = sched_getaffinity(0, sizeof allowed, &allowed) ? sysconf(_SC_NPROCESSORS_ONLN)
                                                                : CPU_COUNT(&allowed);
    return (int)sf_clamp(cores, 1, sf_cgroup_cores("/proc/self/cgroup", "/sys/fs/cgroup"));
}
