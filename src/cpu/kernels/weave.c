/* Square separable filters on f32, with both passes woven into one loop. The column pass waits for
 * the L2 cache and the row pass for the multipliers, so each hides the other's delays. */
#include "cpu/kernels/common.h"

enum {
    VECTORS = 2, /* of each row, in a step */
    STEP = VECTORS * LANES,
    RUN = 256, /* samples, after which the lines' ends are moved to their fronts */
    MOST_LEAD = ((SF_WIDEST_WEAVE - 1) * SF_KERNEL_CHANNELS / STEP + 4) * STEP,
    PITCH = RUN + MOST_LEAD,
};

SF_INLINE void sum_down(float *lines, const float *const *in, ptrdiff_t x, const float *taps,
                        target ahead, int side) {
    vfloat total[SF_BAND][VECTORS] = {0}, tap[SF_WIDEST_WEAVE];
    prefetch_band(ahead, x, VECTORS);
    REPEAT(n, side + SF_BAND - 1) {
        vfloat samples[VECTORS];
        REPEAT(v, VECTORS)
            samples[v] = held(load_floats(in[n] + x + v * LANES));
        if (n < side)
            tap[n] = held(floats_of(taps[n]));
        REPEAT(r, SF_BAND)
            REPEAT(v, n >= r && n - r < side ? VECTORS : 0)
                total[r][v] = fused(tap[n - r], samples[v], total[r][v]);
    }
    store_all((target){(char *)lines, PITCH * sizeof *lines}, 0, total, SF_BAND, VECTORS);
}

SF_INLINE void sum_across(target out, ptrdiff_t x, const float *lines, const sf_separable *taps,
                          ptrdiff_t channels, int side) {
    vfloat total[SF_BAND][VECTORS];
    REPEAT(r, SF_BAND)
        REPEAT(v, VECTORS)
            total[r][v] = floats_of(taps->delta);
    REPEAT(i, side) {
        __asm__("" : "+r"(lines)); /* or loads that two taps share would wait on the stack */
        vfloat tap = held(floats_of(taps->row[i]));
        REPEAT(r, SF_BAND)
            REPEAT(v, VECTORS)
                total[r][v] = fused(tap, load_floats(lines + r * PITCH + v * LANES), total[r][v]);
        lines += channels;
    }
    store_all(out, 4 * x, total, SF_BAND, VECTORS);
}

/* The column pass leads by the halo and two more steps, as a load that straddles two fresh stores
 * would stall. After its first step, it moves back by `skew` to where its loads are aligned. */
SF_INLINE void weave_of(target out, const void *const *rows, int first, const sf_node *node,
                        target ahead, int side, int count) {
    _Alignas(SF_CACHE_LINE) float lines[SF_BAND][PITCH];
    const float *in[SF_WIDEST_WEAVE + SF_BAND - 1];
    const sf_separable taps = node->separable;
    const ptrdiff_t channels = sf_channels(&node->input->tensor), halo = (side - 1) * channels,
                    skew = (ptrdiff_t)(((uintptr_t)*rows / 4 + (uintptr_t)first) % LANES),
                    lead = sf_round_up(halo + skew, STEP) + 2 * STEP;
    REPEAT(n, side + SF_BAND - 1)
        in[n] = rows[n];
    for (ptrdiff_t x = -lead, at = -lead; x < count; x += STEP, at += STEP) {
        if (at == RUN) {
            for (int r = 0; r < SF_BAND; r++)
                for (ptrdiff_t i = 0; i < lead; i += LANES)
                    store_floats(lines[r] + i, held(load_floats(lines[r] + RUN + i)));
            at = 0;
        }
        ptrdiff_t from = SF_MAX(x + lead - skew, 0);
        if (from < count + halo)
            sum_down(*lines + at + skew + from - x, in, first + from, taps.column, ahead, side);
        if (x >= 0)
            sum_across(out, x, *lines + at + skew, &taps, channels, side);
    }
}

void FOR_ISA(sf_weave)(sf_rows out, const void *const *rows, int x, const sf_node *node,
                       sf_rows ahead, int count) {
#define SIDE(side) \
    case side: weave_of(target_of(out), rows, x, node, target_of(ahead), side, count); break
    switch (node->window.width) {
        SIDE(3);
        SIDE(5);
        SIDE(7);
        SIDE(9);
        SIDE(11);
        SIDE(13);
        SIDE(SF_WIDEST_WEAVE);
    default: break;
    }
}
