/* What verify and bench are busy with. A terminal gets a bar, and a log a line now and then. */
#pragma once

#include "cli.h"

typedef struct activity {
    const command *command;
    const char *device, *doing;
    double most_seconds; /* a run that is on course to take longer is cancelled; 0 for no limit */

    double run_start, done, logged_at;
} activity;

/* The options for the runs that follow. Call tell() before printing anything. */
sfumo_run_options start_activity(activity *activity, const char *device, const char *doing);
