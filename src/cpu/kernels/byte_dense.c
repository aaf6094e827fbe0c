/* Dense filters on bytes whose taps are not whole, so that the order of their float sums counts.
 * A stretch of the rows becomes floats at a time, which stay in the L1 cache. */
#include "cpu/kernels/bytes.h"
#include "cpu/kernels/sums.h"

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

/* With the taps in registers. */
static void sum_3x3(const sf_byte_filter *filter, const sf_byte_block *block, ptrdiff_t first,
                    ptrdiff_t count) {
    enum { SIDE = 3, VECTORS = REGISTERS / 8 };
    const target out = target_of(block->out);
    const ptrdiff_t channels = filter->channels;
    const volatile vfloat delta = floats_of(filter->node->dense.delta); /* spares a register */
    vfloat taps[SIDE * SIDE];
    REPEAT(i, SIDE * SIDE)
        taps[i] = floats_of(filter->node->dense.taps[i]);
    for (ptrdiff_t x = 0; x < count; x += VECTOR_BYTES) {
        vint sums[SF_BAND][4];
        tend(block, first + x);
        REPEAT(turn, 4 / VECTORS) {
            const float *in[SIDE];
            vfloat total[SF_BAND][VECTORS];
            REPEAT(i, SIDE) {
                in[i] = (const float *)block->kept + x + turn * VECTORS * LANES + i * channels;
                HIDE(in[i]);
            }
            REPEAT(n, SIDE + SF_BAND - 1) {
                REPEAT(v, n < SF_BAND ? VECTORS : 0)
                    total[n][v] = delta;
                REPEAT(k, SIDE * VECTORS) {
                    const int i = k / VECTORS, v = k % VECTORS;
                    const vfloat samples = load_floats(in[i] + n * SF_WIDENED_ROW + v * LANES);
                    REPEAT(r, SF_BAND)
                        if (n >= r && n - r < SIDE)
                            total[r][v] =
                                add_product(total[r][v], taps[(n - r) * SIDE + i], samples);
                }
                if (n >= SIDE - 1)
                    REPEAT(v, VECTORS)
                        sums[n - SIDE + 1][turn * VECTORS + v] = nearest(total[n - SIDE + 1][v]);
            }
        }
        vint bytes[SF_BAND];
        REPEAT(r, SF_BAND)
            bytes[r] = pack_bytes(sums[r]);
        store_all(out, first + x, bytes, SF_BAND, 1);
    }
}

static void sum_large(const sf_byte_filter *filter, const sf_byte_block *block, ptrdiff_t first,
                      ptrdiff_t count) {
    const sf_node *node = filter->node;
    const target out = target_of(block->out);
    const void *rows[SF_TALLEST_WIDENED + SF_BAND - 1];
    vfloat sums[SF_BAND][SF_WIDENED_STRETCH / LANES];
    for (int n = 0; n < node->window.height + SF_BAND - 1; n++)
        rows[n] = (widened *)block->kept + n;
    FOR_ISA(sf_tall_dense)
    ((sf_rows){(char *)sums, sizeof *sums}, rows, 0, count,
     &(sf_sums){node->dense.taps, node->window.width, node->window.height, filter->channels,
                node->dense.delta});
    for (ptrdiff_t x = 0; x < count; x += VECTOR_BYTES) {
        vint bytes[SF_BAND];
        tend(block, first + x);
        REPEAT(r, SF_BAND) {
            vint whole[4];
            REPEAT(v, 4)
                whole[v] = nearest(sums[r][(size_t)x / LANES + v]);
            bytes[r] = pack_bytes(whole);
        }
        store_all(out, first + x, bytes, SF_BAND, 1);
    }
}

void FOR_ISA(sf_byte_dense)(const sf_byte_filter *filter, const sf_byte_block *block) {
    const sf_window *window = &filter->node->window;
    const bool is_small = window->width == 3 && window->height == 3;
    for (ptrdiff_t x = 0; x < block->count; x += SF_WIDENED_STRETCH) {
        const ptrdiff_t count =
            SF_MIN(sf_round_up(block->count - x, SF_CACHE_LINE), SF_WIDENED_STRETCH);
        widen(block->kept, block->rows, window->height + SF_BAND - 1, block->x + x,
              count + (window->width - 1) * filter->channels);
        (is_small ? sum_3x3 : sum_large)(filter, block, x, count);
    }
}
