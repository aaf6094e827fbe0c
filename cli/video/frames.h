/* Carries a video's frames from its source, along a route, to where they go. Each worker carries
 * whole frames: they take turns to read, to compute and to write, and convert colours in parallel.
 */
#pragma once

#include "route.h"
#include "source.h"

typedef struct traffic {
    const video_job *job;
    source *source;
    const route *route;
    int64_t out_bytes; /* of a frame; 0 where the plan gives tables */
    bool is_encoded;   /* which sets a pace that few workers can keep */
    bool gives_pages;  /* each result then gets fresh ones, as sf_give_pages() requires */

    /* Takes the results in order, one at a time: the frame's out_planes, or its tables. */
    sfumo_status (*put)(void *user, const moment *moment, const frame *result);
    void *user;

    bool put_failed; /* so the output is at fault */
} traffic;

/* Frames before a failure are still put. A frame that equals the one before is not computed. */
sfumo_status carry_frames(traffic *traffic);
