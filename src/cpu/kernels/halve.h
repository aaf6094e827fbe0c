/* Halving pictures: each sample is the mean of four. For bytes, ties go to even. */
#pragma once

#include "cpu/kernels/resample_down.h"
#include "cpu/simd/pairs.h"
#include "cpu/simd/zip.h"

#define MEAN_OF_FOUR(sum) (((sum) + 1 + ((sum) >> 2 & 1)) >> 2)

/* By channels: shuffles that put the two samples of a sum into one word. */
static const uint8_t pairings[SF_KERNEL_CHANNELS][GROUP_BYTES] = {
    {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
    {0, 2, 1, 3, 4, 6, 5, 7, 8, 10, 9, 11, 12, 14, 13, 15},
    {0, 3, 1, 4, 2, 5, 6, 9, 7, 10, 8, 11},
    {0, 4, 1, 5, 2, 6, 3, 7, 8, 12, 9, 13, 10, 14, 11, 15},
};

/* Whole pairs of pixels in each group: 16 bytes, or 12 of RGB. It may read a vector's worth. */
SF_INLINE vint load_pairs(const uint8_t *from, int channels) {
    const vint groups = channels != 3 ? load_ints(from)
                        : GROUPS > 2 ? shuffle(load_ints(from), lane_numbers() - lane_numbers() / 4)
                                     : load_groups(from, 12);
    return channels == 1 ? groups : shuffle_groups(groups, load_groups(pairings[channels - 1], 0));
}

SF_INLINE void halve_bytes(uint8_t *out, const uint8_t *upper, const uint8_t *lower,
                           ptrdiff_t ahead, int channels, int count) {
    static const uint8_t closing[GROUP_BYTES] = {0, 1, 2, 3, 4, 5, 8, 9, 10, 11, 12, 13};
    const ptrdiff_t step = channels == 3 ? 12 * GROUPS : VECTOR_BYTES;
    const vint lane = lane_numbers();
    ptrdiff_t x = 0;
    for (; x + VECTOR_BYTES <= count; x += step) {
        vword means[2];
        prefetch_vectors((const char *)upper + 2 * x + ahead, SFUMO_F32, 2);
        prefetch_vectors((const char *)lower + 2 * x + ahead, SFUMO_F32, 2);
        REPEAT(v, 2) {
            const vword sums = add_bytes(load_pairs(upper + 2 * x + v * step, channels)) +
                               add_bytes(load_pairs(lower + 2 * x + v * step, channels));
            means[v] = MEAN_OF_FOUR(sums);
        }
        vint bytes = shuffle(narrow_groups((vshort)means[0], (vshort)means[1]),
                             lane % (LANES / 2) / 2 * 4 + lane / (LANES / 2) * 2 + lane % 2);
        if (channels == 3)
            bytes =
                shuffle(shuffle_groups(bytes, load_groups(closing, 0)), (lane + lane / 3) % LANES);
        store_ints(out + x, bytes);
    }
    for (; x < count; x += channels) {
        for (ptrdiff_t c = 0, at = 2 * x; c < channels; c++, at++) {
            int sum = upper[at] + upper[at + channels] + lower[at] + lower[at + channels];
            out[x + c] = (uint8_t)MEAN_OF_FOUR(sum);
        }
    }
}

SF_INLINE vfloat mean_of_two(vfloat a, vfloat b) {
    return fused(floats_of(0.5f), b, 0.5f * a);
}

/* The lanes of the first pixel of each two, and of the second. */
#define EVEN_LANES(i) ((i) / CHANNELS * 2 * CHANNELS + (i) % CHANNELS)
#define ODD_LANES(i) (EVEN_LANES(i) + CHANNELS)
#define MEANS_ALONG(channels)                                                          \
    case channels: {                                                                   \
        enum { CHANNELS = (channels) };                                                \
        return mean_of_two(ZIP(left, right, EVEN_LANES), ZIP(left, right, ODD_LANES)); \
    }

SF_INLINE vfloat means_along(vfloat left, vfloat right, int channels) {
    switch (channels) {
        MEANS_ALONG(1)
        MEANS_ALONG(2)
    default: MEANS_ALONG(4)
    }
}

/* The last vector overlaps the one before, rather than pass the end. */
SF_INLINE void halve_floats(char *out, const char *upper, const char *lower, ptrdiff_t ahead,
                            int channels, int count) {
    for (ptrdiff_t x = 0; x < count; x += LANES) {
        x = SF_MIN(x, count - LANES);
        prefetch_vectors(upper + 8 * x + ahead, SFUMO_F32, 2);
        prefetch_vectors(lower + 8 * x + ahead, SFUMO_F32, 2);
        vfloat columns[2];
        REPEAT(v, 2)
            columns[v] = mean_of_two(load_floats(upper + 8 * x + v * VECTOR_BYTES),
                                     load_floats(lower + 8 * x + v * VECTOR_BYTES));
        store_floats(out + 4 * x, means_along(columns[0], columns[1], channels));
    }
}

static void halve(void *out, const sf_source_rows *in, int channels, int count) {
    const ptrdiff_t skipped = in->x * sf_size_of(in->type);
    const void *upper = (const char *)in->rows[0] + skipped,
               *lower = (const char *)in->rows[1] + skipped;
    if (in->type == SFUMO_U8 && channels == 1)
        halve_bytes(out, upper, lower, in->ahead, 1, count);
    else if (in->type == SFUMO_U8 && channels == 3)
        halve_bytes(out, upper, lower, in->ahead, 3, count);
    else if (in->type == SFUMO_U8)
        halve_bytes(out, upper, lower, in->ahead, channels == 2 ? 2 : 4, count);
    else if (channels == 1)
        halve_floats(out, upper, lower, in->ahead, 1, count);
    else if (channels == 2)
        halve_floats(out, upper, lower, in->ahead, 2, count);
    else
        halve_floats(out, upper, lower, in->ahead, 4, count);
}
