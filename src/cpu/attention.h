/* Attention and layer normalisation on the CPU. */
#pragma once

#include "cpu/network.h"

enum {
    SF_QUERY_VECTORS = 4,  /* the most vectors of queries that are scored together */
    SF_PIXELS_AT_ONCE = 64 /* in a channel attention */
};

/* A part of one window of one head. */
typedef struct sf_attention_task {
    const sf_attention *spec;
    const sf_layer_launch *launch;
    const sf_windows *down, *across;
    int n, head, top, left; /* the image counts from the launch's first */
    int64_t first, end;     /* among the window's pixels, in reading order */
    const float *bias;      /* the head's, times log2(e): [vector of queries][key][lane] */
    float *scratch;
} sf_attention_task;

/* The floats of whole planes that hold a head, wherever it starts. */
static inline int sf_head_pitch(const sf_attention *spec, int lanes) {
    return (int)sf_round_up(spec->depth + lanes - 1, lanes);
}

/* A channel attention's sums over pixels: a row of k * q for each channel of k, then q * q, k * k.
 */
static inline int64_t sf_product_floats(const sf_attention *spec, int lanes) {
    return (int64_t)(spec->depth + 2) * sf_head_pitch(spec, lanes);
}

typedef struct sf_attention_kernels {
    /* The floats of a task's scratch. */
    int64_t (*scratch_floats)(const sf_layer *layer);

    /* `first` is a multiple of the lanes. */
    void (*attend)(const sf_attention_task *task);

    /* A channel attention sums each part of a window, and then mixes each by the sums of all. */
    void (*sum_products)(const sf_attention_task *task, float *products);
    void (*mix)(const sf_attention_task *task, const float *products, int parts);

    /* Pixels in reading order. `terms` has a vector of scales and one of offsets for each plane. */
    void (*normalise)(const sf_layer *layer, const sf_layer_launch *launch, const float *terms,
                      int64_t first, int64_t end, float *scratch);
} sf_attention_kernels;
