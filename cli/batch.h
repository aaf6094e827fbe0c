/* A run over files. Each worker reads, computes and writes whole files. They take turns on the
 * device, so some decode and encode while one computes. */
#pragma once

#include "base/thread_pool.h"
#include "budget.h"
#include "profile.h"
#include "targets.h"

enum { MAX_WORKERS = 32 };

typedef struct batch {
    const command *command;
    targets targets;
    sfumo_device *device;           /* NULL while a lone file leaves it for later */
    sfumo_plan *plans[MAX_WORKERS]; /* each kept while its worker's inputs keep their shape */
    sf_spare spares[MAX_WORKERS];   /* kept while every worker's file fits the budget */
    sf_thread_pool *pool;
    int workers, encoder_threads;
    bool has_many; /* files or pages are being shared out */
    bool shows_progress;
    budget budget;

    profile profile;       /* which has only one worker */
    sf_table_file *tables; /* if they are gathered: for each target, one for each output */

    sf_mutex lock; /* for the rest */
    int finished, exit_status;
} batch;

/* ---- run.c ---- */

sfumo_status open_device_for(batch *batch);

/* Has the workers do `count` files, or pages of an archive. They start in order. */
void share_out(batch *batch, int count, sf_task *work, void *context);

/* Shows progress within a target. The second is a run's callback, for the batch's profile. */
void show_part_done(batch *batch, double done);
int show_run_done(void *profile, double done);

/* ---- task.c ---- */

/* The work on one file. */
typedef struct task {
    batch *batch;
    const target *target;
    int worker;
    int64_t held; /* of the budget */
    sf_job file;
} task;

/* Sets the job up, and waits for its turn. The task must not move until it is ended. */
void begin_task(task *task, batch *batch, const target *target, int worker);
void end_task(task *task);

/* Does one of the batch's targets, and reports a failure. Returns the exit status. */
int work_on_file(batch *batch, const target *target, int worker);
