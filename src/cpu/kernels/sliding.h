/* The smallest separable filters on one channel of f32, in a single pass: the column sums stay in
 * registers, and the row pass slides along them. */
#pragma once

#include "cpu/kernels/sums.h"

_Static_assert(SF_WIDEST_SLIDING <= LANES + 1, "two vectors must hold the windows of one");

/* The lanes of `low` from `shift` on, and then those of `high`. Clang finds the shuffle itself. */
SF_INLINE vfloat slid(vfloat low, vfloat high, int shift) {
    vint from = {0};
    REPEAT(i, LANES)
        from[i] = i;
    from += shift;
#if defined(__clang__)
    vfloat result = {0};
    REPEAT(i, LANES)
        result[i] = from[i] < LANES ? low[from[i]] : high[from[i] - LANES];
    return result;
#else
    return (vfloat)__builtin_shuffle((vint)low, (vint)high, from);
#endif
}

SF_INLINE void sum_columns(vfloat sums[SF_BAND], const float *const *in, ptrdiff_t x,
                           const float *taps, int side) {
    REPEAT(r, SF_BAND)
        sums[r] = (vfloat){0};
    REPEAT(n, side + SF_BAND - 1) {
        vfloat samples = held(load_floats(in[n] + x));
        REPEAT(r, SF_BAND)
            if (n >= r && n - r < side)
                sums[r] = fused(floats_of(taps[n - r]), samples, sums[r]);
    }
}

SF_INLINE void slide_along(target out, const void *const *rows, int first, const sf_separable *taps,
                           target ahead, int side, int count) {
    const float *in[SF_WIDEST_SLIDING + SF_BAND - 1], delta = taps->delta;
    float column[SF_WIDEST_SLIDING], row[SF_WIDEST_SLIDING];
    vfloat low[SF_BAND], high[SF_BAND];
    REPEAT(i, side)
        column[i] = taps->column[i], row[i] = taps->row[i];
    REPEAT(n, side + SF_BAND - 1)
        in[n] = (const float *)rows[n] + first;
    sum_columns(low, in, 0, column, side);
    for (ptrdiff_t x = 0; x < count; x += LANES) {
        vfloat total[SF_BAND];
        if (4 * x % SF_CACHE_LINE == 0)
            prefetch_band(ahead, first + x, 1);
        sum_columns(high, in, x + LANES, column, side);
        REPEAT(r, SF_BAND) {
            total[r] = floats_of(delta);
            REPEAT(i, side)
                total[r] = fused(floats_of(row[i]), slid(low[r], high[r], i), total[r]);
            low[r] = high[r];
        }
        store_all(out, 4 * x, total, SF_BAND, 1);
    }
}

static void sliding_band(sf_rows out, const void *const *rows, int x, const sf_node *node,
                         sf_rows ahead, const sf_difference *difference, int count) {
    (void)difference;
    if (node->window.width == 3)
        slide_along(target_of(out), rows, x, &node->separable, target_of(ahead), 3, count);
    else
        slide_along(target_of(out), rows, x, &node->separable, target_of(ahead), 5, count);
}
