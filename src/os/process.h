/* Living in another program's process, which may fork, or unload the library.
 *
 * A forked child has only the thread that forked, so a lock that another one held would stay
 * locked. fork() waits for none of ours, as a run may take minutes: the child resets them.
 *
 * Windows has no fork(), and cannot end threads while it unloads a library. So there a library that
 * has started a thread stays loaded, and no handler is ever called. */
#pragma once

#include "base/base.h"
#include "os/thread.h"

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
