/* A codec's library that loads on first use, so that a job without its format does not wait for it.
 *
 *     #define FUNCTIONS(X) X(avifDecoderCreate) X(avifDecoderDestroy)
 *     static struct { FUNCTIONS(SF_MODULE_POINTER) } avif;
 *     static sf_module module = SF_MODULE("AVIF", SF_AVIF_FILES, FUNCTIONS, &avif, NULL);
 *
 * load_on_first_use() in cmake/modules.cmake defines SF_AVIF_FILES. */
#pragma once

#include "base/base.h"
#include "os/thread.h"

typedef struct sf_module {
    const char *purpose;

    /* First its bare name, which the system looks for as it does for a linked library, and so also
     * where a package has bundled it. Then the path at which the build found it. */
    const char *files[3];
    const char *const *names;
    void *functions;
    void (*start)(void); /* optional; called once, before any thread has the functions */
    sf_once once;
    bool is_loaded;
} sf_module;

#define SF_MODULE_POINTER(name) __typeof__(name) *name; /* NOLINT */
#define SF_MODULE_NAME(name) #name,

/* clang-format off */
#define SF_MODULE(purpose, files, LIST, functions, start) \
    {purpose, {files}, (const char *const[]){LIST(SF_MODULE_NAME) NULL}, functions, start, \
     SF_ONCE_INITIALIZER}
/* clang-format on */

/* Fills in the functions, or says what to install. Any thread may call it, any number of times. */
sfumo_status sf_load_module(sf_module *module);
