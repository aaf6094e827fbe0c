/* Gaussians and boxes on f32, with both passes woven into one loop. The column pass waits for the
 * L2 cache and the row pass for its loads, so each fills the other's gaps. Both have the same
 * symmetric taps, which fit in registers. */
#include "cpu/kernels/sums.h"

enum {
    RUN = 144, /* samples, after which the lines' ends are moved to their fronts */

    /* The column pass leads by the halo and this much, as a load that straddles two fresh stores
     * would stall. */
    MARGIN = 32,
    MOST_LEAD = ((SF_WIDEST_WEAVE - 1) * SF_KERNEL_CHANNELS / LANES + 2) * LANES + MARGIN,
    PITCH = 256, /* so the lines fit a page, and no load looks like the address of a fresh store */
};

_Static_assert(MARGIN + 2 * LANES <= (int)SF_SQUARE_SLACK, "the lead must be readable");
_Static_assert(RUN + MOST_LEAD <= PITCH, "a line must hold a run and the lead");

/* One vector of each row, of each pass. */
SF_INLINE void sum_both(vfloat down[SF_BAND], const float *const *in, ptrdiff_t x,
                        vfloat across[SF_BAND], const float *lines, ptrdiff_t channels,
                        const vfloat *taps, int side) {
    REPEAT(n, side + SF_BAND - 1) {
        vfloat samples = held(load_floats(in[n] + x));
        REPEAT(r, SF_BAND) {
            if (n >= r && n - r < side)
                down[r] = fused(taps[n - r], samples, down[r]);
            if (n >= 1 && n <= side)
                across[r] = fused(taps[n - 1], load_floats(lines + r * PITCH), across[r]);
        }
        lines += n ? channels : 0;
        REPEAT(r, SF_BAND) /* or the compiler would part the passes again */
            down[r] = held(down[r]), across[r] = held(across[r]);
    }
}

SF_INLINE void subtract(vfloat across[SF_BAND], const sf_sums *sums, ptrdiff_t x) {
    REPEAT(r, SF_BAND) {
        vfloat other = load_floats(sums->others[r] + x);
        across[r] = sums->ending == SF_OTHER_LESS_SUM ? other - across[r] : across[r] - other;
    }
}

/* Parts of lines from several rows would push each other out of the buffers that combine them. */
SF_INLINE void stream_whole_lines(target out, ptrdiff_t at, const vfloat sums[SF_BAND],
                                  vfloat waiting[SF_BAND][LINE_VECTORS]) {
    const size_t part = (size_t)at / VECTOR_BYTES % LINE_VECTORS;
    REPEAT(r, SF_BAND)
        waiting[r][part] = sums[r];
    if (part == LINE_VECTORS - 1)
        store_all(out, at + VECTOR_BYTES - SF_CACHE_LINE, waiting, SF_BAND, LINE_VECTORS);
}

/* After its first vector, the column pass moves back by `skew`, to where its loads are aligned. */
SF_INLINE void weave_of(target out, const void *const *rows, ptrdiff_t first, ptrdiff_t count,
                        const sf_sums *sums, int side) {
    const target ahead = target_of(sums->ahead);
    const bool subtracts = sums->ending;
    _Alignas(SF_CACHE_LINE) float lines[SF_BAND][PITCH];
    const float *in[SF_WIDEST_WEAVE + SF_BAND - 1], delta = sums->start;
    const ptrdiff_t channels = sums->spacing,
                    skew = (ptrdiff_t)(((uintptr_t)*rows / 4 + (uintptr_t)first) % LANES),
                    lead = sf_round_up((side - 1) * channels + skew, LANES) + MARGIN;
    vfloat taps[SF_WIDEST_WEAVE], waiting[SF_BAND][LINE_VECTORS];
    REPEAT(i, side / 2 + 1)
        taps[i] = taps[side - 1 - i] = floats_of(sums->taps[i]);
    REPEAT(n, side + SF_BAND - 1)
        in[n] = (const float *)rows[n] + first;
    for (ptrdiff_t x = 0; x < lead; x += LANES) {
        vfloat down[SF_BAND] = {0};
        ptrdiff_t from = SF_MAX(x - skew, 0);
        REPEAT(r, SF_BAND) {
            REPEAT(n, side)
                down[r] = fused(taps[n], load_floats(in[r + n] + from), down[r]);
            store_floats(lines[r] + skew + from, down[r]);
        }
    }
    for (ptrdiff_t x = 0, at = 0; x < count; x += LANES, at += LANES) {
        if (at == RUN) {
            for (int r = 0; r < SF_BAND; r++)
                for (ptrdiff_t i = 0; i < lead; i += LANES)
                    store_floats(lines[r] + i, held(load_floats(lines[r] + RUN + i)));
            at = 0;
        }
        if (x % LINE_SAMPLES == 0)
            prefetch_line(ahead, first + x);
        vfloat down[SF_BAND] = {0}, across[SF_BAND];
        REPEAT(r, SF_BAND)
            across[r] = floats_of(delta);
        sum_both(down, in, x + lead - skew, across, *lines + at + skew, channels, taps, side);
        store_all((target){(char *)lines, sizeof *lines}, 4 * (at + lead), down, SF_BAND, 1);
        if (subtracts)
            subtract(across, sums, x);
        if (out.past_cache)
            stream_whole_lines(out, 4 * x, across, waiting);
        else
            store_all(out, 4 * x, across, SF_BAND, 1);
    }
}

void FOR_ISA(sf_weave)(sf_rows out, const void *const *rows, ptrdiff_t x, ptrdiff_t count,
                       const sf_sums *sums) {
#define SIDE(side) \
    case side: weave_of(target_of(out), rows, x, count, sums, side); break
    switch (sums->width) {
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
