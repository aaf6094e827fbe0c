/* Direct 3x3 convolution. A vector holds one pixel's block of output channels, and as many
 * pixels as the registers allow are summed at once. */
#pragma once

#include "cpu/kernels/common.h"

enum { ACCUMULATORS = REGISTERS == 32 ? 24 : 12 };

/* Adds `channels` input channels of neighbouring pixels to the sums of `planes` output planes.
 * Returns the weights after those that it used. */
SF_INLINE const float *add_channels(vfloat total[ACCUMULATORS], const float *from,
                                    const float *weights, int channels, int planes) {
    for (const float *end = from + channels; from < end; from++, weights += SF_CONV_GROUP * LANES) {
        vfloat w[SF_CONV_GROUP];
        REPEAT(plane, planes)
            w[plane] = held(load_floats(weights + plane * LANES));
        REPEAT(n, ACCUMULATORS)
            total[n] = multiply_add(floats_of(from[n / planes * LANES]), w[n % planes], total[n]);
    }
    return weights;
}

SF_INLINE vfloat activate(vfloat sum, float slope) {
    return multiply_add(at_most((vfloat){0}, sum), floats_of(slope), at_least((vfloat){0}, sum));
}

/* Computes `planes` planes for ACCUMULATORS / planes pixels, and stores the first `valid`. */
SF_INLINE void conv_pixels(const sf_conv_part *part, const float *weights, const char *in,
                           char *out, int planes, int valid) {
    const int inputs = part->layer->inputs;
    const ptrdiff_t in_plane = part->input->strides[0], in_row = part->input->strides[1];
    vfloat total[ACCUMULATORS];
    REPEAT(n, ACCUMULATORS)
        total[n] = load_floats(weights + n % planes * LANES);
    weights += SF_CONV_GROUP * LANES;

    for (int first = 0; first < inputs; first += LANES, in += in_plane)
        for (int tap = 0; tap < SF_CONV_AREA; tap++)
            weights = add_channels(total, (const float *)(in + tap / 3 * in_row) + tap % 3 * LANES,
                                   weights, SF_MIN(LANES, inputs - first), planes);
    float slope = part->layer->slope;
    ptrdiff_t out_plane = part->output->strides[0];
    REPEAT(n, ACCUMULATORS)
        if (n / planes < valid)
            store_floats(out + n % planes * out_plane + n / planes * VECTOR_BYTES,
                         activate(total[n], slope));
}

SF_INLINE void conv_rows(const sf_conv_part *part, int group, int planes) {
    const sfumo_tensor *input = part->input, *output = part->output;
    const float *weights = part->packed + (ptrdiff_t)group *
                                              (part->layer->inputs * SF_CONV_AREA + 1) *
                                              SF_CONV_GROUP * LANES;
    int width = (int)output->shape[2];
    for (int y = part->first; y < part->end; y++) {
        const char *in = sf_origin(input) + y * input->strides[1];
        char *out =
            sf_origin(output) + output->strides[0] * group * SF_CONV_GROUP + y * output->strides[1];
        for (ptrdiff_t x = 0; x < width; x += ACCUMULATORS / planes)
            conv_pixels(part, weights, in + x * VECTOR_BYTES, out + x * VECTOR_BYTES, planes,
                        width - (int)x);
    }
}

/* Every group takes the same rows in turn, while those are in the cache. */
static void conv(const sf_conv_part *part) {
    int planes = (int)part->output->shape[0];
    for (int group = 0; group < planes / SF_CONV_GROUP; group++)
        conv_rows(part, group, SF_CONV_GROUP);
    if (planes % SF_CONV_GROUP)
        conv_rows(part, planes / SF_CONV_GROUP, 1);
}

static double spin(void) {
    enum { ROUNDS = 1 << 18 };
    volatile float opaque = 0.5f; /* so that the work can be neither folded nor dropped */
    vfloat total[ACCUMULATORS], factor = floats_of(opaque);
    REPEAT(n, ACCUMULATORS)
        total[n] = floats_of(opaque);
    for (int round = 0; round < ROUNDS; round++)
        REPEAT(n, ACCUMULATORS)
            total[n] = multiply_add(total[n], factor, factor);
    REPEAT(n, ACCUMULATORS)
        factor += total[n];
    REPEAT(i, LANES)
        opaque += factor[i];
    return 2.0 * ROUNDS * ACCUMULATORS * LANES;
}
