#include "os/thread.h"

#include <signal.h>
#include <time.h>

#include "os/clock.h"

bool sf_thread_start(sf_thread *thread, void *(*work)(void *argument), void *argument) {
    sigset_t all, callers;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    bool started = !pthread_create(thread, NULL, work, argument);
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    return started;
}

bool sf_mutex_lock_within(sf_mutex *mutex, double seconds) {
    int64_t end = sf_calendar_time() + (int64_t)(seconds * 1e9);
    return !pthread_mutex_timedlock(mutex, &(struct timespec){end / 1000000000, end % 1000000000});
}
