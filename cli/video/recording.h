/* A video file that is being written. Each part has an encoder of its own, which finishes while the
 * next one starts. */
#pragma once

#include "encoder.h"
#include "os/pipe.h"
#include "os/thread.h"
#include "parts.h"

typedef struct recording {
    encoding encoding;
    const char *output;
    parts parts;

    sf_child encoder;
    int index;             /* of the part that it writes */
    int64_t start, latest; /* the times of its first frame and its latest */
    double started_at;     /* on the clock */

    /* The part before. Until its thread is joined, that alone uses the parts. */
    struct {
        bool has_thread;
        sf_thread thread;
        sf_child encoder;
        int64_t start;
        moment next;
        sfumo_status status;
        char error[SF_ERROR_SIZE];
    } closing;
} recording;

/* Takes a recording that has its chosen encoding and its output. `recipe` is a hash of what decides
 * the frames, or 0. Close it after a failure too. */
sfumo_status open_recording(recording *recording, uint64_t recipe);

/* The frame at which an earlier run left off, or NULL. Its number is 0 if that run had them all. */
const moment *resumption(const recording *recording);

/* Whether record_frame() hands its bytes to sf_give_pages(). */
static inline bool gives_pages(const recording *recording) {
    return frame_bytes(&recording->encoding.footage) >= SF_PIPE_BYTES;
}

sfumo_status record_frame(recording *recording, const moment *moment, void *bytes);

/* Joins the parts with the input's other streams, and puts the output in place. */
sfumo_status complete_recording(recording *recording);

/* After a failure, whole parts stay for a later run. Returns `status`, with its message. */
sfumo_status close_recording(recording *recording, sfumo_status status);
