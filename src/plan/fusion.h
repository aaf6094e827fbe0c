/* What the rules for merging layers share. */
#pragma once

#include <string.h>

#include "ir/network.h"

enum { SF_WIDEST_PLANE = 16 }; /* the most channels that any device pads a map to */

typedef struct sf_fusion {
    sf_layer *layers;
    int count;
    int *readers; /* how many operands name each layer */
    sf_heap *heap;
    double work;    /* that has gone into new weights */
    bool has_jumps; /* some formula rounds or compares */
    bool failed;    /* for want of memory */
} sf_fusion;

/* Offers a layer that does the work of `layer` and of some that it reads, to take its place. */
typedef bool sf_merger(sf_fusion *fusion, const sf_layer *layer, sf_layer *merged);

/* fusion_pointwise.c */
sf_merger sf_merge_formulas, sf_fold_into_source, sf_fuse_into_store;
/* fusion_chains.c, fusion_padding.c, fusion_picks.c */
sf_merger sf_fold_mix_before, sf_fold_mix_after, sf_fold_zeros_before, sf_split_pool;
/* fusion_enlarged.c */
sf_merger sf_fuse_enlargement;
/* fusion_branches.c */
sf_merger sf_merge_added_branches, sf_merge_joined_branches;

/* Makes one convolution of several that read one map. Their readers then take runs of its channels,
 * which keeps their formulas out of its store, so this comes last. */
void sf_merge_siblings(sf_fusion *fusion);

/* Whether a pointwise layer is a sum of multiples of its operands, none of them repeated, and an
 * offset; and those multiples and that offset, for one channel. */
bool sf_is_linear(const sf_fusion *fusion, const sf_layer *layer);
double sf_scale_of(const sf_formula *formula, int operand, int channel);
double sf_offset_of(const sf_formula *formula, int channel);

/* How many times a layer repeats each pixel of its operand, or 0 if it does anything else. */
int sf_repetition_of(const sf_layer *layer);

/* Whether a layer is a gather along the channels alone; and one that only picks channels. */
bool sf_gathers_channels(const sf_layer *layer);
bool sf_only_picks(const sf_layer *layer);

/* Whether a layer's readers only pick parts of it, each of which had better be computed alone. */
bool sf_is_split(const sf_fusion *fusion, int index);

/* Gives a convolution's formula the terms of the channels that `table` picks. */
bool sf_pick_terms(sf_fusion *fusion, const sf_axis *table, sf_layer *conv);

/* fusion_heads.c */
void sf_align_slices_of_heads(sf_fusion *fusion);

/* NULL once memory has run out. */
void *sf_fusion_new(sf_fusion *fusion, size_t count, size_t size);

static inline bool sf_same_size(const int a[SF_AXES], const int b[SF_AXES]) {
    return !memcmp(a, b, SF_AXES * sizeof *a);
}

/* The layer behind an operand, if the operand is all of it and nothing else reads it. */
const sf_layer *sf_sole_source(const sf_fusion *fusion, const sf_operand *operand);

/* Makes `source` a convolution or a weighted pool that yields just the operand, if that is what
 * lies behind it. sf_open_sums() also asks that nothing else reads it. */
bool sf_crop_sums(const sf_fusion *fusion, const sf_operand *operand, sf_layer *source);
bool sf_open_sums(const sf_fusion *fusion, const sf_operand *operand, sf_layer *source);

/* Narrows an operand of a formula to `box` of the formula's result. */
void sf_crop_operand(sf_operand *operand, const sf_bounds *box);
