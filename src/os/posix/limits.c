#include "os/limits.h"

#include <limits.h>
#include <math.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/text.h"

#define MEMBERSHIP "/proc/self/cgroup"
#define CGROUPS "/sys/fs/cgroup"

/* Beyond any machine's memory, and small enough for sums. */
#define NO_LIMIT (INT64_C(1) << 60)

/* Looking the limits up would be a noticeable part of a job below this size. */
enum { UNCHECKED_BYTES = 32 << 20 };

static FILE *open_in(const char *folder, const char *name) {
    char path[PATH_MAX];
    sf_format(path, sizeof path, "%s/%s", folder, name);
    return fopen(path, "re");
}

/* Reads up to two integers from folder/name; those it lacks stay as they are. */
static void read_integers(const char *folder, const char *name, int64_t *first, int64_t *second) {
    char line[64];
    FILE *file = open_in(folder, name);
    if (!file)
        return;
    const char *at = fgets(line, sizeof line, file);
    if (at && sf_scan_integer(&at, first) && second && sf_scan_word(&at, " "))
        sf_scan_integer(&at, second);
    fclose(file);
}

/* The integer after `key` at the start of a line of folder/name, or `otherwise`. */
static int64_t read_field(const char *folder, const char *name, const char *key,
                          int64_t otherwise) {
    char line[128];
    FILE *file = open_in(folder, name);
    if (!file)
        return otherwise;
    for (const char *at; (at = fgets(line, sizeof line, file));)
        if (sf_scan_word(&at, key)) {
            sf_scan_integer(&(const char *){sf_skip_space(at)}, &otherwise);
            break;
        }
    fclose(file);
    return otherwise;
}

static int64_t cores_of(const char *folder) {
    int64_t quota = 0, period = 0;
    read_integers(folder, "cpu.max", &quota, &period);
    read_integers(folder, "cpu.cfs_quota_us", &quota, NULL);
    read_integers(folder, "cpu.cfs_period_us", &period, NULL);
    return quota > 0 && period > 0 ? (quota - 1) / period + 1 : INT64_MAX;
}

static int64_t left_under(const char *folder, const char *limit_name, const char *usage_name) {
    int64_t limit = read_field(folder, limit_name, "", NO_LIMIT);
    return limit >= NO_LIMIT ? NO_LIMIT : limit - read_field(folder, usage_name, "", 0);
}

/* A cgroup's usage includes the files in its page cache, which give way. */
static int64_t with_cache(const char *folder, int64_t left) {
    if (left >= NO_LIMIT)
        return NO_LIMIT;
    static const char *const keys[][2] = {{"total_active_file ", "active_file "},
                                          {"total_inactive_file ", "inactive_file "}};
    for (int i = 0; i < SF_COUNT(keys); i++) /* v1 counts descendants only in its totals */
        left += read_field(folder, "memory.stat", keys[i][0],
                           read_field(folder, "memory.stat", keys[i][1], 0));
    return left;
}

static int64_t memory_of(const char *folder) {
    int64_t v2 = left_under(folder, "memory.max", "memory.current");
    int64_t v1 = left_under(folder, "memory.limit_in_bytes", "memory.usage_in_bytes");
    return with_cache(folder, SF_MIN(v1, v2));
}

static int64_t swap_of(const char *folder) {
    return left_under(folder, "memory.swap.max", "memory.swap.current");
}

static int64_t memory_and_swap_of(const char *folder) {
    return with_cache(
        folder, left_under(folder, "memory.memsw.limit_in_bytes", "memory.memsw.usage_in_bytes"));
}

static int64_t tightest(const char *membership, const char *root, const char *controller,
                        int64_t (*limit_of)(const char *folder)) {
    FILE *file = fopen(membership, "re");
    if (!file)
        return INT64_MAX;
    int64_t least = INT64_MAX;
    char line[PATH_MAX], folder[PATH_MAX];
    while (fgets(line, sizeof line, file)) { /* number:controllers:/path */
        line[strcspn(line, "\n")] = 0;
        char *controllers = strchr(line, ':');
        char *path = controllers ? strchr(++controllers, ':') : NULL;
        if (!path)
            continue;
        *path++ = 0;
        if (*controllers && !strstr(controllers, controller))
            continue;
        for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
            *end = 0;
            sf_format(folder, sizeof folder, "%s/%s%s", root, controllers, path);
            int64_t limit = limit_of(folder);
            least = SF_MIN(least, limit);
        }
    }
    fclose(file);
    return least;
}

int sf_cgroup_cores(const char *membership, const char *root) {
    return (int)sf_clamp(tightest(membership, root, "cpu", cores_of), 0, INT_MAX);
}

int sf_usable_cores(void) {
    static atomic_int quota; /* finding it opens dozens of files */
    if (!quota)
        quota = sf_cgroup_cores(MEMBERSHIP, CGROUPS);
    cpu_set_t allowed;
    long cores = sched_getaffinity(0, sizeof allowed, &allowed) ? sysconf(_SC_NPROCESSORS_ONLN)
                                                                : CPU_COUNT(&allowed);
    return (int)sf_clamp(cores, 1, quota);
}

int64_t sf_cgroup_memory(const char *membership, const char *root, int64_t free_swap) {
    int64_t memory = tightest(membership, root, "memory", memory_of);
    if (memory >= NO_LIMIT)
        return INT64_MAX;
    if (!free_swap)
        return memory;
    memory += sf_clamp(tightest(membership, root, "memory", swap_of), 0, free_swap);
    int64_t both = tightest(membership, root, "memory", memory_and_swap_of);
    return SF_MIN(memory, both);
}

static int64_t left_of_resource(int resource, const char *usage_key) {
    struct rlimit limit;
    if (getrlimit(resource, &limit) || limit.rlim_cur >= NO_LIMIT)
        return INT64_MAX;
    return (int64_t)limit.rlim_cur - 1024 * read_field("/proc/self", "status", usage_key, 0);
}

typedef struct room {
    int64_t bytes;
    const char *limit;
} room;

static room find_room(int64_t free_swap) {
    int64_t installed = sysconf(_SC_PHYS_PAGES) * (sysconf(_SC_PAGESIZE) / 1024);
    const room rooms[] = {
        {1024 * read_field("/proc", "meminfo", "MemAvailable:", installed) + free_swap,
         "the machine's memory and swap"},
        {sf_cgroup_memory(MEMBERSHIP, CGROUPS, free_swap), "the cgroup's memory limit"},
        {left_of_resource(RLIMIT_AS, "VmSize:"), "the address space limit (ulimit -v)"},
        {left_of_resource(RLIMIT_DATA, "VmData:"), "the data size limit (ulimit -d)"},
    };
    room least = rooms[0];
    for (int i = 1; i < SF_COUNT(rooms); i++)
        least = rooms[i].bytes < least.bytes ? rooms[i] : least;
    return (room){SF_MAX(least.bytes, 1), least.limit};
}

int64_t sf_free_memory(void) {
    return find_room(0).bytes;
}

sfumo_status sf_check_memory(double bytes) {
    if (bytes < UNCHECKED_BYTES)
        return SFUMO_OK;
    room room = find_room(1024 * read_field("/proc", "meminfo", "SwapFree:", 0));
    if (bytes <= (double)room.bytes)
        return SFUMO_OK;
    return SF_FAIL(SFUMO_NO_MEMORY,
                   "out of memory: %.0f MiB are needed, but %lld MiB are left of %s",
                   ceil(bytes / (1 << 20)), (long long)(room.bytes >> 20), room.limit);
}
