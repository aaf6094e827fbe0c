#include "base/thread_pool.h"

#include <fenv.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/memory.h"
#include "os/limits.h"
#include "os/process.h"
#include "os/thread.h"

/* Waking a sleeping thread costs as much as a small job, so threads poll this long first. */
#define POLL_SECONDS 200e-6

enum { WAKES = 2 }; /* threads that each thread wakes, so that the caller soon gets to work */

/* What belongs to one thread. The padding gives each a cache line of its own, so a job starts and
 * ends without their taking turns at one counter. */
typedef struct share {
    char padding[SF_CACHE_LINE];
    _Atomic int64_t next; /* of its consecutive tasks */
    int64_t end;
    atomic_bool inside; /* whether that thread may be at work on the job */
    atomic_bool sleeps;
    sf_mutex lock;
    sf_condition woken;
} share;

struct sf_thread_pool {
    /* The job: written only while `open` is false and no helper is `inside`. */
    sf_task *task;
    void *context;
    share *shares;
    int share_count, team; /* the first so many threads work on it */

    atomic_uint jobs; /* how many have been posted */
    atomic_int sleepers, named;
    atomic_bool open, closing;
    atomic_bool taken; /* by a caller, or by the library's unloading */

    int threads;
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

static void wait_until(sf_thread_pool *pool, int worker, bool (*ready)(sf_thread_pool *, unsigned),
                       unsigned argument) {
    for (double deadline = sf_now() + POLL_SECONDS; sf_now() < deadline; relax())
        if (ready(pool, argument))
            return;
    share *own = &pool->shares[worker];
    sf_mutex_lock(&own->lock);
    pool->sleepers++;
    own->sleeps = true;
    while (!ready(pool, argument))
        sf_condition_wait(&own->woken, &own->lock);
    own->sleeps = false;
    pool->sleepers--;
    sf_mutex_unlock(&own->lock);
}

/* Wakes the threads from `first` to before `end`. */
static void wake(sf_thread_pool *pool, int first, int end) {
    for (share *each = pool->shares + first; first < end && pool->sleepers; first++, each++) {
        if (!each->sleeps)
            continue;
        sf_mutex_lock(&each->lock); /* so it has either looked, or has yet to */
        sf_mutex_unlock(&each->lock);
        sf_condition_broadcast(&each->woken);
    }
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
    int first = SF_MIN(worker * WAKES + 1, pool->team);
    wake(pool, first, SF_MIN(first + WAKES, pool->team));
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
        wait_until(pool, worker, has_new_job, seen);
        seen = pool->jobs;
        if (pool->closing)
            return NULL;
        pool->shares[worker].inside = true;
        if (pool->open && worker < pool->team)
            work(pool, worker);
        pool->shares[worker].inside = false;
        if (!pool->open)
            wake(pool, 0, 1);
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
    wake(pool, 1, pool->started + 1);
    for (; pool->started; pool->started--)
        sf_thread_join(pool->helpers[pool->started - 1]);
}

/* Leaves the pool without helpers, as it is when new and in a forked child. */
static void reset(void *object) {
    sf_thread_pool *pool = object;
    for (share *each = pool->shares; each < pool->shares + pool->threads; each++) {
        sf_mutex_init(&each->lock);
        sf_condition_init(&each->woken);
        each->inside = each->sleeps = false;
    }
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

int sf_threads_for(int asked) {
    return asked ? asked : (int)sf_clamp(sf_usable_cores(), 1, SF_MAX_THREADS);
}

sf_thread_pool *sf_thread_pool_create(int threads) {
    sf_thread_pool *pool = calloc(1, sizeof *pool + (size_t)threads * sizeof(sf_thread));
    if (!pool)
        return NULL;
    pool->threads = threads;
    pool->wanted = threads - 1;
    if ((pool->shares = calloc((size_t)threads, sizeof(share)))) {
        reset(pool);
        if (sf_watch(pool, reset, retire))
            return pool;
    }
    free(pool->shares);
    free(pool);
    return NULL;
}

void sf_thread_pool_free(sf_thread_pool *pool) {
    if (!pool)
        return;
    sf_unwatch(pool);
    stop_helpers(pool);
    for (share *each = pool->shares; each < pool->shares + pool->threads; each++) {
        sf_condition_destroy(&each->woken);
        sf_mutex_destroy(&each->lock);
    }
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
    pool->team = (int)SF_MIN(pool->started + 1, count);
    pool->share_count = in_shares ? pool->team : 1;
    for (int n = 0; n < pool->share_count; n++) {
        atomic_store_explicit(&pool->shares[n].next, count * n / pool->share_count,
                              memory_order_relaxed);
        pool->shares[n].end = count * (n + 1) / pool->share_count;
    }
    atomic_store_explicit(&pool->open, true, memory_order_release);
    pool->jobs++;
    work(pool, 0);
    pool->open = false;
    wait_until(pool, 0, have_left, (unsigned)pool->started);
    atomic_store_explicit(&pool->taken, false, memory_order_release);
}

void sf_thread_pool_run(sf_thread_pool *pool, int64_t count, sf_task *task, void *context) {
    run(pool, count, task, context, false);
}

void sf_thread_pool_share(sf_thread_pool *pool, int64_t count, sf_task *task, void *context) {
    run(pool, count, task, context, true);
}
