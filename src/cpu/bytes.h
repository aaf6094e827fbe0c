/* Linear filters on bytes. Each has one kernel, which takes a band from input to output. */
#pragma once

#include "cpu/kernels.h"

/* Kernels take whole rounds of at most this many samples, and read at most so many past a round's
 * windows. */
enum { SF_BYTE_ROUND = 128, SF_BYTE_SLACK = 64 };

/* A dense filter turns a stretch of its rows into floats at a time. */
enum { SF_WIDENED_STRETCH = 384, SF_WIDENED_HALO = 48, SF_TALLEST_WIDENED = 13 };
enum { SF_WIDENED_ROW = SF_WIDENED_STRETCH + SF_WIDENED_HALO };

enum { SF_LARGEST_STENCIL = 49 }; /* taps */

/* The most that two taps may weigh, for their products to sum within 16 bits. */
enum { SF_PAIR_WEIGHT = 128 };

static inline int32_t sf_pair_weights(int first, int second) {
    return (int32_t)(((uint8_t)first | (uint32_t)(uint8_t)second << 8) * 0x10001);
}

/* Two taps, for multiply-add instructions that take their inputs in pairs. */
typedef struct sf_tap_pair {
    ptrdiff_t first, second;       /* samples along the row */
    int32_t weights;               /* two signed bytes, twice */
    int16_t first_row, second_row; /* in a stencil */
} sf_tap_pair;

typedef struct sf_tap_pairs {
    const sf_tap_pair *pairs;
    int count;
    bool are_signed;
} sf_tap_pairs;

/* A small filter whose taps are whole and whose sums fit 16 bits, so that any order gives the same
 * result: (start + the sum) * multiplier >> 16, or without a multiplier the sum. */
typedef struct sf_byte_stencil {
    sf_tap_pairs taps;
    uint16_t start, multiplier;
} sf_byte_stencil;

/* A separable filter with whole taps: (start + the sum) >> shift. As its sums are exact, the row
 * pass may come first. That leaves signed words, which pair up with those of the row below. */
typedef struct sf_byte_separable {
    sf_tap_pairs pairs;   /* the row's taps */
    int neighbours;       /* unless 0, the channels, and the pairs take the taps in order */
    const int32_t *quads; /* or else four signed bytes each, from sample `left` on */
    int quad_count, left;
    int32_t row_start; /* a word, twice */

    /* Two rows of output weigh the `kept` pairs of rows before them, and one new pair. That starts
     * at row `newest` of their window. Each pair has weights for the upper and the lower row, and
     * the list of those is there twice. */
    const int32_t (*column)[2];
    int kept, newest;
    int32_t start;
    int shift;
} sf_byte_separable;

/* Only whole cache lines can go past the cache. Where a picture's rows start anywhere within one,
 * a kernel writes to scratch memory, and streams that to the picture SF_DRAIN_LAG bytes later. */
enum { SF_DRAIN_LAG = 4 * SF_BYTE_ROUND }; /* whole rounds, also of words */

typedef struct sf_drain {
    char *to; /* NULL, or the first whole line of a row */
    const char *from;
} sf_drain;

/* Some columns of a band. */
typedef struct sf_byte_block {
    sf_rows out;
    const void *const *rows; /* as sf_rows_needed() gives them, to be read from sample `x` on */
    int x, count;
    int y;
    bool follows;  /* `kept` is as the band above left it */
    void *kept;    /* has the link's kept_bytes for each sample */
    sf_rows ahead; /* unless NULL, a band of input to prefetch */
    sf_drain drains[SF_BAND];
} sf_byte_block;

typedef struct sf_byte_filter sf_byte_filter;
typedef void sf_byte_kernel(const sf_byte_filter *filter, const sf_byte_block *block);

struct sf_byte_filter {
    sf_byte_kernel *kernel;
    const sf_node *node;
    int channels;
    int size;            /* of a result: 1 for u8, and 2 for s16 */
    int round;           /* samples; the kernel stores whole multiples of this */
    int64_t fixed_bytes; /* of `kept`, beside those for each sample */
    sf_byte_stencil stencil;
    sf_byte_separable separable;
};

typedef struct sf_byte_kernels {
    sf_byte_kernel *stencil, *separable;
    bool has_quads; /* for processors with VNNI, and up to SF_KERNEL_CHANNELS */

    /* These give u8. */
    sf_byte_kernel *dense; /* in floats */
    sf_byte_kernel *box;   /* by running sums */
} sf_byte_kernels;

/* Gives a filter the separable kernel, and its taps, if that gives the node's results. */
sfumo_status sf_plan_byte_passes(sf_byte_filter *filter, const sf_byte_kernels *kernels,
                                 sf_heap *heap);
