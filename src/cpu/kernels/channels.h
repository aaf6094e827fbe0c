/* Taking channels apart and putting them together. */
#pragma once

#include "cpu/kernels/common.h"

SF_INLINE void pick_each(char *restrict out, const char *restrict in, ptrdiff_t size,
                         ptrdiff_t channels, ptrdiff_t copies, int pixels) {
    for (ptrdiff_t x = 0; x < pixels; x++)
        for (ptrdiff_t c = 0; c < copies; c++)
            memcpy(out + (x * copies + c) * size, in + x * channels * size, (size_t)size);
}

/* The byte of a tile's input that byte `at` of its output takes. */
#define ORIGIN_OF(at) ((at) / (size * copies) * (size * channels) + (at) % size)

/* What group `in` of a tile's input gives to group `out` of its output. The indices are constant.
 */
SF_INLINE vint share_of(vint samples, int in, int out, unsigned size, unsigned channels,
                        unsigned copies) {
    const unsigned first = (unsigned)out * GROUP_BYTES;
    if (in < (int)ORIGIN_OF(first) / GROUP_BYTES ||
        in > (int)ORIGIN_OF(first + GROUP_BYTES - 1) / GROUP_BYTES)
        return (vint){0};
    vuint starts = {0}, from = {0}, mask = {0};
    REPEAT(lane, LANES)
        starts[lane] = 4 * (unsigned)lane % GROUP_BYTES;
    REPEAT(byte, 4) {
        vuint origin = ORIGIN_OF(starts + (first + (unsigned)byte));
        from |= origin % GROUP_BYTES << 8 * byte;
        mask |= ((vuint)(origin / GROUP_BYTES == (unsigned)in) & UINT8_MAX) << 8 * byte;
    }
    return shuffle_groups(samples, (vint)from) & (vint)mask;
}

/* A tile has as many pixels as a group has samples. Tiles read whole pixels from the channel on,
 * which for the last pixel would pass the end. */
SF_INLINE void pick_tiles(char *out, const char *in, int size, int channels, int copies,
                          int pixels) {
    const ptrdiff_t end = (ptrdiff_t)(pixels - 1) * size, last = end - VECTOR_BYTES;
    for (ptrdiff_t next = 0; next < end; next += VECTOR_BYTES) {
        const ptrdiff_t at = SF_MIN(next, last);
        vint samples[SF_KERNEL_CHANNELS];
        REPEAT(i, channels)
            samples[i] = channels == 1
                             ? load_ints(in + at)
                             : load_groups((const uint8_t *)in + at * channels + i * GROUP_BYTES,
                                           channels * GROUP_BYTES);
        REPEAT(g, copies) {
            vint group = {0};
            REPEAT(i, channels)
                group |= share_of(samples[i], i, g, size, channels, copies);
            if (copies == 1)
                store_ints(out + at, group);
            else
                store_groups((uint8_t *)out + at * copies + g * GROUP_BYTES, copies * GROUP_BYTES,
                             group);
        }
    }
    pick_each(out + end * copies, in + end * channels, size, channels, copies, 1);
}

/* The channels and the copies are each 1 or `most`. */
SF_INLINE void pick_few(char *out, const char *in, int size, int most, int channels, int copies,
                        int pixels) {
    if (copies == 1)
        pick_tiles(out, in, size, most, 1, pixels);
    else if (channels == 1)
        pick_tiles(out, in, size, 1, most, pixels);
    else
        pick_tiles(out, in, size, most, most, pixels);
}

SF_INLINE void pick_sized(char *out, const char *in, int size, int channels, int copies,
                          int pixels) {
    bool in_tiles = HAS_BYTE_SHUFFLE && (pixels - 1) * size >= VECTOR_BYTES &&
                    (channels == copies || channels == 1 || copies == 1);
    switch (in_tiles ? SF_MAX(channels, copies) : 0) {
    case 2: pick_few(out, in, size, 2, channels, copies, pixels); break;
    case 3: pick_few(out, in, size, 3, channels, copies, pixels); break;
    case 4: pick_few(out, in, size, 4, channels, copies, pixels); break;
    default: pick_each(out, in, size, channels, copies, pixels);
    }
}

static void pick_channel(void *out, const void *in, int size, int channels, int copies,
                         int pixels) {
    switch (size) {
    case 1: pick_sized(out, in, 1, channels, copies, pixels); break;
    case 2: pick_sized(out, in, 2, channels, copies, pixels); break;
    default: pick_sized(out, in, 4, channels, copies, pixels);
    }
}

/* A plain loop: with constant counts, compilers know these shuffles. */
SF_INLINE void interleave_each(char *restrict out, const char *restrict planes, ptrdiff_t pitch,
                               ptrdiff_t size, ptrdiff_t channels, int pixels) {
    for (ptrdiff_t x = 0; x < pixels; x++)
        for (ptrdiff_t c = 0; c < channels; c++)
            memcpy(out + (x * channels + c) * size, planes + c * pitch + x * size, (size_t)size);
}

SF_INLINE void interleave_sized(char *out, sf_rows planes, int size, int channels, int pixels) {
    switch (channels) {
    case 2: interleave_each(out, planes.data, planes.stride, size, 2, pixels); break;
    case 3: interleave_each(out, planes.data, planes.stride, size, 3, pixels); break;
    case 4: interleave_each(out, planes.data, planes.stride, size, 4, pixels); break;
    default: interleave_each(out, planes.data, planes.stride, size, channels, pixels);
    }
}

static void interleave(void *out, sf_rows planes, int size, int channels, int pixels) {
    switch (size) {
    case 1: interleave_sized(out, planes, 1, channels, pixels); break;
    case 2: interleave_sized(out, planes, 2, channels, pixels); break;
    default: interleave_sized(out, planes, 4, channels, pixels);
    }
}
