/* The least, the greatest or the median of the samples under a shape, in each channel.
 *
 * -0 comes before 0. NaNs are left out, and the result is NaN only if nothing else is left. Of an
 * even number that is left, the median is the lower of the middle two. */
#pragma once

#include "ir/program.h"

enum { SF_MAX_MEDIAN_SIDE = 255 }; /* so that a column's count fits 8 bits, and a window's 16 */
enum { SF_WIDEST_NETWORK = 7 };    /* of the medians in sorting.h */
enum { SF_MOST_LINE_TAPS = 4, SF_MOST_RUNS_IN_PASS = 64 };

typedef enum sf_order { SF_LEAST, SF_GREATEST, SF_MEDIAN } sf_order;

/* Neighbouring pixels in one row of a window. */
typedef struct sf_run {
    int32_t row, first, length;
} sf_run;

/* An extreme is found as Horner's rule finds a polynomial. A line starts as the extreme of the
 * longest runs' first pixels. It is widened, by taking the extreme of its own neighbours, until the
 * next runs are as long as what those still lack. They then join it, and so on.
 *
 * In one pass, pixel x of the line becomes the extreme of its pixels x + min(i * spacing, reach)
 * for i below `taps`, and of pixel x + first in the row of each of the next `runs` runs. The later
 * passes read `halo` pixels beyond the results. */
typedef struct sf_rank_pass {
    int32_t taps, spacing, reach, runs, halo;
} sf_rank_pass;

typedef struct sf_rank {
    sf_order order;

    /* The longest come first. A median has none, as its shape is its window: an odd square. */
    const sf_run *runs;
    const sf_rank_pass *passes;
    int run_count, pass_count;
} sf_rank;

/* An extreme under `runs`, which it sorts and keeps. NULL without memory. */
const sf_rank *sf_new_extreme(sf_heap *heap, sf_order order, sf_run *runs, int count);

/* Whether an extreme's shape is its whole window. */
static inline bool sf_is_rectangle(const sf_node *node) {
    const sf_rank *rank = node->rank;
    return rank->run_count == node->window.height &&
           rank->runs[rank->run_count - 1].length == node->window.width;
}

double sf_rank_cost(const sf_node *node);

/* The reference, and its scratch bytes. */
struct sf_launch;
void sf_define_rank(const sf_node *node, const struct sf_launch *launch);
int64_t sf_rank_scratch(const sf_node *node);
