/* Dense filters on bytes whose taps are not whole, so that the order of their float sums counts.
 * A stretch of the rows becomes floats at a time, which stay in the L1 cache. */
#include "cpu/kernels/bytes.h"

typedef float widened[SF_WIDENED_ROW];

SF_INLINE void widen(widened *floats, const void *const *rows, int height, ptrdiff_t from,
                     ptrdiff_t count) {
    for (int n = 0; n < height; n += 2) {
        const uint8_t *in[] = {(const uint8_t *)rows[n] + from,
                               (const uint8_t *)rows[SF_MIN(n + 1, height - 1)] + from};
#pragma GCC unroll 2
        for (ptrdiff_t x = 0; x < count; x += LANES)
            REPEAT(r, 2)
                store_floats(floats[n + r] + x, to_floats(load_u8(in[r] + x)));
    }
}

/* ---- 3x3, whose taps stay in registers ---- */

enum { SIDE = 3 };

SF_INLINE void sum_vector(vint sums[SF_BAND][4], int v, const float *in, ptrdiff_t channels,
                          const vfloat *taps, float delta) {
    vfloat total[SF_BAND];
    REPEAT(r, SF_BAND)
        total[r] = floats_of(delta);
    REPEAT(n, SIDE + SF_BAND - 1) {
        REPEAT(i, SIDE) {
            vfloat samples = held(load_floats(in + n * SF_WIDENED_ROW + i * channels));
            REPEAT(r, SF_BAND)
                if (n >= r && n - r < SIDE)
                    total[r] = held(fused(taps[(n - r) * SIDE + i], samples, total[r]));
        }
    }
    REPEAT(r, SF_BAND)
        sums[r][v] = nearest(total[r]);
}

static void sum_small(const sf_byte_filter *filter, const sf_byte_block *block, ptrdiff_t first,
                      ptrdiff_t count) {
    const target out = target_of(block->out);
    const ptrdiff_t channels = filter->channels;
    const float *in = block->kept, delta = filter->node->dense.delta;
    vfloat taps[SIDE * SIDE];
    REPEAT(i, SIDE * SIDE)
        taps[i] = floats_of(filter->node->dense.taps[i]);
    for (ptrdiff_t x = 0; x < count; x += VECTOR_BYTES) {
        vint sums[SF_BAND][4], bytes[SF_BAND];
        tend(block, first + x);
        REPEAT(v, 4)
            sum_vector(sums, v, in + x + v * LANES, channels, taps, delta);
        REPEAT(r, SF_BAND)
            bytes[r] = pack_bytes(sums[r]);
        store_all(out, first + x, bytes, SF_BAND, 1);
    }
}

/* ---- Any other size ---- */

enum { VECTORS = REGISTERS == 32 ? 4 : 3 };

/* Adds a row of input to output rows `first` to `last`, loading it once for all of them. `taps` is
 * the row of the kernel that it has for output row 0. */
SF_INLINE void add_row(vfloat total[SF_BAND][VECTORS], const float *in, const float *taps,
                       ptrdiff_t row, ptrdiff_t width, ptrdiff_t channels, int first, int last) {
    const float *tap = taps + (row - last) * width, *end = tap + width;
    do {
        vfloat samples[VECTORS];
        REPEAT(v, VECTORS)
            samples[v] = held(load_floats(in + v * LANES));
        REPEAT(r, SF_BAND)
            if (r >= first && r <= last)
                REPEAT(v, VECTORS)
                    total[r][v] =
                        fused(floats_of(tap[(last - r) * width]), samples[v], total[r][v]);
        in += channels;
    } while (++tap < end);
}

static void sum_large(const sf_byte_filter *filter, const sf_byte_block *block, ptrdiff_t first,
                      ptrdiff_t count) {
    const ptrdiff_t width = filter->node->window.width, height = filter->node->window.height,
                    channels = filter->channels;
    const float *taps = filter->node->dense.taps, delta = filter->node->dense.delta;
    const target out = target_of(block->out);
    widened *in = block->kept;
    vint sums[SF_BAND][SF_WIDENED_STRETCH / LANES];
    for (ptrdiff_t x = 0, stored = 0; stored < count; x += VECTORS * LANES) {
        vfloat total[SF_BAND][VECTORS];
        REPEAT(n, SF_BAND * VECTORS)
            total[n / VECTORS][n % VECTORS] = floats_of(delta);
        REPEAT(n, SF_BAND - 1)
            add_row(total, in[n] + x, taps, n, width, channels, 0, n);
        for (ptrdiff_t n = SF_BAND - 1; n < height; n++)
            add_row(total, in[n] + x, taps, n, width, channels, 0, SF_BAND - 1);
        REPEAT(n, SF_BAND - 1)
            add_row(total, in[height + n] + x, taps, height + n, width, channels, n + 1,
                    SF_BAND - 1);
        REPEAT(n, SF_BAND * VECTORS)
            sums[n / VECTORS][(size_t)x / LANES + n % VECTORS] =
                nearest(total[n / VECTORS][n % VECTORS]);
        if (stored + SF_CACHE_LINE > x + VECTORS * LANES)
            continue;
        enum { LINE = SF_CACHE_LINE / VECTOR_BYTES };
        vint bytes[SF_BAND * LINE];
        REPEAT(n, SF_BAND * LINE) {
            const vint *four = sums[n / LINE] + (size_t)stored / LANES + n % LINE * 4;
            bytes[n] = pack_bytes(four);
        }
        tend(block, first + stored);
        store_all(out, first + stored, bytes, SF_BAND, LINE);
        stored += SF_CACHE_LINE;
    }
}

void FOR_ISA(sf_byte_dense)(const sf_byte_filter *filter, const sf_byte_block *block) {
    const sf_window *window = &filter->node->window;
    const bool is_small = window->width == SIDE && window->height == SIDE;
    for (ptrdiff_t x = 0; x < block->count; x += SF_WIDENED_STRETCH) {
        const ptrdiff_t count =
            SF_MIN(sf_round_up(block->count - x, SF_CACHE_LINE), SF_WIDENED_STRETCH);
        widen(block->kept, block->rows, window->height + SF_BAND - 1, block->x + x,
              count + (window->width - 1) * filter->channels);
        (is_small ? sum_small : sum_large)(filter, block, x, count);
    }
}
