#include "os/process.h"

#include <stdatomic.h>

#include "os/windows/win32.h"

static atomic_bool stays_loaded;

long sf_process_id(void) {
    return (long)GetCurrentProcessId();
}

bool sf_watch(void *object, sf_handler *forked, sf_handler *unloading) {
    (void)object, (void)forked, (void)unloading;
    return true;
}

void sf_unwatch(const void *object) {
    (void)object;
}

void sf_stay_loaded(void) {
    if (!atomic_exchange(&stays_loaded, true))
        GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                           (const wchar_t *)&stays_loaded, &(HMODULE){0});
}

bool sf_stays_loaded(void) {
    return stays_loaded;
}
