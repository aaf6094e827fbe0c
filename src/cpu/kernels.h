/* The CPU's inner loops: one source in kernels/, compiled into one table for each instruction set.
 *
 * Counts are in samples. Only the kernels marked "exact" may touch a caller's memory. The others
 * work in whole blocks, so they read and write up to SF_OVERRUN bytes past the end of a row.
 */
#pragma once

#include <stdatomic.h>

#include "ir/program.h"

enum { SF_BAND = 4, SF_OVERRUN = 512 };

/* The rows of a band. It fits two registers: copying a larger struct through the stack would wait
 * for all the streamed stores before it. */
typedef struct sf_rows {
    char *data;
    int64_t stride : 63;
    bool past_cache : 1; /* the rows are aligned, and a kernel that writes them is to stream */
} sf_rows;

static inline void *sf_row(sf_rows rows, int index) {
    return rows.data + index * (ptrdiff_t)rows.stride;
}

static inline sf_rows sf_rows_from(sf_rows rows, int index) {
    rows.data = sf_row(rows, index);
    return rows;
}

/* A line carries a column pass's results to the row pass, which reads it at every offset. A load
 * that crosses a cache line costs three, so where a vector is half a cache line, the line has a
 * twin `twin` bytes on, an odd multiple of 32: in one of the two, any vector lies within a line. */
typedef struct sf_line {
    void *data;
    ptrdiff_t twin;
} sf_line;

enum { SF_MAX_LANES = 16 };

/* Makes a filter's result a difference, unless the rows are NULL. They start at its sample 0. */
typedef struct sf_difference {
    sf_rows other;
    bool other_first; /* other - result, and not the reverse */
} sf_difference;

typedef struct sf_kernels {
    const char *isa;
    int lanes;
    bool uses_twins;
    const struct sf_double_kernels *doubles;

    /* Exact. `map` may be NULL. */
    void (*to_f32)(float *out, sfumo_type type, const void *in, int count, const sf_convert *map);
    void (*from_f32)(sfumo_type type, void *out, const float *in, int count);
    void (*gray)(sfumo_type type, void *out, const void *in, int channels, int pixels);
    const struct sf_machine_kernels *machines; /* for expressions */
    /* Exact, on samples of `size` bytes. Takes the first of every `channels`, `copies` times. */
    void (*pick_channel)(void *out, const void *in, int size, int channels, int copies, int pixels);
    void (*interleave)(void *out, sf_rows planes, int size, int channels, int pixels);
    void (*stream)(void *to, const void *from, size_t size); /* past the cache */
    /* As stream(), for runs of two cache lines or more, `pitch` apart, laid end to end. */
    void (*stream_runs)(char *to, const char *from, ptrdiff_t pitch, ptrdiff_t run, int64_t count);
    void (*end_streaming)(void); /* before another thread may read what was streamed */

    const struct sf_sum_kernels *sums;
    const struct sf_resample_kernels *resample;
    const struct sf_integer_resample_kernels *integer_resample;
    const struct sf_rank_kernels *rank;
    const struct sf_median_kernels *median;

    const struct sf_byte_kernels *bytes;

    /* Between the two, sums are doubles. */
    void (*fixed_column)(sf_line out, const sf_node *node, const void *const *rows, int x,
                         int count);
    void (*fixed_row)(float *out, const sf_node *node, sf_line in, int count);

    /* Adds one row to the column sums and, unless it is NULL, takes another away. */
    void (*box_slide)(int32_t *sums, sfumo_type type, const void *add, const void *drop, int count);
    /* `spare` has room for the sums and one more vector. */
    void (*box_row)(float *out, const sf_node *node, const int32_t *sums, int32_t *spare,
                    int count);

    const struct sf_corner_kernels *corners;
    const struct sf_bilateral_kernels *bilateral;

    const struct sf_moment_kernels *moments; /* these two: see counts.h */
    const struct sf_lookup_kernels *lookup;

    const struct sf_conv_kernels *conv;
    const struct sf_layer_kernels *layers;
    const struct sf_outlet_kernels *outlets;

    const struct sf_attention_kernels *attention;
    const struct sf_tensor_kernels *tensors;
    const struct sf_label_kernels *label;

    /* Runs multiply-adds on registers alone for a moment, and returns how many operations. */
    double (*spin)(void);

    const struct sf_warp_kernels *warp;
} sf_kernels;

extern const sf_kernels sf_kernels_baseline, sf_kernels_avx2, sf_kernels_avx512, sf_kernels_neon;
