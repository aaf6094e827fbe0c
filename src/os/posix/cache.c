#include "os/cache.h"

#include <unistd.h>

#include "os/thread.h"

static int64_t bytes = 1 << 20;

static void inquire(void) {
#ifdef _SC_LEVEL2_CACHE_SIZE
    const long said = sysconf(_SC_LEVEL2_CACHE_SIZE);
    bytes = said > 0 ? said : bytes;
#endif
}

/* It asks only once, as that is slow in a virtual machine. */
int64_t sf_core_cache_bytes(void) {
    static sf_once once = SF_ONCE_INITIALIZER;
    sf_call_once(&once, inquire);
    return bytes;
}
