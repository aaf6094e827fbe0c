#include "os/process.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct watcher {
    struct watcher *next;
    void *object;
    sf_handler *forked, *unloading;
} watcher;

/* The one lock that fork() waits for, so that the child gets a whole list. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static watcher *watchers;
static atomic_bool stays_loaded;

static void lock_watchers(void) {
    pthread_mutex_lock(&lock);
}

static void unlock_watchers(void) {
    pthread_mutex_unlock(&lock);
}

static void start_child(void) {
    for (const watcher *each = watchers; each; each = each->next)
        each->forked(each->object);
    unlock_watchers();
}

/* dlclose() removes the handlers. */
__attribute__((constructor)) static void load(void) {
    pthread_atfork(lock_watchers, unlock_watchers, start_child);
}

/* The priority puts this after the destructors of a plugin that the library is linked into. */
__attribute__((destructor(101))) static void unload(void) {
    lock_watchers();
    for (watcher *each; (each = watchers); free(each)) {
        watchers = each->next;
        if (each->unloading)
            each->unloading(each->object);
    }
    unlock_watchers();
}

long sf_process_id(void) {
    return getpid();
}

bool sf_watch(void *object, sf_handler *forked, sf_handler *unloading) {
    watcher *added = malloc(sizeof *added);
    if (!added)
        return false;
    lock_watchers();
    *added = (watcher){watchers, object, forked, unloading};
    watchers = added;
    unlock_watchers();
    return true;
}

void sf_unwatch(const void *object) {
    lock_watchers();
    watcher **link = &watchers;
    while (*link && (*link)->object != object)
        link = &(*link)->next;
    watcher *removed = *link; /* or NULL, late in exit() */
    if (removed)
        *link = removed->next;
    unlock_watchers();
    free(removed);
}

void sf_stay_loaded(void) {
    Dl_info self;
    if (!atomic_exchange(&stays_loaded, true) && dladdr(&watchers, &self))
        dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

bool sf_stays_loaded(void) {
    return stays_loaded;
}
