/* Running a job in parts, each of which reports its share of the progress. */
#pragma once

#include "base/base.h"

typedef struct sf_share {
    const sfumo_run_options *options; /* of the whole job */
    double before, size;
} sf_share;

/* The options for the part. They point to `share`, and count no rows. */
sfumo_run_options sf_options_for(sf_share *share);
