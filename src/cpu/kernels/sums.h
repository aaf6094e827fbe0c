/* Weighted sums of f32 rows: both passes of separable filters, dense filters, resampling. */
#pragma once

#include <math.h>

#include "cpu/kernels/common.h"

enum {
    ROW_VECTORS = 8,                         /* enough to hide the latency of two FMA units */
    BAND_VECTORS = REGISTERS == 32 ? 4 : 3, /* for each row of a band */
};

static void sum_row(float *out, const void *const *rows, const sf_sum *sum, int count) {
    const sf_sum s = *sum;
    for (ptrdiff_t x = 0; x < count; x += ROW_VECTORS * LANES) {
        vfloat total[ROW_VECTORS];
        REPEAT(v, ROW_VECTORS)
            total[v] = floats_of(s.start);
        const float *tap = s.taps;
        for (int j = 0; j < s.height; j++) {
            const float *in = (const float *)rows[j] + x;
            for (const float *end = tap + s.width; tap < end; tap++, in += s.spacing)
                REPEAT(v, ROW_VECTORS)
                    total[v] = fused(floats_of(*tap), load_floats(in + v * LANES), total[v]);
        }
        REPEAT(v, ROW_VECTORS)
            store_floats(out + x + v * LANES, total[v]);
    }
}

/* Adds input row `n` to output rows `first` to `last`, loading it once for all of them. */
SF_INLINE void add_row(vfloat total[SF_BAND][BAND_VECTORS], const float *in, const sf_sum *sum,
                       int width, int n, int first, int last) {
    for (int i = 0; i < width; i++, in += sum->spacing) {
        vfloat samples[BAND_VECTORS];
        REPEAT(v, BAND_VECTORS)
            samples[v] = load_floats(in + v * LANES);
        REPEAT(r, SF_BAND) {
            if (r < first || r > last)
                continue;
            vfloat tap = floats_of(sum->taps[(ptrdiff_t)(n - r) * width + i]);
            REPEAT(v, BAND_VECTORS)
                total[r][v] = fused(tap, samples[v], total[r][v]);
        }
    }
}

SF_INLINE void sum_band_of(sf_rows out, const void *const *rows, sf_sum sum, int width, int count) {
    for (ptrdiff_t x = 0; x < count; x += BAND_VECTORS * LANES) {
        vfloat total[SF_BAND][BAND_VECTORS];
        REPEAT(r, SF_BAND)
            REPEAT(v, BAND_VECTORS)
                total[r][v] = floats_of(sum.start);
        REPEAT(n, SF_BAND - 1)
            add_row(total, (const float *)rows[n] + x, &sum, width, n, 0, n);
        for (int n = SF_BAND - 1; n < sum.height; n++)
            add_row(total, (const float *)rows[n] + x, &sum, width, n, 0, SF_BAND - 1);
        REPEAT(n, SF_BAND - 1)
            add_row(total, (const float *)rows[sum.height + n] + x, &sum, width, sum.height + n,
                    n + 1, SF_BAND - 1);
        REPEAT(r, SF_BAND)
            REPEAT(v, BAND_VECTORS)
                store_floats((float *)sf_row(out, r) + x + v * LANES, total[r][v]);
    }
}

static void sum_band(sf_rows out, const void *const *rows, const sf_sum *sum, int count) {
    if (sum->height < SF_BAND - 1)
        for (int r = 0; r < SF_BAND; r++)
            sum_row(sf_row(out, r), rows + r, sum, count);
    else if (sum->width == 1)
        sum_band_of(out, rows, *sum, 1, count);
    else
        sum_band_of(out, rows, *sum, sum->width, count);
}

static void sharpen(float *blurred, const float *original, float amount, int count) {
    for (ptrdiff_t x = 0; x < count; x += LANES) {
        vfloat v = load_floats(original + x);
        store_floats(blurred + x, fused(floats_of(amount), v - load_floats(blurred + x), v));
    }
}

/* A pixel is computed as `lanes` samples; the next pixel overwrites any that were too many. */
SF_INLINE void resample_pixels(float *restrict out, const float *restrict in, int in_x,
                               const sf_axis *axis, int out_x, int pixels, int channels, int lanes) {
    const float *weights = axis->weights + (ptrdiff_t)out_x * axis->taps;
    for (const sf_span *span = axis->spans + out_x, *end = span + pixels; span < end; span++) {
        const float *from = in + (ptrdiff_t)(span->first - in_x) * channels;
        float total[SF_MAX_CHANNELS] = {-0.0f, -0.0f, -0.0f, -0.0f};
        for (int n = 0; n < span->count; n++, from += channels)
            REPEAT(c, lanes)
                total[c] = fmaf(weights[n], from[c], total[c]);
        memcpy(out, total, (size_t)lanes * sizeof *total);
        out += channels;
        weights += axis->taps;
    }
}

static void resample_row(float *out, const float *in, int in_x, const sf_axis *axis, int out_x,
                         int pixels, int channels) {
    if (channels == 1)
        resample_pixels(out, in, in_x, axis, out_x, pixels, 1, 1);
    else
        resample_pixels(out, in, in_x, axis, out_x, pixels, channels, SF_MAX_CHANNELS);
}
