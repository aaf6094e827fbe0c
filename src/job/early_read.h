/* Reading a job's first page on a thread of its own. Starting a GPU takes as long as decoding a
 * large picture does, and the plan has to wait for that. */
#pragma once

#include "job/job.h"
#include "os/thread.h"

typedef struct sf_early_read {
    sf_job *job; /* or NULL if no thread was started */
    sf_thread thread;
    sfumo_status status;
    char error[SF_ERROR_SIZE];
} sf_early_read;

/* Starts on the current page if that may gain. Until the end, the reader is not to be touched. */
void sf_start_early_read(sf_early_read *read, sf_job *job);

/* Waits, and gives the job its pixels. Returns `meanwhile` if that failed, or else how reading
 * went. */
sfumo_status sf_end_early_read(sf_early_read *read, sfumo_status meanwhile);
