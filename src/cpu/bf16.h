/* Convolutions that multiply in bf16 and sum in fp32: what bf16.c shares with the kernels.
 *
 * A product reads 16 cache lines, each with two planes of one pixel's channels in bf16. The same
 * run a few lines on serves the next tap. Some pairs of planes are kept that way, in the room of
 * the first. The others are in fp32, and a task rounds those under its block of positions into
 * sheets. */
#pragma once

#include "cpu/outlet.h"

enum {
    SF_RUN = 16, /* positions in a product, and sums for each */
    SF_OPERAND_BYTES = SF_RUN * SF_CACHE_LINE,
    SF_CACHED_WEIGHTS = 600 << 10, /* bytes that the L2 cache keeps while the inputs pass */

    /* For 3x3 taps on AMX. A patch has so many runs, one above another, and sheets of its own. */
    SF_PATCH_ROWS = 4,
    SF_PATCH_SHEET_BYTES = (SF_PATCH_ROWS + 2) * (SF_RUN + 2) * SF_CACHE_LINE,
    SF_MOST_PATCH_SHEETS = 24,
};

/* Line (y, x) holds the input pixel (y * stride + phase_y, x * stride + phase_x). A last plane that
 * has no partner is paired with itself, one tap further along the row. */
typedef struct sf_sheet {
    int plane, phase_y, phase_x;
} sf_sheet;

/* A product reads the line of a sheet that holds a tap. `taps` are those of `row` that it weighs in
 * each half of the line, or -1. */
typedef struct sf_bf16_product {
    int sheet, down, across;
    int row, taps[2];
} sf_bf16_product;

/* Where a product's lines start, for the first position of a block. */
typedef struct sf_bf16_source {
    ptrdiff_t offset; /* among the sheets, or from the pixel of the operand's first plane */
    bool is_in_place;
} sf_bf16_source;

typedef struct sf_bf16_conv {
    sf_conv conv;
    const bool *in_pairs; /* see sf_bf16_pairs() */
    bool reads_in_place;  /* some of those, where a block needs no padding */
    sf_sheet *sheets;
    int sheet_count;
    bool splits;               /* as many sheets again follow, with what rounding left over */
    int halo_y, halo_x;        /* how much larger a sheet is than its block */
    int depth;                 /* products in a sum */
    sf_bf16_product *products; /* down each column of taps, for each pair of planes */
    float (*listed)[SF_RUN];   /* room for the taps of a plane, while packing */

    /* Of one launch. */
    const char *weights; /* [pair of planes][product][rest][plane][pair of inputs][sum][input] */
    int pitch;           /* lines from row to row of a sheet */
    ptrdiff_t sheet_bytes;
    sf_bf16_source *sources[2]; /* with sheets for all planes, and for those in fp32 only */
} sf_bf16_conv;

/* The bytes of weights for each plane of sums. */
static inline ptrdiff_t sf_plane_weights(const sf_bf16_conv *conv) {
    return (ptrdiff_t)conv->depth * (1 + conv->splits) * SF_OPERAND_BYTES;
}

typedef struct sf_bf16_block {
    int n, y, x, height, width; /* among the positions of a launch */
    int first_plane, end_plane; /* of sums; the first is even */
} sf_bf16_block;

typedef struct sf_bf16_kernels {
    const char *name;
    bool is_amx; /* only that takes a convolution that splits */
    /* It prefetches the inputs of `next`, which may be empty. */
    void (*convolve)(const sf_bf16_conv *conv, const sf_bf16_block *block,
                     const sf_bf16_block *next, char *sheets);
    /* Some patches in reading order. It needs room for the sheets of two. Only AMX has this. */
    void (*convolve_patches)(const sf_bf16_conv *conv, int64_t first, int64_t count, char *sheets);
    double (*spin)(void); /* as in sf_kernels */
} sf_bf16_kernels;

extern const sf_bf16_kernels sf_bf16_on_amx, sf_bf16_on_avx512;
void sf_convolve_bf16_patches(const sf_bf16_conv *shared, int64_t first, int64_t count,
                              char *sheets);

/* The kernels for a network in bf16, or NULL. Asks the system for AMX, where there is any. */
const sf_bf16_kernels *sf_bf16_kernels_of(const sf_cpu *cpu);

/* Sets the sheets, the products and their counts. */
void sf_list_bf16_products(sf_bf16_conv *shared);
sf_fill sf_pack_bf16_weights; /* from an sf_bf16_conv */

bool sf_suits_bf16(const sf_cpu *cpu, const sf_layer *layer);

/* Sets tiling->state, which sf_bf16_pairs() reads. */
sfumo_status sf_choose_bf16_pairs(const sf_cpu *cpu, sf_tiling *tiling, sf_heap *heap);

/* For each plane of an operand, whether it holds itself and the next in bf16. */
const bool *sf_bf16_pairs(const sf_tiling *tiling, const sf_operand *operand);
