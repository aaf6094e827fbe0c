/* Living in another program's process, which may fork, or unload the library.
 *
 * A forked child has only the thread that forked, so a lock that another one held would stay
 * locked. fork() waits for none of ours, as a run may take minutes: the child resets them. */
#pragma once

#include "base/base.h"
#include "os/thread.h"

/* Defines a mutex, at file scope, that a forked child finds unlocked. What it guards must be
 * usable wherever its holder stops. */
#define SF_STATIC_MUTEX(name)                                     \
    static pthread_mutex_t name;                                  \
    static void reset_##name(void) {                              \
        pthread_mutex_init(&(name), NULL);                        \
    }                                                             \
    __attribute__((constructor)) static void watch_##name(void) { \
        pthread_atfork(NULL, NULL, reset_##name);                 \
    }                                                             \
    static pthread_mutex_t name = PTHREAD_MUTEX_INITIALIZER

/* Never 0, and another in a forked child. */
long sf_process_id(void);

typedef void sf_handler(void *object);

/* Until sf_unwatch(), a forked child starts by calling `forked`. `unloading`, which may be NULL, is
 * called by dlclose(), and by exit() while other threads may still use the object. Neither may
 * watch or unwatch. Returns false without memory. */
bool sf_watch(void *object, sf_handler *forked, sf_handler *unloading);
void sf_unwatch(const void *object);

/* Makes dlclose() leave the library, or the plugin that it is linked into, in the process. */
void sf_stay_loaded(void);
bool sf_stays_loaded(void);
