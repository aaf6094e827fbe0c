/* Weighted sums of f32 rows: both passes of separable filters, and dense filters. */
#pragma once

#include "cpu/kernels/common.h"

enum {
    ROW_VECTORS = 8, /* enough to hide the latency of two FMA units */
    MOST_HELD_TAPS = 9,
    LINE_VECTORS = REGISTERS == 32 ? 8 : 12,
    BAND_VECTORS = REGISTERS == 32 ? 4 : 3, /* for each row of a band */
};

static void sum_rows(sf_rows out, const void *const *rows, int from, const sf_sum *sum, int count) {
    const sf_sum s = *sum;
    for (ptrdiff_t x = 0; x < count; x += ROW_VECTORS * LANES) {
        vfloat total[ROW_VECTORS];
        REPEAT(v, ROW_VECTORS)
            total[v] = floats_of(s.start);
        const float *tap = s.taps;
        for (int j = 0; j < s.height; j++) {
            const float *in = (const float *)rows[j] + from + x;
            for (const float *end = tap + s.width; tap < end; tap++, in += s.spacing)
                REPEAT(v, ROW_VECTORS)
                    total[v] = fused(floats_of(*tap), load_floats(in + v * LANES), total[v]);
        }
        store_all(target_of(out), 4 * x, total, 1, ROW_VECTORS);
    }
}

SF_INLINE void sum_along(target out, sf_line line, const sf_sum *sum, ptrdiff_t x, int vectors) {
    vfloat total[LINE_VECTORS];
    REPEAT(v, vectors)
        total[v] = floats_of(sum->start);
    for (ptrdiff_t i = 0, at = 4 * x; i < sum->width; i++, at += 4 * (ptrdiff_t)sum->spacing) {
        REPEAT(v, vectors)
            total[v] =
                fused(floats_of(sum->taps[i]), load_floats(vector_at(line, at, v)), total[v]);
    }
    store_all(out, 4 * x, total, 1, vectors);
}

/* The last rounds are shorter, and step back over done samples rather than pass the end. */
static void sum_line(sf_rows out, sf_line line, const sf_sum *sum, int count) {
    enum { LAST_VECTORS = LINE_VECTORS - 4, LAST = LAST_VECTORS * LANES };
    _Static_assert(LAST <= (int)SF_EXACT_LINE, "a line that long must hold a last round");
    const sf_sum s = *sum;
    ptrdiff_t x = 0;
    for (; x + LINE_VECTORS * LANES <= count; x += LINE_VECTORS * LANES)
        sum_along(target_of(out), line, &s, x, LINE_VECTORS);
    for (; x < count; x += LAST)
        sum_along(target_of(out), line, &s, sf_clamp(count - LAST, 0, x), LAST_VECTORS);
}

/* Adds input row `n` to output rows `first` to `last`, loading it once for all of them. */
SF_INLINE void add_row(vfloat total[SF_BAND][BAND_VECTORS], const float *in, const sf_sum *sum,
                       int width, int n, int first, int last) {
    for (int i = 0; i < width; i++, in += sum->spacing) {
        vfloat samples[BAND_VECTORS];
        REPEAT(v, BAND_VECTORS)
            samples[v] = held(load_floats(in + v * LANES));
        REPEAT(r, SF_BAND) {
            if (r < first || r > last)
                continue;
            vfloat tap = floats_of(sum->taps[(ptrdiff_t)(n - r) * width + i]);
            REPEAT(v, BAND_VECTORS)
                total[r][v] = fused(tap, samples[v], total[r][v]);
        }
    }
}

SF_INLINE void sum_band_of(target out, ptrdiff_t twin, const void *const *rows, ptrdiff_t x,
                           sf_sum sum, int width, int count) {
    for (ptrdiff_t end = x + count; x < end;
         x += BAND_VECTORS * LANES, out.data += BAND_VECTORS * VECTOR_BYTES) {
        vfloat total[SF_BAND][BAND_VECTORS];
        prefetch_band(target_of(sum.ahead), x, BAND_VECTORS);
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
        store_all(out, 0, total, SF_BAND, BAND_VECTORS);
        if (twin)
            store_all(out, twin, total, SF_BAND, BAND_VECTORS);
    }
}

/* As sum_band_of(), for a size whose taps fit in registers. */
SF_INLINE void small_band_of(target out, ptrdiff_t twin, const void *const *rows, ptrdiff_t from,
                             sf_sum sum, int width, int height, int count) {
    vfloat taps[MOST_HELD_TAPS];
    const float *in[MOST_HELD_TAPS + SF_BAND - 1];
    REPEAT(i, width * height)
        taps[i] = floats_of(sum.taps[i]);
    REPEAT(n, height + SF_BAND - 1)
        in[n] = (const float *)rows[n] + from;
    for (ptrdiff_t x = 0; x < count; x += LANES) {
        vfloat total[SF_BAND];
        if (4 * x % SF_CACHE_LINE == 0)
            prefetch_band(target_of(sum.ahead), from + x, 1);
        REPEAT(r, SF_BAND)
            total[r] = floats_of(sum.start);
        REPEAT(n, height + SF_BAND - 1) {
            REPEAT(i, width) {
                vfloat samples = held(load_floats(in[n] + x + (ptrdiff_t)i * sum.spacing));
                REPEAT(r, SF_BAND)
                    if (n >= r && n - r < height)
                        total[r] = fused(taps[(n - r) * width + i], samples, total[r]);
            }
        }
        store_all(out, 4 * x, total, SF_BAND, 1);
        if (twin)
            store_all(out, 4 * x + twin, total, SF_BAND, 1);
    }
}

static void sum_band(sf_rows out, const void *const *rows, int x, const sf_sum *sum, int count) {
    if (sum->height < SF_BAND - 1)
        for (int r = 0; r < SF_BAND; r++)
            sum_rows(sf_rows_from(out, r), rows + r, x, sum, count);
    else if (sum->width == 3 && sum->height == 3)
        small_band_of(target_of(out), 0, rows, x, *sum, 3, 3, count);
    else
        sum_band_of(target_of(out), 0, rows, x, *sum, sum->width, count);
}

static void column_band(sf_rows lines, ptrdiff_t twin, const void *const *rows, int x,
                        const sf_sum *sum, int count) {
    target out = {lines.data, lines.stride, false};
    /* This changes nothing, but tells the compiler whether there is a twin. */
    twin = USES_TWINS ? twin | VECTOR_BYTES : 0;
    switch (sum->height) {
    case 1: small_band_of(out, twin, rows, x, *sum, 1, 1, count); break;
    case 2: small_band_of(out, twin, rows, x, *sum, 1, 2, count); break;
    case 3: small_band_of(out, twin, rows, x, *sum, 1, 3, count); break;
    case 5: small_band_of(out, twin, rows, x, *sum, 1, 5, count); break;
    case 7: small_band_of(out, twin, rows, x, *sum, 1, 7, count); break;
    default: sum_band_of(out, twin, rows, x, *sum, 1, count);
    }
}

static void sharpen(float *blurred, const float *original, float amount, int count) {
    for (ptrdiff_t x = 0; x < count; x += LANES) {
        vfloat v = load_floats(original + x);
        store_floats(blurred + x, fused(floats_of(amount), v - load_floats(blurred + x), v));
    }
}
