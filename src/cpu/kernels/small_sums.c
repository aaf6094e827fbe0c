/* The smallest filters on floats, whose taps stay in registers. */
#include "cpu/kernels/sums.h"

_Static_assert(SF_WIDEST_SLIDING <= LANES + 1, "two vectors must hold the windows of one");

void FOR_ISA(sf_dense_3x3)(sf_rows results, const void *const *rows, ptrdiff_t first,
                           ptrdiff_t count, const sf_sums *sums) {
    enum { SIDE = 3 };
    const target out = target_of(results), ahead = target_of(sums->ahead);
    const ptrdiff_t spacing = sums->spacing;
    const volatile vfloat start = floats_of(sums->start); /* AVX2 has no register left for it */
    const float *in[SIDE + SF_BAND - 1];
    vfloat taps[SIDE * SIDE];
    REPEAT(i, SIDE * SIDE)
        taps[i] = floats_of(sums->taps[i]);
    REPEAT(n, SIDE + SF_BAND - 1)
        in[n] = (const float *)rows[n] + first;
    for (ptrdiff_t x = 0; x < count; x += LINE_SAMPLES) {
        vfloat total[SF_BAND][LINE_VECTORS];
        prefetch_line(ahead, first + x);
        REPEAT(n, SIDE + SF_BAND - 1) {
            const float *at = in[n] + x;
            __asm__("" : "+r"(at));
            if (n < SF_BAND)
                REPEAT(v, LINE_VECTORS)
                    total[n][v] = start;
            REPEAT(i, SIDE * LINE_VECTORS) {
                const int tap = i / LINE_VECTORS, v = i % LINE_VECTORS;
                const vfloat samples = load_floats(at + tap * spacing + v * LANES);
                REPEAT(r, SF_BAND)
                    if (n >= r && n - r < SIDE)
                        total[r][v] = add_product(total[r][v], taps[(n - r) * SIDE + tap], samples);
            }
            if (n >= SIDE - 1)
                store_all(out, (n - SIDE + 1) * out.stride + 4 * x, total[n - SIDE + 1], 1,
                          LINE_VECTORS);
        }
    }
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

/* Both passes at once: the column sums stay in registers, and the row pass slides along them. */
SF_INLINE void slide(target out, const void *const *rows, ptrdiff_t first, ptrdiff_t count,
                     const sf_sums *sums, int side) {
    const target ahead = target_of(sums->ahead);
    const float *in[SF_WIDEST_SLIDING + SF_BAND - 1], delta = sums->start;
    float column[SF_WIDEST_SLIDING], row[SF_WIDEST_SLIDING];
    vfloat low[SF_BAND], high[SF_BAND];
    REPEAT(i, side)
        column[i] = sums->column[i], row[i] = sums->taps[i];
    REPEAT(n, side + SF_BAND - 1)
        in[n] = (const float *)rows[n] + first;
    sum_columns(low, in, 0, column, side);
    for (ptrdiff_t x = 0; x < count; x += LANES) {
        vfloat total[SF_BAND];
        if (x % LINE_SAMPLES == 0)
            prefetch_line(ahead, first + x);
        sum_columns(high, in, x + LANES, column, side);
        REPEAT(r, SF_BAND) {
            total[r] = floats_of(delta);
            REPEAT(i, side)
                total[r] = fused(floats_of(row[i]), pick_lanes(low[r], high[r], lane_numbers() + i),
                                 total[r]);
            low[r] = high[r];
        }
        store_all(out, 4 * x, total, SF_BAND, 1);
    }
}

void FOR_ISA(sf_slide)(sf_rows out, const void *const *rows, ptrdiff_t x, ptrdiff_t count,
                       const sf_sums *sums) {
    if (sums->width == 3)
        slide(target_of(out), rows, x, count, sums, 3);
    else
        slide(target_of(out), rows, x, count, sums, 5);
}
