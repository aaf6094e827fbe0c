/* Linear warps of bytes, which mix in words: see SF_WARP_STEPS. */
#pragma once

#include "cpu/kernels/warp_rows.h"

enum { STEP_BITS = 15, FRACTION = SF_WARP_STEPS - 1 };

/* Each word of `top` and `bottom` has two neighbouring samples. */
SF_INLINE vshort mix_pairs(vint top, vint bottom, vshort across, vshort down) {
    enum { UNIT = SF_WARP_UNIT };
    const vshort upper =
                     weigh_pairs(top, UNIT, 0) + scale_words(weigh_pairs(top, -UNIT, UNIT), across),
                 lower = weigh_pairs(bottom, UNIT, 0) +
                         scale_words(weigh_pairs(bottom, -UNIT, UNIT), across);
    return scale_words(upper + scale_down(lower - upper, down), shorts_of(SF_WARP_STEPS / UNIT));
}

/* Bytes for shuffle_groups(): `first` in the first half of each group and `second` in the other. */
SF_INLINE vint by_halves(int32_t first, int32_t second) {
    return first + ((lane_numbers() % 4 > 1) & (second - first));
}

/* ---- With loads for each pixel ---- */

/* A pixel's two taps in a row come with one load, and take four words, whatever its channels. */
SF_INLINE void mix_colours(int channels, char *out, source from, const places *places, int count) {
    const vint pairs = by_halves(0, 0x08080808) + lane_numbers() % 2 * 0x02020202 + 0x01010000 +
                       channels * 0x01000100;
    vint narrow[TILE / LANES];
    for (int x = 0; x < sf_round_up(count, ROUND); x += LANES) {
        vshort halves[2];
        REPEAT(h, 2) {
            const int32_t *at = places->at + x + 2 * h;
            const vint own = by_halves(0x01000100, 0x05040504) + h * 0x08080808;
            vint rows[2];
            vshort fractions[2];
            REPEAT(i, 2) {
                const char *row = from.base + i * from.pitch;
                rows[i] = shuffle_groups(gather_halves(row, at), pairs);
                fractions[i] = (vshort)shuffle_groups(load_ints(places->steps[i] + x), own);
            }
            halves[h] = mix_pairs(rows[0], rows[1], fractions[0], fractions[1]);
        }
        put_pixels(out, narrow, x, narrow_groups(halves[0], halves[1]), channels);
    }
    store_narrow(out, narrow, channels, count);
}

static void mix_bytes(char *restrict out, source from, const places *restrict places, int count) {
    switch (from.channels) {
    case 1: mix_colours(1, out, from, places, count); return;
    case 2: mix_colours(2, out, from, places, count); return;
    case 3: mix_colours(3, out, from, places, count); return;
    case 4: mix_colours(4, out, from, places, count); return;
    default: break;
    }
    for (int x = 0; x < count; x += LANES) {
        for (int c = 0; c < from.channels; c++) {
            vint rows[2];
            REPEAT(i, 2) {
                const char *row = from.base + i * from.pitch + c;
                rows[i] = (gather(row, places->at + x) & 0xff) |
                          (gather(row + from.channels, places->at + x) & 0xff) << 8;
            }
            const vshort mixed =
                mix_pairs(rows[0], rows[1], (vshort)load_ints(places->steps[0] + x),
                          (vshort)load_ints(places->steps[1] + x));
            scatter(out + (ptrdiff_t)x * from.channels + c, from.channels, (vint)mixed, 1);
        }
    }
}

/* ---- Grey, with loads for each run of pixels ----
 *
 * Eight neighbours in the result mostly read a few rows of no more than 16 bytes. So each group of
 * a vector loads those, and shuffles the taps out of them. A strip of a tile is placed first, which
 * shows how many rows it takes. */

enum {
    STRIP = SF_WARP_STRIP,
    RUN_VECTORS = 2 * TILE / VECTOR_BYTES, /* in a row of a tile */
    RUN_SPREAD = 240, /* pixels whose bytes of position cannot pass for those of near ones */
    RUN_REACH = 8,    /* the most rows from a run's first pixel to another */
};

/* For each vector of runs, in steps: x and y of the even pixels, and then of the odd ones. */
typedef struct run_positions {
    vint steps[STRIP][RUN_VECTORS][4];
} run_positions;

typedef struct runs {
    struct run_vector {
        vshort across, down;
        vchar cells;       /* the column and the row of each pixel, from its run's first */
        int32_t at[LANES]; /* each fourth is the offset of a run's first pixel */
    } vectors[STRIP][RUN_VECTORS];
} runs;

/* The least and the greatest of the cells. */
typedef struct extent {
    vint low, high; /* in chars */
} extent;

