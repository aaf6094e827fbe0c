#include "os/thread.h"

#include <signal.h>

bool sf_thread_start(sf_thread *thread, void *(*work)(void *argument), void *argument) {
    sigset_t all, callers;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    bool started = !pthread_create(thread, NULL, work, argument);
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    return started;
}
