/* The matrix product that the convolutions share. A vector holds one position's sums for a plane
 * of outputs, and as many positions as the registers allow are summed at once. */
#pragma once

#include "cpu/conv.h"
#include "cpu/kernels/outlet.h"

sf_conv_kernel FOR_ISA(sf_winograd);

enum { ACCUMULATORS = REGISTERS == 32 ? 24 : 12, PANEL = ACCUMULATORS };

/* Adds `channels` input channels of positions `step` vectors apart to the sums of `planes` output
 * planes. Returns the weights after those that it used. */
SF_INLINE const float *add_channels(vfloat total[ACCUMULATORS], const float *from, int step,
                                    const float *weights, int channels, int planes) {
    for (const float *end = from + channels; from < end; from++, weights += SF_CONV_GROUP * LANES) {
        vfloat w[SF_CONV_GROUP];
        REPEAT(plane, planes)
            w[plane] = held(load_floats(weights + plane * LANES));
        REPEAT(n, ACCUMULATORS)
            total[n] =
                multiply_add(floats_of(from[n / planes * step * LANES]), w[n % planes], total[n]);
    }
    return weights;
}

/* Lists `count` positions in reading order, `step` apart. The last fills the rest of the panel. */
static inline void list_places(const sf_conv *conv, int64_t first, int count, int step,
                               place *places) {
    int64_t across = sf_ceil_div(conv->across.count, step),
            down = sf_ceil_div(conv->down.count, step);
    place at = {(int)(first / across / down), (int)(first / across % down) * step,
                (int)(first % across) * step};
    for (int n = 0; n < PANEL; n++) {
        places[n] = at;
        if (n + 1 < count && (at.x += step) >= conv->across.count) {
            at.x = 0;
            if ((at.y += step) >= conv->down.count)
                at = (place){at.n + 1};
        }
    }
}
