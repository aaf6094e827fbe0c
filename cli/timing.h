/* Timing plans, and measuring what a device could do at best. */
#pragma once

#include "cli.h"

/* Such a run needs no warming up, and few samples. */
#define LONG_RUN_SECONDS 2.0

/* In seconds. The spread is from the first quartile to the third. */
typedef struct timing {
    double median, spread;
    int samples;
} timing;

/* Opening the device, planning and running once, with compiled kernels already on disk. The device
 * must not be open meanwhile, or its start would not count. */
sfumo_status time_first_call(const command *command, const char *name, const loaded_inputs *inputs,
                             const sfumo_run_options *options, timing *timing);

/* Runs with the inputs and outputs in `memory`, taking turns among enough copies that none stays in
 * a cache. Fails if a timed run's outputs are not `expected`. */
sfumo_status time_plan(sfumo_plan *plan, sfumo_memory memory, const sfumo_tensor *inputs,
                       const sfumo_tensor *expected, const sfumo_run_options *options,
                       timing *timing);

/* Per second; both 0 for the reference, whose speed is of no interest. */
typedef struct limits {
    double bytes, flops;
} limits;

sfumo_status measure_limits(sfumo_device *device, bool half, limits *limits);
