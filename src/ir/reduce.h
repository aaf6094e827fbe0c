/* SF_REDUCE: a small table from all the samples of each channel. Its sums are exact, so it does not
 * matter how a device splits the picture. counts.h and moments.h have the arithmetic. */
#pragma once

#include "ir/counts.h"
#include "ir/moments.h"
#include "ir/program.h"

#define SF_MOST_COUNTED INT32_MAX /* pixels */

typedef struct sf_reduce {
    int kind;      /* SF_STATS and so on; counts.h says what each gives */
    int channels;  /* the first ones, which are reduced */
    int64_t items; /* of the batch */

    /* NaN never counts. Nor does a colour under an alpha of 0 or less, or one that is missing. */
    bool has_alpha, has_no_data;
    uint64_t no_data; /* as sf_key_of() gives it */

    /* A histogram's bin i takes the samples from edges[i] up to, but without, edges[i + 1]. Among
     * integers, those are whole levels. */
    int bins;
    const float *edges;

    /* Only SF_CLAHE has several tiles. They may pass the far sides, where the picture is mirrored.
     * A whole tile's counts are clipped at `clip`. */
    int across, down, tile_width, tile_height;
    uint32_t clip;
} sf_reduce;

/* Integers are counted by their level, which is their distance from the type's lowest. */
static inline int sf_levels_of(sfumo_type type) {
    return 1 << 8 * sf_size_of(type);
}

static inline int sf_count_tiles(const sf_reduce *reduce) {
    return reduce->across * reduce->down;
}

static inline int64_t sf_tile_area(const sf_reduce *reduce) {
    return (int64_t)reduce->tile_width * reduce->tile_height;
}

static inline float sf_bins_in_a_unit(const sf_reduce *reduce) {
    return (float)reduce->bins / (reduce->edges[reduce->bins] - reduce->edges[0]);
}

/* The length of what a device accumulates for one channel of one tile, in 32-bit words. */
int sf_tally_words(const sf_node *node);

/* Of a sample at any alignment. */
uint64_t sf_bits_at(sfumo_type type, const void *sample);

void sf_reduced_shape(const sf_node *node, sfumo_tensor *shape);
double sf_reduce_cost(const sf_node *node);
int64_t sf_tally_bytes(const sf_node *node);
