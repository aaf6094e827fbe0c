/* Convolutions that multiply in bf16 and sum in fp32: what bf16.c shares with the kernels.
 *
 * Features stay in fp32. A task rounds the inputs of a block of positions into sheets, which have
 * a cache line for each pixel: two planes of channels. A run of 16 lines is one operand of a matrix
 * product, and the same run a few lines on serves the next tap. */
#pragma once

#include "cpu/outlet.h"

enum {
    SF_RUN = 16, /* positions in a product, and sums for each */
    SF_OPERAND_BYTES = SF_RUN * SF_CACHE_LINE,
};

/* Line (y, x) holds the input pixel (y * stride + phase_y, x * stride + phase_x). A last plane that
 * has no partner is paired with itself, one tap further along the row. */
typedef struct sf_sheet {
    int plane, phase_y, phase_x;
} sf_sheet;

typedef struct sf_bf16_conv {
    sf_conv conv;
    sf_sheet *sheets;
    int sheet_count;
    int halo_y, halo_x; /* how much larger a sheet is than its block */
    int depth;          /* products in a sum */

    /* Of one launch. */
    const char *weights; /* [pair of planes][product][plane][pair of inputs][sum][input] */
    int pitch;           /* lines from row to row of a sheet */
    ptrdiff_t sheet_bytes;
    int32_t *offsets; /* of each product's operand, for a block's first position */
} sf_bf16_conv;

typedef struct sf_bf16_block {
    int n, y, x, height, width; /* among the positions of a launch */
    int first_plane, end_plane; /* of sums; the first is even */
} sf_bf16_block;

typedef struct sf_bf16_kernels {
    const char *name;
    bool beats_winograd; /* in fp32, which needs up to five times fewer products */
    /* It prefetches the inputs of `next`, which may be empty. */
    void (*convolve)(const sf_bf16_conv *conv, const sf_bf16_block *block,
                     const sf_bf16_block *next, char *sheets);
    double (*spin)(void); /* as in sf_kernels */
} sf_bf16_kernels;

extern const sf_bf16_kernels sf_bf16_on_amx, sf_bf16_on_avx512;

/* The kernels for a network in bf16, or NULL. Asks the system for AMX, where there is any. */
const sf_bf16_kernels *sf_bf16_kernels_of(const sf_cpu *cpu);
