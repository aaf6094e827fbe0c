/* The bilateral filter as a link of a chain. Its kernels work on lines of floats, one for each
 * channel, and on whole rounds of up to 64 pixels. */
#pragma once

#include "cpu/kernels.h"

enum { SF_LINE_PIXELS = 256, SF_LINE_PITCH = SF_LINE_PIXELS + 16 };

/* One neighbour of each pixel of a line. */
typedef struct sf_neighbours {
    const float *weights, *samples;
} sf_neighbours;

/* `sums` is a line of weights, and then one for each channel. */
typedef struct sf_bilateral_kernels {
    void (*bound)(float *samples, int count);
    void (*weigh)(float *weights, const float *centres, const float *others, int channels,
                  float reciprocal, float nearness, int count);
    /* Unless it `goes_on`, it starts the sums afresh with one neighbour. */
    void (*add)(float *sums, bool goes_on, const float *centres, const sf_neighbours *neighbours,
                int neighbour_count, int channels, int count);
    /* Leaves the results in the channels' sums. */
    void (*finish)(float *sums, const float *centres, int channels, int count);

    /* Shorter ways into the lines and out of them, for bytes. The second takes 1 or 3 channels. */
    void (*split_rgb)(float *lines, const uint8_t *pixels, int count);
    void (*finish_bytes)(uint8_t *out, const float *sums, const float *centres, int channels,
                         int count);
} sf_bilateral_kernels;

extern const sf_bilateral_kernels sf_bilateral_kernels_baseline, sf_bilateral_kernels_avx2,
    sf_bilateral_kernels_avx512, sf_bilateral_kernels_neon;

/* What the link keeps in its line, for a strip of so many columns. */
int64_t sf_bilateral_bytes(const sf_node *node, int64_t columns);

struct sf_band;
void sf_bilateral_band(const struct sf_band *band);
