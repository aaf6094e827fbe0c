/* Warps and pads on the CPU. */
#pragma once

#include "cpu/cpu.h"
#include "ir/warp.h"

/* Pixels with any strides, which may be 0 to repeat them. */
typedef struct sf_pixels {
    char *data;
    ptrdiff_t row, pixel, sample;
} sf_pixels;

static inline sf_pixels sf_pixels_at(const sfumo_tensor *picture, int x, int y) {
    return (sf_pixels){sf_sample_at(picture, x, y, 0), picture->strides[0], picture->strides[1],
                       sf_channel_stride(picture)};
}

typedef struct sf_pixel_block {
    int width, height, channels;
    int size; /* of a sample */
} sf_pixel_block;

/* With `streaming`, long rows go past the cache. */
void sf_copy_pixels(sf_pixels to, sf_pixels from, sf_pixel_block block,
                    const sf_kernels *streaming);

/* A picture that goes on for ever. */
typedef struct sf_bordered {
    const sfumo_tensor *picture;
    sfumo_border border;
    char *fill; /* a packed pixel */
} sf_bordered;

void sf_copy_bordered(sf_pixels to, const sf_bordered *from, sfumo_rect area,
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

enum {
    SF_WARP_BOX_BYTES = 192 << 10, /* for the box of the input under a tile */
    SF_WARP_STRIP = 8,             /* rows of a tile that are computed together */
};

/* A row of a tile. */
static inline ptrdiff_t sf_warp_row_bytes(const sfumo_tensor *picture) {
    return (ptrdiff_t)SF_WARP_TILE * sf_channels(picture) * sf_size_of(picture->type);
}

/* A box, a strip of results, a row of them with its taps, and room for loads to run on. */
static inline int64_t sf_warp_scratch(const sf_warp *warp, const sfumo_tensor *picture) {
    return SF_WARP_BOX_BYTES +
           (SF_WARP_STRIP + 2 + warp->taps * warp->taps) * sf_warp_row_bytes(picture);
}

typedef struct sf_warp_kernels {
    void (*warp)(const sf_warp_part *part);
} sf_warp_kernels;
