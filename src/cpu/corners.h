/* The links of a chain that find corners, and their kernels. */
#pragma once

#include <string.h>

#include "base/thread_pool.h"
#include "cpu/kernels.h"

struct sf_chain;

/* A block of a structure tensor (structure.h). Its rows are an odd number of cache lines apart. */
enum { SF_STRUCTURE_BLOCK = 384, SF_SLOPE_ROWS = SF_BAND + 2, SF_MOMENTS = 3 };

typedef struct sf_slopes { /* dx and dy, with a margin of one pixel */
    _Alignas(SF_CACHE_LINE) int16_t rows[SF_SLOPE_ROWS][2][SF_STRUCTURE_BLOCK + 2 * SF_MAX_LANES];
} sf_slopes;

typedef struct sf_slope_moments {
    _Alignas(SF_CACHE_LINE) float rows[SF_BAND][SF_MOMENTS][SF_STRUCTURE_BLOCK + SF_MAX_LANES];
} sf_slope_moments;

/* Samples are bytes or floats. All take the rows of a window. */
typedef struct sf_corner_kernels {
    void (*susan)(float *out, const sf_node *node, const void *const *rows, int count);
    void (*fast)(void *out, const sf_node *node, const void *const *rows, int count);
    /* Lists the x below `count` at which the centre of a 3x3 window is a peak above `floor`, and
     * returns how many. */
    int (*peaks)(int32_t *found, const sf_node *node, const void *const *rows, float floor,
                 int count);
    float (*strongest)(sfumo_type type, const void *row, int count);

    /* For `count` pixels of a band, whose 5x5 windows start at byte `left` of the rows. */
    void (*slopes)(sf_slopes *out, const void *const *rows, int left, int count);
    void (*moments)(sf_slope_moments *out, const sf_slopes *in, const sf_separable *filter,
                    int count);
} sf_corner_kernels;

extern const sf_corner_kernels sf_corner_kernels_baseline, sf_corner_kernels_avx2,
    sf_corner_kernels_avx512, sf_corner_kernels_neon;

/* The inverted bits of a peak's value, which is positive, above its position. So rising keys are
 * the order of the table. */
static inline uint64_t sf_peak_key(float value, uint32_t position) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (uint64_t)~bits << 32 | position;
}

typedef struct sf_run_of_keys {
    uint32_t first, count;
} sf_run_of_keys;

/* Where a chain that ends in SF_PEAKS collects them. */
typedef struct sf_peak_list {
    const struct sf_chain *chain;
    const sf_node *node;
    sf_run_of_keys *runs; /* for each strip of each row */
    int64_t run_count;
    uint64_t *keys; /* with room for twice sf_most_peaks() */
    void *spacing;  /* the memory for spacing.h */
    _Atomic int64_t count;
    _Atomic float strongest;
} sf_peak_list;

int64_t sf_peak_list_bytes(const struct sf_chain *chain);
void sf_start_peaks(sf_peak_list *peaks, const struct sf_chain *chain, void *memory);

struct sf_band;
void sf_respond(const struct sf_band *band); /* SUSAN or FAST */
void sf_add_peaks(const struct sf_band *band);

/* Sorts the peaks into the table, and returns how many it took. */
int64_t sf_write_peaks(sf_thread_pool *pool, const sf_peak_list *peaks, const sfumo_tensor *table);
