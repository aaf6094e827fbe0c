/* The two steps from grey bytes to their structure tensor. */
#pragma once

#include "cpu/corners.h"
#include "cpu/kernels/narrow.h"

static void find_slopes(sf_slopes *out, const void *const *rows, int left, int count) {
    const uint8_t *in[SF_SLOPE_ROWS + 2];
    REPEAT(j, SF_COUNT(in))
        in[j] = (const uint8_t *)rows[j] + left;
    for (ptrdiff_t x = 0; x < sf_round_up(count, LANES) + LANES; x += 2 * LANES) {
        vshort rise[SF_COUNT(in)], smooth[SF_COUNT(in)];
        REPEAT(j, SF_COUNT(in)) {
            const vshort before = (vshort)load_as_words(in[j] + x),
                         centre = (vshort)load_as_words(in[j] + x + 1),
                         after = (vshort)load_as_words(in[j] + x + 2);
            rise[j] = after - before;
            smooth[j] = before + after + (centre + centre);
            if (j < 2)
                continue;
            store_ints(out->rows[j - 2][0] + x,
                       (vint)((rise[j - 2] + rise[j - 1]) + (rise[j - 1] + rise[j])));
            store_ints(out->rows[j - 2][1] + x, (vint)(smooth[j] - smooth[j - 2]));
        }
    }
}

SF_INLINE void sum_products_down(sf_slope_moments *out, const sf_slopes *in, const float *column,
                                 int count) {
    const vfloat taps[] = {floats_of(column[0]), floats_of(column[1]), floats_of(column[2])};
    for (ptrdiff_t x = 0; x < count; x += LANES) {
        vfloat sums[SF_BAND][SF_MOMENTS] = {0};
        REPEAT(j, SF_SLOPE_ROWS) {
            const vfloat dx = to_floats(load_s16(in->rows[j][0] + x)),
                         dy = to_floats(load_s16(in->rows[j][1] + x));
            REPEAT(m, SF_MOMENTS) {
                const vfloat product = (m < 2 ? dx : dy) * (m ? dy : dx);
                REPEAT(n, 3)
                    if (j - n >= 0 && j - n < SF_BAND)
                        sums[j - n][m] = held(fused(taps[n], product, sums[j - n][m]));
                if (j >= 2)
                    store_floats(out->rows[j - 2][m] + x, sums[j - 2][m]);
            }
        }
    }
}

static void find_moments(sf_slope_moments *out, const sf_slopes *in, const sf_separable *filter,
                         int count) {
    sum_products_down(out, in, filter->column, (int)sf_round_up(count, LANES) + 2);
    const vfloat taps[] = {floats_of(filter->row[0]), floats_of(filter->row[1]),
                           floats_of(filter->row[2])};
    for (ptrdiff_t x = 0; x < count; x += LANES)
        REPEAT(i, SF_BAND * SF_MOMENTS) {
            float *at = out->rows[i / SF_MOMENTS][i % SF_MOMENTS] + x;
            vfloat sum = {0};
            REPEAT(n, 3)
                sum = fused(taps[n], load_floats(at + n), sum);
            store_floats(at, sum);
        }
}