/* The first pixel of a row's vector `n`. The runs of two vectors take turns, as narrowing needs. */
SF_INLINE int first_of_runs(int n) {
    return n / 2 * VECTOR_BYTES + n % 2 * 8;
}

/* From there, the pixels with even numbers. */
SF_INLINE vint even_pixels(void) {
    return lane_numbers() / 4 * GROUP_BYTES + lane_numbers() % 4 * 2;
}

SF_INLINE vint shifted_up(vint v, int bits) {
    return (vint)((vuint)v << bits);
}

SF_INLINE void place_runs(struct run_vector *to, extent *extent, const vint steps[4], int pitch) {
    const vint column = steps[0] >> STEP_BITS;
    const vint cells =
        blend((vint)shorts_of(0xff), (vint)join_words(column, shifted_up(steps[2], 16 - STEP_BITS)),
              (vint)join_words(steps[1] >> (STEP_BITS - 8), shifted_up(steps[3], 24 - STEP_BITS)));
    to->cells = (vchar)((vbyte)cells - (vbyte)shuffle_groups(cells, ints_of(0x01000100)));
    to->across = join_words(steps[0], shifted_up(steps[2], 16)) & FRACTION;
    to->down = join_words(steps[1], shifted_up(steps[3], 16)) & FRACTION;
    store_ints(to->at, add_ints(multiply_ints(steps[1] >> STEP_BITS, ints_of(pitch)), column));
    extent->low = lesser_chars(extent->low, (vint)to->cells);
    extent->high = greater_chars(extent->high, (vint)to->cells);
}

/* `low` has the least cell in each word, and `from` starts there. */
SF_INLINE void mix_run_rows(char *out, ptrdiff_t stride, int height, source from, const runs *runs,
                            vchar low, int rows) {
    const vint columns = lane_numbers() % 4 * 0x04040404 + 0x02020000;
    for (int y = 0; y < height; y++, out += stride) {
        REPEAT(pair, RUN_VECTORS / 2) {
            vshort halves[2];
            REPEAT(h, 2) {
                const struct run_vector *run = &runs->vectors[y][2 * pair + h];
                const vshort cells = (vshort)(run->cells - low);
                const vint pairs = shuffle_groups((vint)cells, columns) + 0x01000100;
                vint top = shuffle_groups(load_groups_at(from.base, run->at), pairs);
                vint bottom =
                         shuffle_groups(load_groups_at(from.base + from.pitch, run->at), pairs),
                     last = bottom;
                for (int r = 2; r < rows; r++) {
                    const vint is_lower = (vint)(cells > shorts_of((r - 1) * 256 - 1));
                    top = blend(is_lower, last, top);
                    last =
                        shuffle_groups(load_groups_at(from.base + r * from.pitch, run->at), pairs);
                    bottom = blend(is_lower, last, bottom);
                }
                halves[h] = mix_pairs(top, bottom, run->across, run->down);
            }
            store_ints(out + pair * VECTOR_BYTES, narrow_groups(halves[0], halves[1]));
        }
    }
}

/* Writes `height` rows of a tile, unless the runs reach too far. Neighbours must lie within
 * RUN_SPREAD. It may read RUN_REACH rows above and below the taps, and 16 bytes to either side.
 */
static bool mix_runs(char *restrict out, ptrdiff_t stride, int height, source from,
                     const run_positions *restrict positions) {
    runs runs;
    extent extent = {0};
    for (int y = 0; y < height; y++)
        REPEAT(n, RUN_VECTORS)
            place_runs(&runs.vectors[y][n], &extent, positions->steps[y][n], (int)from.pitch);
    REPEAT(i, __builtin_ctz(LANES)) {
        extent.low = lesser_chars(extent.low, shuffle(extent.low, lane_numbers() ^ 1 << i));
        extent.high = greater_chars(extent.high, shuffle(extent.high, lane_numbers() ^ 1 << i));
    }
    const vint exchange = ints_of(0x01000302);
    const vchar low = (vchar)lesser_chars(extent.low, shuffle_groups(extent.low, exchange)),
                high = (vchar)greater_chars(extent.high, shuffle_groups(extent.high, exchange));
    const int rows = high[1] - low[1] + 2;
    if (high[0] - low[0] + 2 > GROUP_BYTES || rows > RUN_REACH + 2)
        return false;
    from.base += low[1] * from.pitch + low[0];
    switch (rows) {
    case 2: mix_run_rows(out, stride, height, from, &runs, low, 2); break;
    case 3: mix_run_rows(out, stride, height, from, &runs, low, 3); break;
    case 4: mix_run_rows(out, stride, height, from, &runs, low, 4); break;
    case 5: mix_run_rows(out, stride, height, from, &runs, low, 5); break;
    case 6: mix_run_rows(out, stride, height, from, &runs, low, 6); break;
    default: mix_run_rows(out, stride, height, from, &runs, low, rows);
    }
    return true;
}
