/* --profile and --trace: where the time went. */
#pragma once

#include "cli.h"

typedef struct profile {
    const command *command;
    sf_heap heap;
    sfumo_event *events;
    int count;
    bool incomplete; /* memory ran out */
} profile;

/* Run options that record into `profile`, if the command asks for that. */
sfumo_run_options profiling(profile *profile);

/* Records host work that began at `start` and has just ended. */
void record_since(profile *profile, const char *what, const char *detail, double start,
                  double bytes);

/* Prints and writes what was asked for, and frees the profile. */
sfumo_status finish_profile(profile *profile);
