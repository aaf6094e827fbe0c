#include "io/module.h"

#include <string.h>

#include "os/library.h"

static _Thread_local sf_module *wanted; /* sf_call_once() passes no argument */

/* Binding all of its libraries' functions at once would double the time that this takes. */
static void load(void) {
    wanted->is_loaded = sf_load_library_lazily(wanted->files, wanted->names, wanted->functions);
    if (wanted->is_loaded && wanted->start)
        wanted->start();
}

sfumo_status sf_load_module(sf_module *module) {
    wanted = module;
    sf_call_once(&module->once, load);
    if (module->is_loaded)
        return SFUMO_OK;
    const char *file = *module->files;
    return SF_FAIL(SFUMO_IO_ERROR, "%s needs %s, which cannot be loaded: install %.*s",
                   module->purpose, file, (int)strcspn(file, ".-"), file);
}
