/* Ranks, as links of a chain. */
#pragma once

#include "cpu/kernels.h"
#include "ir/rank.h"

enum { SF_RANK_ROUND = 64 }; /* bytes, in which column() writes */
enum { SF_WIDEST_BISECTION = 15 };

/* The shapes that have kernels of their own, for one channel and for RGB bytes: 5 bits for each
 * row, the first pixel in the lowest. */
enum {
    SF_SQUARE_3 = 0x1ce7,
    SF_CROSS_3 = 0x08e2,
    SF_SQUARE_5 = 0x1ffffff,
    SF_ELLIPSE_5 = 0x04fffe4,
};

/* The bytes of one column under a window. Each count includes those before it. */
enum { SF_BINS = 16 };
typedef uint16_t sf_counts __attribute__((vector_size(2 * SF_BINS)));

typedef struct sf_column_counts {
    sf_counts coarse;        /* by the upper four bits */
    sf_counts fine[SF_BINS]; /* within each of those, by the lower four */
} sf_column_counts;

struct sf_link;
struct sf_band;

/* How a link finds its ranks. Its line has `fixed_bytes`, and `sample_bytes` for each sample in. */
typedef struct sf_ranking {
    void (*compute)(const struct sf_band *band);
    int shape; /* one of those above, or 0 */
    int64_t fixed_bytes, sample_bytes;
    int cached_bytes; /* for each sample, that should stay in the cache; 0 means its ring */
    bool in_blocks, has_long_blocks; /* see block.h */
} sf_ranking;

/* Each yields a band, and reads its rows from sample `x` on. */
typedef struct sf_rank_kernels {
    void (*small_shape)(sf_rows out, const void *const *rows, int x, const sf_node *node, int shape,
                        int count);
    void (*passes)(sf_rows out, const void *const *rows, int x, const sf_node *node, sf_rows lines,
                   int count);

    /* These go down `height` rows from their starts, whatever the node's shape. The first needs 4
     * or more, and the second yields only one row. */
    void (*columns)(sf_rows out, const void *const *rows, const sf_node *node, int height,
                    int count);
    void (*column)(void *out, const void *const *rows, const sf_node *node, int height, int count);
} sf_rank_kernels;

typedef struct sf_median_kernels {
    void (*network)(sf_rows out, const void *const *rows, int x, const sf_node *node, int count);
    void (*bisect)(sf_rows out, const void *const *rows, int x, const sf_node *node, int count);

    /* Exact. Counts a row of bytes in its columns. */
    void (*count_row)(sf_column_counts *columns, const uint8_t *row, int count);
    /* Exact. Moves the columns of one channel down a row, and yields that row's medians. */
    void (*slide)(uint8_t *out, sf_column_counts *columns, const uint8_t *leaving,
                  const uint8_t *entering, const sf_node *node, int pixels);
} sf_median_kernels;

/* Chooses the method for a link's node, with vectors of so many floats. */
void sf_plan_ranking(struct sf_link *link, int lanes);

/* Large medians of any type, in time that grows with the window's side. */
int64_t sf_sorted_median_bytes(const sf_node *node);
void sf_sorted_medians(const struct sf_band *band);
