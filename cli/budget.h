/* Holds the pictures that a run has in memory at once to 1 GiB, and their encoders to half of the
 * free memory, unless one alone needs more. */
#pragma once

#include <stdint.h>

#include "os/thread.h"

typedef struct budget {
    sf_mutex lock;
    sf_condition changed;
    int active;            /* files */
    int64_t held, largest; /* bytes: of all active files, and the most of one so far */
    int64_t encoder_room;  /* or 0 until it is needed */
} budget;

#define BUDGET_INITIALIZER \
    { SF_MUTEX_INITIALIZER, SF_CONDITION_INITIALIZER }

/* A file's size is known only once it is read, so it starts if the largest so far would fit. */
void enter_budget(budget *budget);

/* Waits until `bytes` fit in place of what the file has `held` for its page before. */
void draw_on_budget(budget *budget, int64_t *held, int64_t bytes, int64_t encoder_bytes);

void leave_budget(budget *budget, int64_t held);

/* Whether so many of the largest file so far fit at once. */
bool fits_budget(budget *budget, int count);
