/* What the parts of a warp's kernel know of their job, and how they reach its pictures. */
#pragma once

#include "cpu/kernels/warp_bytes.h"
#include "cpu/kernels/warp_taps.h"

typedef struct job {
    const sf_warp_part *part;
    const sfumo_tensor *in;
    int taps, before, channels, size, pixel;
    bool counts_steps; /* it is a linear warp of bytes */
    bool has_runs;     /* and of one channel */
    bool is_packed;    /* with rows long enough for a load to end in the next one */
    bool writes_packed;
    mixer *mix;
    char *box, *rows, *patched, *patches; /* the scratch */
} job;

/* The scratch's rows are a tile wide. */
static sf_pixels packed_at(const job *job, char *data) {
    return (sf_pixels){data, (ptrdiff_t)TILE * job->pixel, job->pixel, job->size};
}

static void copy_pixels(const job *job, sf_pixels to, sf_pixels from, int width, int height) {
    sf_copy_pixels(to, from, (sf_pixel_block){width, height, job->channels, job->size}, NULL);
}

static void fill_pixels(const job *job, sf_pixels to, int width, int height) {
    copy_pixels(job, to, (sf_pixels){job->part->in.fill, .sample = job->size}, width, height);
}

/* Where a mixer is to write: in the result, if that has room for all its rounds. */
SF_INLINE sf_pixels start_rows(const job *job, sf_pixels to, int width) {
    return job->writes_packed && width == TILE ? to : packed_at(job, job->rows);
}

SF_INLINE void end_rows(const job *job, sf_pixels to, sf_pixels written, int width, int height) {
    if (written.data != to.data)
        copy_pixels(job, to, written, width, height);
}

typedef struct rect {
    int left, top, right, bottom;
} rect;

/* Rows to keep between a box and the ends of its memory, for the loads that pass it. */
static int margin_of(const job *job) {
    return job->has_runs ? RUN_REACH + 1 : 1;
}

/* All zero if none of it is. */
static rect on_picture(const job *job, rect box) {
    box = (rect){SF_MAX(box.left, 0), SF_MAX(box.top, 0), SF_MIN(box.right, sf_width(job->in)),
                 SF_MIN(box.bottom, sf_height(job->in))};
    return box.left < box.right && box.top < box.bottom ? box : (rect){0};
}

/* The part of a box on the input, unless it is so large that few of its pixels are read. */
static rect worth_fetching(const job *job, rect box) {
    box = on_picture(job, box);
    const int64_t bytes = (int64_t)(box.right - box.left) * (box.bottom - box.top) * job->pixel;
    return bytes < SF_WARP_BOX_BYTES ? box : (rect){0};
}

/* The processor cannot foresee the short rows of a tile. */
SF_INLINE void prefetch(const job *job, const sfumo_tensor *picture, rect area) {
    const ptrdiff_t bytes = (ptrdiff_t)(area.right - area.left) * job->pixel;
    for (int y = area.top; y < area.bottom && bytes && picture->strides[1] == job->pixel; y++) {
        const char *row =
            sf_origin(picture) + y * picture->strides[0] + (ptrdiff_t)area.left * job->pixel;
        for (ptrdiff_t at = -(ptrdiff_t)((uintptr_t)row % SF_CACHE_LINE); at < bytes;
             at += SF_CACHE_LINE)
            __builtin_prefetch(row + at, 0, 2);
    }
}

/* What the next tile or strip reads and writes. */
typedef struct lookahead {
    rect in, out;
} lookahead;

/* Each of `count` rows fetches its share, as long bursts of prefetches gain little. */
SF_INLINE void prefetch_share(const job *job, const lookahead *next, int y, int count) {
    const rect in = next->in, out = next->out;
    const int rows = in.bottom - in.top;
    prefetch(job, job->in,
             (rect){in.left, in.top + rows * y / count, in.right, in.top + rows * (y + 1) / count});
    prefetch(job, job->part->out, (rect){out.left, out.top + y, out.right, out.top + y + 1});
}
