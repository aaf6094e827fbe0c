#include "os/cache.h"

#include "os/thread.h"
#include "os/windows/win32.h"

static int64_t bytes = 1 << 20;

static void inquire(void) {
    DWORD size = 0;
    GetLogicalProcessorInformation(NULL, &size);
    SYSTEM_LOGICAL_PROCESSOR_INFORMATION *parts = malloc(size);
    if (!parts || !GetLogicalProcessorInformation(parts, &size))
        size = 0;
    for (size_t i = size / sizeof *parts; i--;) /* the first is a performance core's */
        if (parts[i].Relationship == RelationCache && parts[i].Cache.Level == 2 &&
            parts[i].Cache.Size)
            bytes = parts[i].Cache.Size;
    free(parts);
}

int64_t sf_core_cache_bytes(void) {
    static sf_once once = SF_ONCE_INITIALIZER;
    sf_call_once(&once, inquire);
    return bytes;
}
