/* Warps and pads on the CPU. */
#pragma once

#include "cpu/cpu.h"
#include "ir/warp.h"

/* Pixels of `channels` samples of `size` bytes, with any strides. */
typedef struct sf_pixels {
    char *data;
    ptrdiff_t pixel, sample;
} sf_pixels;

static inline sf_pixels sf_pixels_at(const sfumo_tensor *picture, int x, int y) {
    return (sf_pixels){sf_sample_at(picture, x, y, 0), picture->strides[1],
                       sf_channel_stride(picture)};
}

/* A step of 0 in `from` repeats its pixel. */
void sf_copy_pixels(sf_pixels to, sf_pixels from, int count, int channels, int size);

/* A picture that goes on for ever. */
typedef struct sf_bordered {
    const sfumo_tensor *picture;
    sfumo_border border;
    char *fill; /* a packed pixel */
} sf_bordered;

/* Copies `count` pixels of its row `y`, from column `x` on. With `streaming`, long runs go past
 * the cache. */
void sf_copy_bordered(sf_pixels to, const sf_bordered *from, int x, int y, int count,
                      const sf_kernels *streaming);

/* A part of one item's result, from the corner of a tile on, and no more than one tile high. */
typedef struct sf_warp_part {
    const sf_warp *warp;
    const sfumo_tensor *out, *map;
    sf_bordered in;
    const sf_matrix *matrix;
    int left, top, right, bottom;
    char *scratch; /* of sf_warp_scratch() bytes */
} sf_warp_part;

/* Room for the box of the input under a tile. */
enum { SF_WARP_BOX_BYTES = 192 << 10, SF_WARP_SLACK = 256 };

/* A row of a tile. */
static inline ptrdiff_t sf_warp_row_bytes(const sfumo_tensor *picture) {
    return (ptrdiff_t)SF_WARP_TILE * sf_channels(picture) * sf_size_of(picture->type);
}

/* Two boxes, two rows of results, and the taps of a row. */
static inline int64_t sf_warp_scratch(const sf_warp *warp, const sfumo_tensor *picture) {
    return 2 * SF_WARP_BOX_BYTES + (2 + warp->taps * warp->taps) * sf_warp_row_bytes(picture) +
           SF_WARP_SLACK;
}

typedef struct sf_warp_kernels {
    void (*warp)(const sf_warp_part *part);
} sf_warp_kernels;
