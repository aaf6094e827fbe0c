/* Taking channels apart and putting them together. Plain loops: with constant counts, compilers
 * know the shuffles. */
#pragma once

#include "cpu/kernels/common.h"

SF_INLINE void pick_each(char *restrict out, const char *restrict in, ptrdiff_t size,
                         ptrdiff_t channels, ptrdiff_t copies, int pixels) {
    for (ptrdiff_t x = 0; x < pixels; x++)
        for (ptrdiff_t c = 0; c < copies; c++)
            memcpy(out + (x * copies + c) * size, in + x * channels * size, (size_t)size);
}

SF_INLINE void pick_sized(char *out, const char *in, int size, int channels, int copies,
                          int pixels) {
    REPEAT(i, 3) {
        const int n = i + 2;
        if (channels == n && copies == 1) {
            pick_each(out, in, size, n, 1, pixels);
            return;
        }
        if (channels == 1 && copies == n) {
            pick_each(out, in, size, 1, n, pixels);
            return;
        }
        if (channels == n && copies == n) {
            pick_each(out, in, size, n, n, pixels);
            return;
        }
    }
    pick_each(out, in, size, channels, copies, pixels);
}

static void pick_channel(void *out, const void *in, int size, int channels, int copies,
                         int pixels) {
    switch (size) {
    case 1: pick_sized(out, in, 1, channels, copies, pixels); break;
    case 2: pick_sized(out, in, 2, channels, copies, pixels); break;
    case 4: pick_sized(out, in, 4, channels, copies, pixels); break;
    default: pick_each(out, in, size, channels, copies, pixels);
    }
}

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
