/* A persistent thread pool. One caller at a time; the caller works too. */
#pragma once

#include "base/base.h"

enum { SF_MAX_THREADS = 1024 };

/* As many as were asked for; for 0, one for each usable core. */
int sf_threads_for(int asked);

typedef struct sf_thread_pool sf_thread_pool;

/* `worker` is below both the pool's thread count and the job's count of tasks, and no two tasks
 * have the same one at once. The caller is worker 0. */
typedef void sf_task(void *context, int64_t index, int worker);

/* Threads start with the first job that has work for them, and again in a forked child. They work
 * in the default floating-point mode. Returns NULL without memory. */
sf_thread_pool *sf_thread_pool_create(int threads);
void sf_thread_pool_free(sf_thread_pool *pool);

/* Runs tasks 0 to count - 1 and returns when all are done. A NULL pool runs them in turn. */
void sf_thread_pool_run(sf_thread_pool *pool, int64_t count, sf_task *task, void *context);

/* The same, but not in order: each thread starts on its own share of consecutive tasks, and then
 * helps the others. So jobs that follow each other over the same data find it in the same cache. */
void sf_thread_pool_share(sf_thread_pool *pool, int64_t count, sf_task *task, void *context);
