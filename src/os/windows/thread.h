/* The part of os/thread.h that differs among systems. Each type is the one pointer that Windows'
 * own is, which keeps <windows.h> and its macros out of all other files. */
#pragma once

#include <stdbool.h>

typedef void *sf_thread;
typedef struct sf_mutex {
    void *state;
} sf_mutex;
typedef struct sf_condition {
    void *state;
} sf_condition;
typedef struct sf_once {
    void *state;
} sf_once;

/* clang-format off */
#define SF_MUTEX_INITIALIZER {0}
#define SF_CONDITION_INITIALIZER {0}
#define SF_ONCE_INITIALIZER {0}
/* clang-format on */

#define SF_STATIC_MUTEX(name) static sf_mutex name

static inline void sf_mutex_init(sf_mutex *mutex) {
    mutex->state = 0;
}

static inline void sf_mutex_destroy(sf_mutex *mutex) {
    (void)mutex;
}

static inline void sf_condition_init(sf_condition *condition) {
    condition->state = 0;
}

static inline void sf_condition_destroy(sf_condition *condition) {
    (void)condition;
}

void sf_thread_join(sf_thread thread);
void sf_mutex_lock(sf_mutex *mutex);
bool sf_mutex_try_lock(sf_mutex *mutex);
void sf_mutex_unlock(sf_mutex *mutex);
void sf_condition_wait(sf_condition *condition, sf_mutex *mutex);
void sf_condition_broadcast(sf_condition *condition);
void sf_call_once(sf_once *once, void (*function)(void));
