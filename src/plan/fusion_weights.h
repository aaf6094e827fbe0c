/* Writing a convolution's weights out, so that they can be combined with others. */
#pragma once

#include "plan/fusion.h"

typedef struct sf_written_weights {
    int outputs, taps, inputs; /* `inputs` are those of one group */
    float *data;               /* [output][tap][input] */
    float *bias;
} sf_written_weights;

static inline float *sf_weights_at(const sf_written_weights *weights, int output, int tap) {
    return weights->data + ((ptrdiff_t)output * weights->taps + tap) * weights->inputs;
}

/* Whether a layer has ordinary weights; and the same, in one group. */
static inline bool sf_has_plain_weights(const sf_layer *layer) {
    return sf_has_sums(layer) && layer->weights.data && !layer->weights.transposed;
}

static inline bool sf_is_dense(const sf_layer *layer) {
    return layer->kind == SF_CONV && sf_has_plain_weights(layer) && layer->weights.groups == 1;
}

/* Makes zeros of the shape that a layer needs. Each of these that returns false has run out of
 * memory, or out of the time that merging may take. `work` is what filling them costs besides. */
bool sf_blank_weights(sf_fusion *fusion, const sf_layer *layer, double work,
                      sf_written_weights *weights);

/* Copies a layer's weights, times the scale of its map. */
bool sf_write_weights(sf_fusion *fusion, const sf_layer *layer, sf_written_weights *weights);

/* Gives them to the layer, in place of its weights and its map. */
void sf_use_weights(sf_layer *layer, const sf_written_weights *weights);

static inline void sf_add_times(float *restrict to, float factor, const float *restrict from,
                                int64_t count) {
    for (int64_t i = 0; i < count; i++)
        to[i] += factor * from[i];
}
