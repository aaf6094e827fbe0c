#include "os/amx.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "os/thread.h"

static bool is_granted;

static void ask(void) {
#if defined(__x86_64__)
    enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 }; /* since Linux 5.16 */
    is_granted = !syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA);
#endif
}

bool sf_ask_for_tile_registers(void) {
    static sf_once once = SF_ONCE_INITIALIZER;
    sf_call_once(&once, ask);
    return is_granted;
}
