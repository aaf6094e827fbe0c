/* Threads and locks. Each system's header has the types, their initialisers and the plain calls. */
#pragma once

#ifdef _WIN32
#include "os/windows/thread.h"
#else
#include "os/posix/thread.h"
#endif

/* The thread takes no signals, as those belong to the application's. Returns whether it started. */
bool sf_thread_start(sf_thread *thread, void *(*work)(void *argument), void *argument);

/* Returns whether it took the lock. */
bool sf_mutex_lock_within(sf_mutex *mutex, double seconds);
