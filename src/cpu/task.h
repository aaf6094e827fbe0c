/* One launch of a chain, and one of its tasks. */
#pragma once

#include <string.h>

#include "base/stealing.h"
#include "cpu/chain.h"

typedef struct job {
    const sf_chain *chain;
    const sf_kernels *kernels;
    const sf_launch *launch;
    const sf_ports *ports;
    /* Bands are numbered down each strip of each item. Workers take them a step at a time. */
    int64_t strip_bands, bands, step_bands;
    sf_schedule schedule;
    double done; /* a guess from the caller's own bands, for its reports */
    int leader;  /* the chain's, or -1 where the input is too small to gain by prefetching */
    bool packed[SF_MAX_PORTS];   /* the pixels in a row of each input */
    sf_sink sinks[SF_MAX_PORTS]; /* for each output */
    sf_peak_list peaks;
} job;

typedef struct task {
    job *job;
    char *scratch;
    sfumo_tensor inputs[SF_MAX_PORTS], outputs[SF_MAX_PORTS]; /* of its item */
    sf_columns columns[SF_MAX_LINKS];
    bool in_place[SF_MAX_LINKS]; /* a link reads its port itself, but for the ends of the rows */
    int next_y[SF_MAX_LINKS];
    sf_prefetch prefetch;
    bool is_callers;
    double done;
} task;

/* Writes the band of a link's output that starts at row `y`. */
void sf_produce(task *task, int index, int y, sf_rows out, sf_sink sink);

/* That band from column `x` on, in the ring of a link that keeps its results. It stays there until
 * this link or a later one is asked for another. */
sf_rows sf_kept_band(task *task, int index, int x, int y);

/* Reads, computes and writes some bands of a folded chain, from row `y` on. */
void sf_run_folded(task *task, int y, int bands);

static inline void sf_fill_row(char *row, sfumo_type type, double value, size_t bytes) {
    size_t filled = (size_t)sf_size_of(type);
    for (sf_store(type, row, value); filled < bytes; filled *= 2)
        memcpy(row + filled, row, SF_MIN(filled, bytes - filled));
}

static inline sf_rows rows_of(const task *task, sf_area buffer) {
    return (sf_rows){task->scratch + buffer.offset, buffer.stride};
}

static inline int rows_from(const sfumo_tensor *picture, int y) {
    return SF_MIN(SF_BAND, sf_height(picture) - y);
}

/* Some columns of a band of a picture, and the same part as it lies in `rows`. */
static inline sfumo_tensor part_of(sfumo_tensor picture, int x, int y, int width) {
    picture.offset += y * picture.strides[0] + x * picture.strides[1];
    picture.shape[0] = rows_from(&picture, y);
    picture.shape[1] = width;
    return picture;
}

static inline sfumo_tensor part_in(sf_rows rows, const sfumo_tensor *part) {
    sfumo_tensor held = sf_packed(part);
    held.data = rows.data;
    held.strides[0] = rows.stride;
    return held;
}

/* Whether a link with one source finds it in a port whose rows are packed. */
static inline bool reads_packed_port(const task *task, const sf_link *link) {
    return link->sources->link < 0 && task->job->packed[link->sources->port];
}
