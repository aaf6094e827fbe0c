/* Weighted sums of rows of floats, in tiles that stay in registers. */
#include "cpu/kernels/sums.h"

enum { VECTORS = REGISTERS == 32 ? 8 : LANES == 8 ? 6 : 4, TILE = VECTORS * LANES };

_Static_assert(TILE <= (int)SF_WIDEST_TILE && TILE % LINE_SAMPLES == 0, "tiles must fit");

typedef vfloat tile[2][VECTORS];

/* Adds a row of input to the tile's rows `first` to `last`. `tap` is its first for row `last`. */
SF_INLINE void add_row(tile total, const float *in, const float *tap, ptrdiff_t width,
                       ptrdiff_t spacing, int first, int last) {
    const float *end = tap + width;
    do {
        HIDE(in);
        REPEAT(v, VECTORS) {
            const vfloat samples = load_floats(in + v * LANES);
            for (int r = first; r <= last; r++)
                total[r][v] = add_product(total[r][v], floats_of(tap[(last - r) * width]), samples);
        }
        in += spacing;
    } while (++tap < end);
}

SF_INLINE void sum_tile(tile total, const void *const *rows, ptrdiff_t x, const sf_sums *sums,
                        ptrdiff_t width) {
    const float *tap = sums->taps;
    const void *const *last = rows + sums->height;
    const ptrdiff_t spacing = sums->spacing;
    REPEAT(n, 2 * VECTORS)
        total[n / VECTORS][n % VECTORS] = floats_of(sums->start);
    add_row(total, (const float *)*rows + x, tap, width, spacing, 0, 0);
    while (++rows < last) {
        add_row(total, (const float *)*rows + x, tap, width, spacing, 0, 1);
        tap += width;
        HIDE(tap);
    }
    add_row(total, (const float *)*last + x, tap, width, spacing, 1, 1);
}

/* Swaps every second run of so many samples of the upper row with the run before it of the lower.
 */
SF_INLINE void transpose(tile total, int run) {
    const vint lane = lane_numbers(), is_second = (lane & run) != 0;
    REPEAT(v, VECTORS) {
        const vfloat upper = total[0][v], lower = total[1][v];
        if (run == LANES) {
            if (v % 2)
                total[0][v] = total[1][v - 1], total[1][v - 1] = upper;
        } else if (LANES == 8) { /* AVX2 has no such shuffle of two, but its blends cost little */
            const vint blend = lane + (is_second & LANES);
            const vfloat moved = held(pick_lanes(lower, upper, blend)),
                         swapped = held(pick_lanes(moved, moved, lane ^ run));
            total[0][v] = pick_lanes(upper, swapped, blend);
            total[1][v] = pick_lanes(swapped, lower, blend);
        } else {
            const vint from = lane + (is_second & (LANES - run));
            total[0][v] = pick_lanes(upper, lower, from);
            total[1][v] = pick_lanes(upper, lower, from + run);
        }
    }
}

/* With three channels, the second row of sums is three samples on from the first, and not one. */
SF_INLINE void delay(vfloat row[VECTORS], float *latest) {
    vfloat before = load_floats(latest);
    store_floats(latest, row[VECTORS - 1]);
    REPEAT(v, VECTORS) {
        const vfloat own = row[v];
        row[v] = pick_lanes(before, own, lane_numbers() + LANES - 2);
        before = own;
    }
}

SF_INLINE void end_row(vfloat row[VECTORS], const float *others, const sf_sums *sums) {
    HIDE(others);
    if (sums->ending == SF_SUM_LESS_OTHER) {
        REPEAT(v, VECTORS)
            row[v] -= load_floats(others + v * LANES);
        return;
    }
    REPEAT(v, VECTORS)
        row[v] = load_floats(others + v * LANES) - row[v];
    if (sums->ending == SF_SHARPENED)
        REPEAT(v, VECTORS)
            row[v] = fused(floats_of(sums->amount), row[v], load_floats(others + v * LANES));
}

/* The tile of rows `r` and the next, `x` samples after the first. */
SF_INLINE void sum_two_rows(target out, const void *const *rows, ptrdiff_t first, ptrdiff_t x,
                            int r, const sf_sums *sums, int channels) {
    tile total;
    const target ahead = target_of(sums->ahead);
    for (int n = r; n < r + 2 && ahead.data; n++) {
        const char *later = ahead.data + n * ahead.stride + 4 * (first + x);
        REPEAT(line, VECTORS / LINE_VECTORS)
            __builtin_prefetch(later + line * SF_CACHE_LINE, 0, 2);
    }
    sum_tile(total, rows + (r ? sums->lower_row : 0), first + x + (r ? sums->lower_x : 0), sums,
             channels ? 1 : sums->width);
    if (channels == 3)
        delay(total[1], sums->delayed[r / 2]);
    if (channels)
        transpose(total, channels == 3 ? 1 : channels);
    if (sums->ending)
        REPEAT(n, 2)
            end_row(total[n], sums->others[r + n] + x, sums);
    char *to[] = {out.data + r * out.stride + 4 * x, out.data + (r + 1) * out.stride + 4 * x};
    HIDE(to[0]);
    HIDE(to[1]);
    REPEAT(n, 2)
        store_all((target){to[n], 0, out.past_cache}, 0, total[n], 1, VECTORS);
}

#define DEFINE(name, channels)                                                               \
    static void name(sf_rows out, const void *const *rows, ptrdiff_t first, ptrdiff_t count, \
                     const sf_sums *sums) {                                                  \
        for (ptrdiff_t x = 0; x < count; x += TILE) {                                        \
            sum_two_rows(target_of(out), rows, first, x, 0, sums, channels);                 \
            sum_two_rows(target_of(out), rows, first, x, 2, sums, channels);                 \
        }                                                                                    \
    }

DEFINE(dense, 0)
DEFINE(by_samples, 1)
DEFINE(by_pairs, 2)
DEFINE(by_triples, 3)
DEFINE(by_quads, 4)

static void move(sf_rows rows, ptrdiff_t from, ptrdiff_t count) {
    for (ptrdiff_t x = 0; x < count; x += LANES)
        REPEAT(r, SF_BAND) {
            float *to = (float *)sf_row(rows, r) + x;
            store_floats(to, load_floats(to + from));
        }
}

const sf_sum_kernels FOR_ISA(sf_sum_kernels) = {TILE,
                                                dense,
                                                FOR_ISA(sf_tall_dense),
                                                {NULL, by_samples, by_pairs, by_triples, by_quads},
                                                FOR_ISA(sf_dense_3x3),
                                                FOR_ISA(sf_slide),
                                                FOR_ISA(sf_weave),
                                                move};
