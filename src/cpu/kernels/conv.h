/* What the kernels of convolutions share: the matrix product, and positions in reading order. */
#pragma once

#include "cpu/conv.h"
#include "cpu/kernels/wishes.h"

sf_conv_kernel FOR_ISA(sf_direct), FOR_ISA(sf_winograd), FOR_ISA(sf_fourier);
void FOR_ISA(sf_transform)(float *out, ptrdiff_t pitch, const sf_transform *matrix,
                           const float *in);
void FOR_ISA(sf_winograd_weights)(float *points, ptrdiff_t pitch, const float *taps, int count,
                                  int side);
void FOR_ISA(sf_depthwise)(const sf_conv *conv, const float *weights, int turns, int n, int plane,
                           sf_span rows);

/* Two planes of sums for a tile, their weights and an input fill the registers. */
enum { TILE = REGISTERS / 2 - 2, PER_LINE = SF_CACHE_LINE / VECTOR_BYTES };

/* The inputs of some tiles side by side. The strides are in bytes, and `step` is that of its
 * positions. */
typedef struct product {
    int rows, columns; /* of taps */
    int first_input, inputs;
    ptrdiff_t down, across, plane, step;
    ptrdiff_t sums_pitch;             /* vectors from one plane of sums to the next */
    bool adds;                        /* to the sums that are there */
    int tiles, points;                /* each of Winograd's points has the next weights, */
    ptrdiff_t next_inputs, next_sums; /* and these lie so many bytes and vectors on */
    const char *next;                 /* the inputs of the next product, to prefetch */
    wish_list *wishes;
} product;

/* A vector holds one position's sums for a plane of outputs. Weights are [tap][input][sum]. */
typedef void multiplier(vfloat *sums, const char *in, const float *weights, const product *product);

enum { ONE_PLANE, TWO_PLANES, HALF_PLANE, QUARTER_PLANE, WIDTHS };

/* By the width of the sums, and the positions less one. */
extern multiplier *const FOR_ISA(sf_multipliers)[WIDTHS][TILE];

SF_INLINE multiplier *multiplier_for(const sf_conv_group *group, int positions) {
    const int width = group->fold == 4   ? QUARTER_PLANE
                      : group->fold == 2 ? HALF_PLANE
                                         : group->planes - 1;
    return FOR_ISA(sf_multipliers)[width][positions - 1];
}

SF_INLINE int count_tiles(int positions) {
    return (positions - 1) / TILE + 1;
}

/* The length of the first of the fewest tiles that share some positions evenly. */
SF_INLINE int even_tile(int positions) {
    const int tiles = count_tiles(positions);
    return (positions + tiles - 1) / tiles;
}

/* How many of those have that length. The others are shorter by one. */
SF_INLINE int tiles_like(int first, int positions) {
    return positions - count_tiles(positions) * (first - 1);
}

/* Spreads the wishes, and the fetching of some weights, over tiles with so many inputs in all. */
SF_INLINE void pace_wishes(wish_list *wishes, int64_t inputs, const float *weights,
                           ptrdiff_t floats) {
    const int64_t prefetches = SF_MAX(sf_ceil_div(inputs, PER_LINE), 1);
    spread_wishes(wishes, prefetches, LANES / PER_LINE / 2);
    wishes->weights = (fetcher){(const char *)weights,
                                sf_ceil_div(floats * (ptrdiff_t)sizeof(float), prefetches)};
}

/* Where a unit of `height` x `width` positions starts. */
SF_INLINE place place_of(const sf_conv *conv, int64_t unit, int height, int width) {
    int64_t across = sf_ceil_div(conv->across.count, width),
            down = sf_ceil_div(conv->down.count, height);
    return (place){(int)(unit / across / down), (int)(unit / across % down) * height,
                   (int)(unit % across) * width};
}

SF_INLINE place place_after(const sf_conv *conv, place at, int positions) {
    for (at.x += positions; at.x >= conv->across.count; at.x -= conv->across.count)
        if (++at.y == conv->down.count)
            at.y = 0, at.n++;
    return at;
}

/* The positions from `at` to the end of its image, or `most`. */
SF_INLINE int left_in_image(const sf_conv *conv, place at, int most) {
    return (int)SF_MIN((int64_t)(conv->down.count - at.y) * conv->across.count - at.x, most);
}
