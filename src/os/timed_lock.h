/* Waiting for a lock, but not for ever. */
#pragma once

#include <time.h>

#include "os/clock.h"
#include "os/thread.h"

/* Returns whether it took the lock. */
static inline bool sf_mutex_lock_within(sf_mutex *mutex, double seconds) {
    int64_t end = sf_calendar_time() + (int64_t)(seconds * 1e9);
    return !pthread_mutex_timedlock(mutex, &(struct timespec){end / 1000000000, end % 1000000000});
}
