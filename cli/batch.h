/* A run over files. Each worker reads, computes and writes whole files. They take turns on the
 * device, so some decode and encode while one computes. */
#pragma once

#include "budget.h"
#include "profile.h"
#include "targets.h"

enum { MAX_WORKERS = 32 };

typedef struct batch {
    const command *command;
    targets targets;
    sfumo_device *device;           /* NULL while a lone file leaves it for later */
    sfumo_plan *plans[MAX_WORKERS]; /* each kept while its worker's inputs keep their shape */
    int encoder_threads;
    bool shows_progress;
    budget budget;

    profile profile;       /* which has only one worker */
    sf_table_file *tables; /* if they are gathered: for each target, one for each output */

    sf_mutex lock; /* for the rest */
    double done;   /* in targets */
    int exit_status;
} batch;

/* ---- run.c ---- */

sfumo_status open_device(batch *batch);

/* Counts `share` of a target as done, and keeps the worst exit status. */
void note_done(batch *batch, double share, int exit_status);

/* A run's progress callback, whose user is the batch's profile. */
int show_share_done(void *profile, double done);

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
