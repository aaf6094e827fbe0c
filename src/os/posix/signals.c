#include "os/signals.h"

#include <pthread.h>
#include <signal.h>

#include "base/base.h"

static void (*on_signal)(void);

static void *await_signal(void *signals) {
    int number;
    sigwait(signals, &number);
    on_signal();
    pthread_sigmask(SIG_UNBLOCK, signals, NULL);
    signal(number, SIG_DFL); /* a driver may have taken it */
    raise(number);
    return NULL;
}

void sf_take_signals(void (*clean_up)(void)) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    static sigset_t signals;
    on_signal = clean_up;
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    sigemptyset(&signals);
    for (int i = 0; i < SF_COUNT(numbers); i++) {
        struct sigaction current;
        if (!sigaction(numbers[i], NULL, &current) && current.sa_handler != SIG_IGN)
            sigaddset(&signals, numbers[i]);
    }
    pthread_t thread;
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    if (pthread_create(&thread, NULL, await_signal, &signals))
        pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
    else
        pthread_detach(thread);
}
