/* What the two kinds of resampling share.
 *
 * SF_INTEGER_RESAMPLE is Pillow's arithmetic, on u8 with up to 4 channels. Its weights are whole
 * multiples of 2^-SF_WEIGHT_BITS, and its sums exact. It sums along the rows, rounds with ties up
 * and clamps, and then does the same down the columns. */
#pragma once

#include "ir/program.h"

enum { SF_WEIGHT_BITS = 22 };

static inline bool sf_resamples(const sf_node *node) {
    return node->kind == SF_RESAMPLE || node->kind == SF_INTEGER_RESAMPLE;
}

static inline int32_t sf_whole_weight(const sf_axis *axis, int output, int tap) {
    return (int32_t)(axis->weights[(ptrdiff_t)output * axis->taps + tap] * (1 << SF_WEIGHT_BITS));
}

/* Where all that is read of a resampling is one rectangle, makes it compute only that. */
sfumo_status sf_trim_resamplings(sf_program *program);
