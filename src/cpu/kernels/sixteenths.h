/* Enlarging bytes with two taps each way that are whole sixteenths, as linear ones are for 2, 4 and
 * 8. Floats would hold every sum exactly, and so do words. */
#pragma once

#include "cpu/resample.h"
#include "cpu/simd/pairs.h"

SF_INLINE vword weigh_neighbours(vint v, vint weights) {
#if defined(MM)
    return (vword)MM(maddubs_epi16)((native)v, (native)weights);
#else
    return ((vword)v & 0xff) * ((vword)weights & 0xff) + ((vword)v >> 8) * ((vword)weights >> 8);
#endif
}

/* The row pass for a vector of outputs. */
SF_INLINE wide_words sum_along(const char *row, const int32_t *firsts, const vint orders[2],
                               const vint weights[2]) {
    const vint groups = load_groups_at(row, firsts);
    return (wide_words){weigh_neighbours(shuffle_groups(groups, orders[0]), weights[0]),
                        weigh_neighbours(shuffle_groups(groups, orders[1]), weights[1])};
}

/* Ties go to even: only they are 1 short of a carry. */
SF_INLINE vshort blend_words(vword upper, vword lower, vword below) {
    const vword sum = (upper << 4) + 127 + (lower - upper) * below;
    return (vshort)((sum + (sum >> 8 & 1)) >> 8);
}

static void sum_sixteenths(sf_rows to, const sf_blended_rows *rows, const sf_sixteenths *table,
                           ptrdiff_t first, int count) {
    const sf_sixteenths t = *table;
    const sf_blended_rows in = *rows;
    const target out = target_of(to);
    vword below[SF_BAND];
    REPEAT(r, SF_BAND)
        below[r] = in.below[r] + (vword){0};
    for (ptrdiff_t x = first; x < first + count; x += VECTOR_BYTES) {
        const int32_t *firsts = t.firsts + (size_t)x / 4;
        const vint orders[] = {load_ints(t.orders[0] + x), load_ints(t.orders[1] + x)},
                   weights[] = {load_ints(t.weights[0] + x), load_ints(t.weights[1] + x)};
        wide_words upper, lower = sum_along(in.top, firsts, orders, weights);
        REPEAT(r, SF_BAND) {
            if (!r || in.next[r]) {
                upper = lower;
                lower = sum_along(in.next[r], firsts, orders, weights);
                __builtin_prefetch(in.next[r] + in.ahead + *firsts, 0, 2);
            }
            store_ints(out.data + r * out.stride + (x - first),
                       narrow_groups(blend_words(upper.low, lower.low, below[r]),
                                     blend_words(upper.high, lower.high, below[r])));
        }
    }
}
