/* Dense and separable filters on floats.
 *
 * The general kernel sums tiles of two rows, and loads each sample once for both. A pass along the
 * rows could share no load so, and many of its loads would straddle two cache lines. Therefore the
 * column pass transposes its sums: one line gets the even samples of both rows, and another the odd
 * ones. The next tap's samples then lie in the other line, and the row pass is a column pass too.
 */
#pragma once

#include "cpu/kernels.h"

enum { SF_WIDEST_TILE = 128 }; /* samples */
enum { SF_WIDEST_SLIDING = 5, SF_WIDEST_WEAVE = 15 };
enum { SF_SQUARE_SLACK = 64 }; /* samples that those two read past their windows */

/* What becomes of a sum, and of the sample of the other rows in its place. */
typedef enum sf_ending {
    SF_SUM_ALONE,
    SF_SUM_LESS_OTHER,
    SF_OTHER_LESS_SUM,
    SF_SHARPENED, /* other + amount * (other - sum) */
} sf_ending;

/* out[r][x] = start + the sum of taps[j * width + i] * rows[r + j][x + i * spacing], in order. */
typedef struct sf_sums {
    const float *taps;
    ptrdiff_t width, height, spacing;
    float start;
    const float *column; /* for the kernels that do both passes, whose `taps` are the row's */

    /* The lower two rows of the band start so many rows down, and so many samples along. */
    ptrdiff_t lower_row, lower_x;

    /* The latest vector of rows 1 and 3, for the row pass on three channels. */
    float (*delayed)[SF_MAX_LANES];

    sf_ending ending;
    float amount;
    const float *others[SF_BAND]; /* from the first result's place on */

    sf_rows ahead; /* unless NULL, a band to prefetch as the sums move along */
} sf_sums;

/* Sums whole tiles of the rows from sample `x` on, to the start of `out`. */
typedef void sf_sum_kernel(sf_rows out, const void *const *rows, ptrdiff_t x, ptrdiff_t count,
                           const sf_sums *sums);

typedef struct sf_sum_kernels {
    int tile; /* samples; they fill whole cache lines */
    sf_sum_kernel *dense;
    sf_sum_kernel *tall_dense; /* takes three rows or more, and has no ending */

    /* For a width of 1 and so many channels. Each transposes two rows of sums, in runs of that many
     * samples. That for three only ends a filter, whose column pass transposes single samples. */
    sf_sum_kernel *transposing[SF_KERNEL_CHANNELS + 1];

    /* For squares with an odd side, and with the taps in registers. Their tile is a cache line. */
    sf_sum_kernel *dense_3x3, *slide; /* have no ending; the second takes one channel */
    sf_sum_kernel *weave;             /* for mirrored taps; does not sharpen */

    /* Moves whole vectors from sample `from` of a band's rows to their starts. */
    void (*move)(sf_rows rows, ptrdiff_t from, ptrdiff_t count);
} sf_sum_kernels;
