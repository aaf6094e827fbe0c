/* The layers of transformers, which work on maps like any other layer: a token is a pixel.
 *
 * An attention has three operands, q, k and v, of the size of its result but for their channels.
 * Its heads lie side by side from any channel on, so one map may serve as all three.
 */
#pragma once

#include "base/base.h"

enum { SF_QUERIES, SF_KEYS, SF_VALUES, SF_ROLES }; /* an attention's operands */
enum {
    SF_MAX_HEAD_DEPTH = 512,
    SF_MAX_MIXED_DEPTH = 64 /* in a channel attention */,
    SF_MAX_WINDOW = 1 << 20 /* pixels */
};

#define SF_LOG2_E 1.44269504f /* kernels take powers of two */
#define SF_LEAST_NORM 1e-12f  /* that a channel attention divides by */

/* Over the channels of each pixel: (x - mean) / sqrt(variance + epsilon) * scale + offset. */
typedef struct sf_layer_norm {
    const float *scale, *offset; /* for each channel, or NULL */
    float epsilon;
    bool centres; /* otherwise the mean is taken as 0 */
} sf_layer_norm;

/* How one axis of a map is dealt out to windows. Pixels beyond the map are zeros. */
typedef struct sf_windows {
    int length, step; /* a window's pixels, and their distance: beyond 1, the windows interleave */
    int lead;         /* how far the first window starts before the map */
    int keys, margin; /* a window has this many keys, from `margin` before its first pixel */
    int end;          /* keys before -margin, and from here on, take no part */
} sf_windows;

/* For each head and each window:
 *
 * SF_WINDOW_ATTENTION   each pixel is the mean of the pixels of v, weighted by the softmax of
 *                       scale * (its q . their k) + bias[head][query][key].
 * SF_CHANNEL_ATTENTION  each channel is the mean of the channels of v, weighted by the softmax of
 *                       temperatures[head] * the cosine between its q and their k.
 */
typedef struct sf_attention {
    int heads, depth;    /* `depth` channels for each head */
    int first[SF_ROLES]; /* the channel of each operand at which the heads start */
    sf_windows down, across;
    sf_windows crossed_down, crossed_across; /* for the heads from `first_crossed` on */
    int first_crossed;
    float scale;
    const float *bias; /* or NULL */
    const float *temperatures;
    uint64_t digest; /* of either */
} sf_attention;

static inline const sf_windows *sf_windows_down(const sf_attention *attention, int head) {
    return head < attention->first_crossed ? &attention->down : &attention->crossed_down;
}

static inline const sf_windows *sf_windows_across(const sf_attention *attention, int head) {
    return head < attention->first_crossed ? &attention->across : &attention->crossed_across;
}

/* How many heads from `first` on have the same windows. */
static inline int sf_heads_alike(const sf_attention *attention, int first) {
    return (first < attention->first_crossed ? attention->first_crossed : attention->heads) - first;
}

/* In one window, of any head. */
static inline int64_t sf_query_count(const sf_attention *attention) {
    return (int64_t)attention->down.length * attention->across.length;
}

static inline int64_t sf_key_count(const sf_attention *attention) {
    return (int64_t)attention->down.keys * attention->across.keys;
}

static inline int sf_window_at(const sf_windows *windows, int at) {
    return windows->step > 1 ? at % windows->step : (at + windows->lead) / windows->length;
}

/* Where a window's first query lies. */
static inline int sf_window_start(const sf_windows *windows, int window) {
    return windows->step > 1 ? window : window * windows->length - windows->lead;
}

typedef struct sf_window_run {
    int first, count;
} sf_window_run;

/* Windows that include all those with a pixel among the `size` from `from` on. */
sf_window_run sf_windows_over(const sf_windows *windows, int from, int size);

/* Widens a range of an attention's result, along rows or else columns, to what it reads. Each
 * operand is asked for the same range, which may leave the map. */
void sf_widen_to_windows(const sf_attention *attention, bool rows, int64_t *first, int64_t *last);

struct sf_layer;

/* Of a layer's bias, temperatures, or scales and offsets, and of their shape. */
uint64_t sf_constant_digest(const struct sf_layer *layer);

/* For each plane of `block` channels: a layer normalisation's scales, then its offsets. */
void sf_pack_norm(const struct sf_layer *layer, int block, float *terms);
