#include "os/thread.h"

#include "os/process.h"
#include "os/windows/win32.h"

#define POLL_SECONDS 200e-6

enum { STACK_BYTES = 8 << 20 }; /* as on Linux, whatever the host's own threads have */

typedef struct errand {
    void *(*work)(void *argument);
    void *argument;
} errand;

static DWORD WINAPI run(void *given) {
    errand own = *(errand *)given;
    free(given);
    own.work(own.argument);
    return 0;
}

bool sf_thread_start(sf_thread *thread, void *(*work)(void *argument), void *argument) {
    errand *given = malloc(sizeof *given);
    if (!given)
        return false;
    *given = (errand){work, argument};
    sf_stay_loaded();
    if (!(*thread =
              CreateThread(NULL, STACK_BYTES, run, given, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL)))
        free(given);
    return *thread;
}

void sf_thread_join(sf_thread thread) {
    WaitForSingleObject(thread, INFINITE);
    CloseHandle(thread);
}

void sf_mutex_lock(sf_mutex *mutex) {
    AcquireSRWLockExclusive((SRWLOCK *)mutex);
}

bool sf_mutex_try_lock(sf_mutex *mutex) {
    return TryAcquireSRWLockExclusive((SRWLOCK *)mutex);
}

/* Windows' quick locks have no timed wait. */
bool sf_mutex_lock_within(sf_mutex *mutex, double seconds) {
    for (double end = sf_now() + seconds; !sf_mutex_try_lock(mutex); sf_sleep(POLL_SECONDS))
        if (sf_now() > end)
            return false;
    return true;
}

void sf_mutex_unlock(sf_mutex *mutex) {
    ReleaseSRWLockExclusive((SRWLOCK *)mutex);
}

void sf_condition_wait(sf_condition *condition, sf_mutex *mutex) {
    SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)mutex, INFINITE, 0);
}

void sf_condition_broadcast(sf_condition *condition) {
    WakeAllConditionVariable((CONDITION_VARIABLE *)condition);
}

void sf_call_once(sf_once *once, void (*function)(void)) {
    BOOL is_first;
    if (InitOnceBeginInitialize((INIT_ONCE *)once, 0, &is_first, NULL) && is_first) {
        function();
        InitOnceComplete((INIT_ONCE *)once, 0, NULL);
    }
}
