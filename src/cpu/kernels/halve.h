/* Halving pictures of bytes: each sample is the mean of four, with ties to even. */
#pragma once

#include "cpu/kernels/common.h"

#define MEAN_OF_FOUR(sum) (((sum) + 1 + ((sum) >> 2 & 1)) >> 2)

/* By channels: shuffles that put the two samples of a sum into one word. */
static const uint8_t pairings[SF_KERNEL_CHANNELS][GROUP_BYTES] = {
    {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
    {0, 2, 1, 3, 4, 6, 5, 7, 8, 10, 9, 11, 12, 14, 13, 15},
    {0, 3, 1, 4, 2, 5, 6, 9, 7, 10, 8, 11},
    {0, 4, 1, 5, 2, 6, 3, 7, 8, 12, 9, 13, 10, 14, 11, 15},
};

/* The low bytes of 8 or 6 words, then their high bytes. */
static const uint8_t partings[2][GROUP_BYTES] = {
    {0, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15},
    {0, 2, 4, 6, 8, 10, 1, 3, 5, 7, 9, 11},
};

/* Each group of output comes from two of input, and holds whole pairs of pixels in `used` bytes. */
static void halve(uint8_t *out, const uint8_t *upper, const uint8_t *lower, int channels,
                  int count) {
    const ptrdiff_t used = channels == 3 ? 12 : GROUP_BYTES, step = GROUPS * used;
    const vint pairing = load_groups(pairings[channels - 1], 0);
    const vint parting = load_groups(partings[channels == 3], 0);
    ptrdiff_t x = 0;
    for (; x + step + GROUP_BYTES - used <= count; x += step) {
        vword means[2];
        REPEAT(v, 2) {
            ptrdiff_t at = 2 * x + v * used;
            vword sums = add_bytes(shuffle_groups(load_groups(upper + at, 2 * used), pairing)) +
                         add_bytes(shuffle_groups(load_groups(lower + at, 2 * used), pairing));
            means[v] = MEAN_OF_FOUR(sums);
        }
        store_groups(out + x, used, shuffle_groups((vint)(means[0] | means[1] << 8), parting));
    }
    for (; x < count; x += channels) {
        for (ptrdiff_t c = 0, at = 2 * x; c < channels; c++, at++) {
            int sum = upper[at] + upper[at + channels] + lower[at] + lower[at + channels];
            out[x + c] = (uint8_t)MEAN_OF_FOUR(sum);
        }
    }
}
