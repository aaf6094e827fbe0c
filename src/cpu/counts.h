/* Reductions and lookups on the CPU. Their kernels are exact, and take any alignment. */
#pragma once

#include "cpu/chain.h"
#include "ir/lookup.h"

/* The most that a kernel sums at once. Floats whose exponents are no more than SF_EXACT_SPREAD
 * apart then sum exactly in doubles. */
enum { SF_RUN_BYTES = 8192, SF_EXACT_SPREAD = 18 };

/* Of a run's levels. */
typedef struct sf_level_sums {
    uint64_t sum, squares;
    uint32_t least, most;
} sf_level_sums;

/* Of a run's floats, by their bits. */
typedef struct sf_float_range {
    uint32_t least, most; /* a NaN lies beyond the infinity of its sign */
    uint32_t smallest;    /* of the magnitudes, but 0 only if all are */
} sf_float_range;

/* In units that the caller names. The squares are high * 2^SF_HIGH_SHIFT + low of its square. */
enum { SF_HIGH_SHIFT = 43 };

typedef struct sf_float_sums {
    int64_t sum, high, low;
} sf_float_sums;

typedef struct sf_moment_kernels {
    sf_level_sums (*sum_levels)(sfumo_type type, const void *run, int count);
    sf_float_range (*find_range)(const void *run, int count);
    /* Each float is a multiple of the unit, which is a power of two, and less than 2^42 of it. */
    sf_float_sums (*sum_floats)(const void *run, int count, double unit);
} sf_moment_kernels;

/* Pixels of a band that lie between the same four tiles. */
typedef struct sf_cell {
    const void *tables[4]; /* upper left, upper right, lower left, lower right */
    int x, left;           /* the first pixel's position, and sf_between's cell */
    float reciprocal;
    int rows;
    float down[SF_BAND]; /* their weights */
} sf_cell;

typedef struct sf_lookup_kernels {
    void (*look_up_bytes)(uint8_t *out, const uint8_t *in, const uint8_t *table, int count);
    /* From the level `first` on, a byte becomes `high`, and otherwise `low`. Streams if it is told.
     */
    void (*mask_bytes)(sf_rows out, const uint8_t *in, uint8_t first, uint8_t low, uint8_t high,
                       ptrdiff_t count);
    /* May write past the end, by less than SF_OVERRUN bytes. */
    void (*blend_tiles)(sfumo_type type, sf_rows out, sf_rows in, const sf_cell *cell, int count);
} sf_lookup_kernels;

extern const sf_cpu_method sf_reducing;

/* ---- tally.c ---- */

/* What one thread accumulates for one channel. */
typedef struct sf_tally {
    uint32_t *words; /* as in reference/tally.h */

    /* NULL, or SF_PAIRS counts. Each increment is a load and a store, so bytes are counted two at a
     * time. Neighbours in a real picture are alike, and the counts in use stay in the cache. */
    uint32_t *pairs;
} sf_tally;

enum { SF_PAIRS = 1 << 16 };

/* Takes up to SF_RUN_BYTES of samples, of which only NaNs do not count. */
void sf_tally_run(const sf_kernels *kernels, const sf_node *node, sf_tally tally, const char *run,
                  int count);

/* Adds the pairs to the words. */
void sf_settle_tally(sf_tally tally);
