/* Shrinking colours of bytes with two taps each way. Most columns do not count, so each group of a
 * vector fetches just the inputs of one pixel, and takes them through both passes. */
#pragma once

#include "cpu/resample.h"
#include "cpu/simd/pairs.h"

static void bilinear(uint8_t *out, const sf_source_rows *in, const float weights[2],
                     const sf_sample_taps *table, ptrdiff_t first, int pixels) {
    static const uint8_t triples[GROUP_BYTES] = {0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14};
    const sf_sample_taps t = *table;
    const char *upper = (const char *)in->rows[0] + in->x,
               *lower = (const char *)in->rows[1] + in->x;
    const ptrdiff_t ahead = in->ahead;
    const vfloat above = floats_of(weights[0]), below = floats_of(weights[1]);
    const vint lane = lane_numbers(), order = lane % GROUPS * 4 + lane / GROUPS;
    const vint widening[2] = {lane % 4 | ~0xff, (lane % 4 + t.channels) | ~0xff};
    for (ptrdiff_t x = 0; x < pixels; x += LANES) {
        x = SF_MIN(x, pixels - LANES);
        vint sums[4];
        REPEAT(v, 4) {
            const ptrdiff_t at = 4 * (first + x) + v * LANES;
            const vint top = load_groups_at(upper, t.firsts + at),
                       bottom = load_groups_at(lower, t.firsts + at);
            __builtin_prefetch(upper + ahead + t.firsts[at], 0, 2);
            __builtin_prefetch(lower + ahead + t.firsts[at], 0, 2);
            vfloat columns[2];
            REPEAT(n, 2)
                columns[n] = fused(below, to_floats(shuffle_groups(bottom, widening[n])),
                                   above * to_floats(shuffle_groups(top, widening[n])));
            sums[v] = nearest(fused(load_floats(t.weights + t.pitch + at), columns[1],
                                    load_floats(t.weights + at) * columns[0]));
        }
        const vint bytes = shuffle(pack_groups(sums), order);
        if (t.channels == 4)
            store_ints(out + 4 * x, bytes);
        else
            store_groups(out + 3 * x, 12, shuffle_groups(bytes, load_groups(triples, 0)));
    }
}
