/* Sharing out steps that are cheaper in a row than apart, such as the bands of a filter. Each
 * worker starts on one range of them. When that is done, it takes the far half of the longest that
 * is left.
 */
#pragma once

#include <stdatomic.h>

#include "base/memory.h"

typedef struct sf_steps {
    _Alignas(SF_CACHE_LINE) _Atomic uint64_t left; /* the first step, and above that the end */
    atomic_bool is_begun;
} sf_steps;

typedef struct sf_schedule {
    sf_steps *each;
    int workers;
    uint32_t restart; /* what it costs to start anew, in steps */
} sf_schedule;

void sf_deal_steps(const sf_schedule *schedule, uint32_t steps);

/* Returns the worker's next step, or -1 if it is to stop. Every step is given once, provided that
 * each worker asks until then, be it before or after the others. */
int64_t sf_take_step(const sf_schedule *schedule, int worker);
