/* Some stages that are checked as one: exact ones, or a network. */
#pragma once

#include "verify/verify.h"

typedef struct sf_segment {
    sf_checker *checker;
    sfumo_device *device;
    sfumo_graph *graph;
    sf_part part;
    const sfumo_tensor *inputs; /* packed */
    sf_usage usage;

    /* The check leaves these. Free the plan and the results, after a failure too. */
    sfumo_plan *plan;
    sfumo_tensor results[SF_MAX_PORTS]; /* the device's */
    const sf_tiling *network;           /* the plan's largest, or NULL */
} sf_segment;

sfumo_status sf_check_segment(sf_segment *segment, sfumo_verdict *verdict);

/* A packed copy in new memory. */
sfumo_status sf_pack(const sfumo_tensor *from, sfumo_tensor *packed);
