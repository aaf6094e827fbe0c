/* Dense filters on floats that have three rows or more. A load serves all four rows of a tile.
 *
 * The first rows of input reach only the upper rows of a tile, and the last only the lower ones, so
 * too few sums would be under way. Therefore the upper rows go on to the next tile while the lower
 * ones finish.
 */
#include "cpu/kernels/sums.h"

enum { VECTORS = REGISTERS == 32 ? 4 : LANES == 8 ? 3 : 2, TILE = VECTORS * LANES };

typedef vfloat tile[SF_BAND][VECTORS];

/* Adds one load to the rows `first` to `last`. `tap` is the one for row `last`. */
SF_INLINE void add_samples(tile total, const float *in, const float *tap, ptrdiff_t width,
                           int first, int last) {
    vfloat samples[VECTORS];
    REPEAT(v, VECTORS)
        samples[v] = held(load_floats(in + v * LANES));
    REPEAT(n, last - first + 1)
        REPEAT(v, VECTORS)
            total[last - n][v] =
                add_product(total[last - n][v], floats_of(tap[n * width]), samples[v]);
    __asm__ volatile("" ::: "memory"); /* or later loads would come first, and sums be spilled */
}

/* Adds row `n` of the input to the rows up to `n`, if `begins`. If `ends`, adds the row that is a
 * window further down to the others, which are a tile behind. */
SF_INLINE void add_rows(tile total, const void *const *rows, ptrdiff_t x, const sf_sums *sums,
                        ptrdiff_t n, int last, bool begins, bool ends) {
    const ptrdiff_t width = sums->width, spacing = sums->spacing;
    const float *upper = begins ? (const float *)rows[n] + x : NULL,
                *lower = ends ? (const float *)rows[n + sums->height] + x - TILE : NULL;
    const float *tap = sums->taps + (n - last) * width, *end = tap + width;
    const ptrdiff_t down = (sums->height + last - (SF_BAND - 1)) * width;
    do {
        if (begins) {
            add_samples(total, upper, tap, width, 0, last);
            upper += spacing;
            HIDE(upper);
        }
        if (ends) {
            add_samples(total, lower, tap + down, width, last + 1, SF_BAND - 1);
            lower += spacing;
            HIDE(lower);
        }
    } while (++tap < end);
}

SF_INLINE void start_row(tile total, int r, const sf_sums *sums) {
    REPEAT(v, VECTORS)
        total[r][v] = floats_of(sums->start);
}

SF_INLINE void store_row(target out, ptrdiff_t x, tile total, int r) {
    char *to = out.data + r * out.stride + 4 * x;
    HIDE(to);
    store_all((target){to, 0, out.past_cache}, 0, total[r], 1, VECTORS);
}

/* Row `n` starts the tile at `x` if `begins`, and the row below ends the tile before if `ends`. */
SF_INLINE void turn_row(tile total, target out, const void *const *rows, ptrdiff_t first,
                        ptrdiff_t x, const sf_sums *sums, int n, bool begins, bool ends) {
    if (begins)
        start_row(total, n, sums);
    add_rows(total, rows, first + x, sums, n, n, begins, ends);
    if (ends)
        store_row(out, x - TILE, total, n + 1);
}

/* Not a loop, which GCC would unroll too late to keep the tile in registers. */
SF_INLINE void turn(tile total, target out, const void *const *rows, ptrdiff_t first, ptrdiff_t x,
                    const sf_sums *sums, bool begins, bool ends) {
    turn_row(total, out, rows, first, x, sums, 0, begins, ends);
    turn_row(total, out, rows, first, x, sums, 1, begins, ends);
    turn_row(total, out, rows, first, x, sums, 2, begins, ends);
}

void FOR_ISA(sf_tall_dense)(sf_rows results, const void *const *rows, ptrdiff_t first,
                            ptrdiff_t count, const sf_sums *sums) {
    const target out = target_of(results);
    ptrdiff_t x = 0;
    tile total;
    turn(total, out, rows, first, x, sums, true, false);
    for (;;) {
        start_row(total, SF_BAND - 1, sums);
        REPEAT(line, (TILE + LINE_SAMPLES - 1) / LINE_SAMPLES)
            prefetch_line(target_of(sums->ahead), first + x + line * LINE_SAMPLES);
        for (ptrdiff_t n = SF_BAND - 1; n < sums->height; n++)
            add_rows(total, rows, first + x, sums, n, SF_BAND - 1, true, false);
        store_row(out, x, total, 0);
        if ((x += TILE) >= count)
            break;
        turn(total, out, rows, first, x, sums, true, true);
    }
    turn(total, out, rows, first, x, sums, false, true);
}
