/* Threads and locks. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

typedef pthread_t sf_thread;
typedef pthread_mutex_t sf_mutex;
typedef pthread_cond_t sf_condition;
typedef pthread_once_t sf_once;

#define SF_MUTEX_INITIALIZER PTHREAD_MUTEX_INITIALIZER
#define SF_CONDITION_INITIALIZER PTHREAD_COND_INITIALIZER
#define SF_ONCE_INITIALIZER PTHREAD_ONCE_INIT

/* The thread takes no signals, as those belong to the application's. Returns whether it started. */
bool sf_thread_start(sf_thread *thread, void *(*work)(void *argument), void *argument);

static inline void sf_thread_join(sf_thread thread) {
    pthread_join(thread, NULL);
}

static inline void sf_mutex_init(sf_mutex *mutex) {
    pthread_mutex_init(mutex, NULL);
}

static inline void sf_mutex_destroy(sf_mutex *mutex) {
    pthread_mutex_destroy(mutex);
}

static inline void sf_mutex_lock(sf_mutex *mutex) {
    pthread_mutex_lock(mutex);
}

/* Returns whether it took the lock. */
static inline bool sf_mutex_try_lock(sf_mutex *mutex) {
    return !pthread_mutex_trylock(mutex);
}

static inline void sf_mutex_unlock(sf_mutex *mutex) {
    pthread_mutex_unlock(mutex);
}

static inline void sf_condition_init(sf_condition *condition) {
    pthread_cond_init(condition, NULL);
}

static inline void sf_condition_destroy(sf_condition *condition) {
    pthread_cond_destroy(condition);
}

static inline void sf_condition_wait(sf_condition *condition, sf_mutex *mutex) {
    pthread_cond_wait(condition, mutex);
}

static inline void sf_condition_broadcast(sf_condition *condition) {
    pthread_cond_broadcast(condition);
}

static inline void sf_call_once(sf_once *once, void (*function)(void)) {
    pthread_once(once, function);
}
