/* Where frames come from: a Y4M stream, raw frames, or a movie's decoder. */
#pragma once

#include "decoder.h"

typedef struct source {
    const video_job *job;
    enum { FROM_Y4M, FROM_RAW, FROM_MOVIE } kind;
    bool evenly; /* see decoded_footage() */
    movie movie;
    footage footage;
    bool states_matrix;
    int64_t bytes;  /* of a frame */
    int64_t frames; /* about as many as will come, or 0 if that is not known */

    FILE *in;
    sf_child decoder;
    int64_t origin, end; /* of the excerpt, in the input's ticks */
    int64_t given;       /* frames of the input, those before the excerpt included */
    moment next;         /* the latest that was announced, with its time from the origin */
    bool is_waiting;     /* its bytes are still to be read */
} source;

/* A decoder starts at once, so that it gets ready while the device does. Close it after a failure
 * too. */
sfumo_status open_source(source *source, const video_job *job, bool evenly);
void close_source(source *source);

/* The first frame will be that one, which an earlier run met; or with NULL the excerpt's first.
 * `found` says whether there is one. */
sfumo_status start_source(source *source, const moment *first, bool *found);

/* Times count from the excerpt's start, and always rise. `found` is false at the end. */
sfumo_status read_source(source *source, void *bytes, moment *moment, bool *found);

/* From 0 to 1, once that frame is done; 0 if the length is not known. */
double share_done(const source *source, const moment *moment);
