#include "base/thread_pool.h"

#include <fenv.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/memory.h"
#include "os/process.h"
#include "os/thread.h"

/* Waking a sleeping thread costs as much as a small job, so threads poll this long first. */
#define POLL_SECONDS 200e-6

/* A thread's consecutive tasks. The padding gives each thread a cache line of its own, so a job
 * starts and ends without their taking turns at one counter. */
typedef struct share {
    char padding[SF_CACHE_LINE];
    _Atomic int64_t next;
    int64_t end;
    atomic_bool inside; /* whether that thread may be at work on the job */
} share;

struct sf_thread_pool {
    sf_mutex lock;
    sf_condition changed;

    /* The job: written only while `open` is false and no helper is `inside`. */
    sf_task *task;
    void *context;
    share *shares;
    int share_count;

    atomic_uint jobs; /* how many have been posted */
    atomic_int sleepers, named;
    atomic_bool open, closing;
    atomic_bool taken; /* by a caller, or by the library's unloading */

    int wanted, started; /* helpers, which is one fewer than threads */
    sf_thread helpers[];
};

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static void wait_until(sf_thread_pool *pool, bool (*ready)(sf_thread_pool *, unsigned),
                       unsigned argument) {
    for (double deadline = sf_now() + POLL_SECONDS; sf_now() < deadline; relax())
        if (ready(pool, argument))
            return;
    sf_mutex_lock(&pool->lock);
    pool->sleepers++;
    while (!ready(pool, argument))
        sf_condition_wait(&pool->changed, &pool->lock);
    pool->sleepers--;
    sf_mutex_unlock(&pool->lock);
}

static void wake_sleepers(sf_thread_pool *pool) {
    if (!pool->sleepers)
        return;
    sf_mutex_lock(&pool->lock);
    sf_condition_broadcast(&pool->changed);
    sf_mutex_unlock(&pool->lock);
}

static bool has_new_job(sf_thread_pool *pool, unsigned seen) {
    return pool->jobs != seen;
}

static bool have_left(sf_thread_pool *pool, unsigned helpers) {
    bool inside = false;
    for (unsigned n = 1; n <= helpers; n++)
        inside |= pool->shares[n].inside;
    return !inside;
}

static void work(sf_thread_pool *pool, int worker) {
    for (int n = 0; n < pool->share_count; n++) {
        share *share = &pool->shares[(worker + n) % pool->share_count];
        for (int64_t index; share->next < share->end && (index = share->next++) < share->end;)
            pool->task(pool->context, index, worker);
    }
}

/* A helper that wakes late finds the job closed, so the caller never waits for a wake-up. */
static void *help(void *argument) {
    sf_thread_pool *pool = argument;
    int worker = ++pool->named;
    fesetenv(FE_DFL_ENV); /* a thread starts in the mode of its creator */
    for (unsigned seen = 0;;) {
        wait_until(pool, has_new_job, seen);
        seen = pool->jobs;
        if (pool->closing)
            return NULL;
        pool->shares[worker].inside = true;
        if (pool->open)
            work(pool, worker);
        pool->shares[worker].inside = false;
        if (!pool->open)
            wake_sleepers(pool);
    }
}

/* If the system refuses a thread, those that did start do all the work. */
static void start_helpers(sf_thread_pool *pool) {
    while (pool->started < pool->wanted &&
           sf_thread_start(&pool->helpers[pool->started], help, pool))
        pool->started++;
    pool->wanted = pool->started;
}

static void stop_helpers(sf_thread_pool *pool) {
    pool->closing = true;
    pool->jobs++;
    wake_sleepers(pool);
    for (; pool->started; pool->started--)
        sf_thread_join(pool->helpers[pool->started - 1]);
}

/* Leaves the pool without helpers, as it is when new and in a forked child. */
static void reset(void *object) {
    sf_thread_pool *pool = object;
    sf_mutex_init(&pool->lock);
    sf_condition_init(&pool->changed);
    for (int n = 1; n <= pool->started; n++)
        pool->shares[n].inside = false;
    pool->sleepers = pool->named = pool->started = 0;
    pool->open = pool->closing = pool->taken = false;
}

/* Helpers must not outlive their code. A pool that is at work means exit(), which leaves the code
 * in place. The pool stays taken, so any later job runs on its caller's thread alone. */
static void retire(void *object) {
    sf_thread_pool *pool = object;
    if (!atomic_exchange(&pool->taken, true))
        stop_helpers(pool);
}

sf_thread_pool *sf_thread_pool_create(int threads) {
    sf_thread_pool *pool = calloc(1, sizeof *pool + (size_t)threads * sizeof(sf_thread));
    if (!pool)
        return NULL;
    reset(pool);
    pool->wanted = threads - 1;
    if ((pool->shares = calloc((size_t)threads, sizeof(share))) && sf_watch(pool, reset, retire))
        return pool;
    free(pool->shares);
    free(pool);
    return NULL;
}

void sf_thread_pool_free(sf_thread_pool *pool) {
    if (!pool)
        return;
    sf_unwatch(pool);
    stop_helpers(pool);
    sf_condition_destroy(&pool->changed);
    sf_mutex_destroy(&pool->lock);
    free(pool->shares);
    free(pool);
}

static void run(sf_thread_pool *pool, int64_t count, sf_task *task, void *context, bool in_shares) {
    if (!pool || !pool->wanted || count < 2 || atomic_exchange(&pool->taken, true)) {
        for (int64_t index = 0; index < count; index++)
            task(context, index, 0);
        return;
    }
    if (!pool->started)
        start_helpers(pool);
    pool->task = task;
    pool->context = context;
    pool->share_count = in_shares ? (int)SF_MIN(pool->started + 1, count) : 1;
    for (int n = 0; n < pool->share_count; n++) {
        atomic_store_explicit(&pool->shares[n].next, count * n / pool->share_count,
                              memory_order_relaxed);
        pool->shares[n].end = count * (n + 1) / pool->share_count;
    }
    atomic_store_explicit(&pool->open, true, memory_order_release);
    pool->jobs++;
    wake_sleepers(pool);
    work(pool, 0);
    pool->open = false;
    wait_until(pool, have_left, (unsigned)pool->started);
    atomic_store_explicit(&pool->taken, false, memory_order_release);
}

void sf_thread_pool_run(sf_thread_pool *pool, int64_t count, sf_task *task, void *context) {
    run(pool, count, task, context, false);
}

void sf_thread_pool_share(sf_thread_pool *pool, int64_t count, sf_task *task, void *context) {
    run(pool, count, task, context, true);
}
