#include "os/limits.h"

#include <math.h>

#include "os/windows/win32.h"

enum { UNCHECKED_BYTES = 32 << 20 };

/* The mask is empty for a process that spans several groups of 64 cores. */
int sf_usable_cores(void) {
    DWORD_PTR allowed = 0, present;
    GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present);
    return allowed ? __builtin_popcountll(allowed)
                   : (int)GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
}

static MEMORYSTATUSEX memory_now(void) {
    MEMORYSTATUSEX memory = {sizeof memory};
    GlobalMemoryStatusEx(&memory);
    return memory;
}

int64_t sf_free_memory(void) {
    return (int64_t)SF_MAX(memory_now().ullAvailPhys, 1);
}

sfumo_status sf_check_memory(double bytes) {
    if (bytes < UNCHECKED_BYTES)
        return SFUMO_OK;
    MEMORYSTATUSEX memory = memory_now();
    uint64_t left = SF_MAX(memory.ullAvailPageFile, memory.ullAvailPhys);
    if (bytes <= (double)left)
        return SFUMO_OK;
    return SF_FAIL(SFUMO_NO_MEMORY,
                   "out of memory: %.0f MiB are needed, but %lld MiB are left of the machine's "
                   "memory and paging file",
                   ceil(bytes / (1 << 20)), (long long)(left >> 20));
}
