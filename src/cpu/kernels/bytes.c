/* Filters on bytes whose taps are whole. */
#include "cpu/kernels/bytes.h"

enum { ROUND = 2 * VECTOR_BYTES };

static void stencil(const sf_byte_filter *filter, const sf_byte_block *block) {
    const sf_byte_stencil s = filter->stencil;
    const target out = target_of(block->out);
    const char *const *rows = (const char *const *)block->rows;
    const vword start = (vword){0} + s.start;
    for (ptrdiff_t x = 0, from = block->x, count = block->count; x < count; x += ROUND) {
        REPEAT(half, 2) {
            wide_words total[4];
            tend(filter, block, x + half * VECTOR_BYTES);
            REPEAT(n, 4)
                total[n] = (wide_words){start, start};
            for (const sf_tap_pair *pair = s.taps.pairs; pair < s.taps.pairs + s.taps.count;
                 pair++) {
                REPEAT(r, 2) {
                    const uint8_t *first = (const uint8_t *)rows[pair->first_row + 2 * half + r] +
                                           from + x + pair->first,
                                  *second = (const uint8_t *)rows[pair->second_row + 2 * half + r] +
                                            from + x + pair->second;
                    REPEAT(v, 2)
                        add_pair(&total[2 * r + v], first + v * VECTOR_BYTES,
                                 second + v * VECTOR_BYTES, pair->weights, true);
                }
            }
            if (s.multiplier)
                REPEAT(n, 4)
                    total[n] = (wide_words){multiply_high(total[n].low, s.multiplier),
                                            multiply_high(total[n].high, s.multiplier)};
            store_results((target){out.data + 2 * half * out.stride, out.stride, out.past_cache}, x,
                          total, 2, 2, filter->size == 2);
        }
    }
}

const sf_byte_kernels FOR_ISA(sf_byte_kernels) = {stencil, FOR_ISA(sf_byte_separable), HAS_QUADS,
                                                  FOR_ISA(sf_byte_dense), FOR_ISA(sf_byte_box)};
