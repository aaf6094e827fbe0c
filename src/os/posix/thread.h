/* The part of os/thread.h that differs among systems. */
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

/* Defines a mutex, at file scope, that a forked child finds unlocked. What it guards must be
 * usable wherever its holder stops. */
#define SF_STATIC_MUTEX(name)                                     \
    static pthread_mutex_t name;                                  \
    static void reset_##name(void) {                              \
        pthread_mutex_init(&(name), NULL);                        \
    }                                                             \
    __attribute__((constructor)) static void watch_##name(void) { \
        pthread_atfork(NULL, NULL, reset_##name);                 \
    }                                                             \
    static pthread_mutex_t name = PTHREAD_MUTEX_INITIALIZER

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
