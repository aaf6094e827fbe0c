/* SF_INTEGER_RESAMPLE. Each pass multiplies pairs of 16-bit samples by pairs of weights, so that
 * the lanes of a vector share their weights: along the rows each lane is a row, and down the
 * columns each is a column. A pair is an even pixel and the next. */
#pragma once

#include "cpu/cpu.h"

/* A weight has too many bits for a multiplier, so it is 256 * high + low. Each holds two. */
typedef struct sf_weight_pair {
    int32_t high, low;
} sf_weight_pair;

/* Every output has `pairs` of weights, from its first pair of inputs on. */
typedef struct sf_paired_axis {
    const int32_t *firsts;
    const sf_weight_pair *weights;
    int pairs;
} sf_paired_axis;

/* The bytes that a load takes from a row, and the pairs of pixels that it uses of them. */
enum { SF_PAIR_LOAD = 16 };

static inline int sf_pairs_in_load(int channels) {
    return SF_PAIR_LOAD / 4 / channels * 2;
}

/* Rows of the first pass's results, two in each. Row 0 follows the last. */
typedef struct sf_pair_ring {
    char *first, *end;
    ptrdiff_t stride;
} sf_pair_ring;

typedef struct sf_integer_resample_kernels {
    /* Turns a row for each lane into a vector for each channel of each pair. */
    void (*turn)(void *out, sf_rows in, int channels, int loads);

    /* Sums what turn() gave, which starts at the axis's first pair, into half a row of the ring for
     * each lane. `spare` has a vector for each result, and both have room for three more. */
    void (*across)(sf_rows out, const void *turned, void *spare, sf_paired_axis axis, int channels,
                   int pixels);

    /* Exact. Sums rows of the ring, from `row` on. */
    void (*down)(uint8_t *out, sf_pair_ring ring, const char *row, const sf_weight_pair *weights,
                 int pairs, int count);
} sf_integer_resample_kernels;

extern const sf_integer_resample_kernels sf_integer_resample_kernels_baseline,
    sf_integer_resample_kernels_avx2, sf_integer_resample_kernels_avx512,
    sf_integer_resample_kernels_neon;

extern const sf_cpu_method sf_resampling_integers;
