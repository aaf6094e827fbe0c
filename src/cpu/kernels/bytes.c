/* Small filters on bytes whose taps are whole. */
#include "cpu/kernels/bytes.h"

enum { ROUND = SF_BYTE_ROUND, VECTORS = ROUND / VECTOR_BYTES };

/* A pair of taps, with the samples under them for the first result of a row. */
typedef struct placed_pair {
    const uint8_t *first, *second;
    int32_t weights;
} placed_pair;

SF_INLINE void stencil_row(const sf_byte_filter *filter, const sf_byte_block *block, int r,
                           const placed_pair *pairs, bool as_words) {
    const target out = target_of(sf_rows_from(block->out, r));
    const char *ahead = block->ahead.data ? (char *)sf_row(block->ahead, r) + block->x : NULL;
    const placed_pair *end = pairs + filter->stencil.taps.count;
    const vword start = (vword){0} + filter->stencil.start;
    const uint16_t multiplier = as_words ? 0 : filter->stencil.multiplier;
    const sf_drain drain = block->drains[r];
    for (ptrdiff_t x = 0, count = block->count; x < count; x += ROUND) {
        wide_words total[VECTORS];
        if (ahead)
            REPEAT(line, ROUND / SF_CACHE_LINE)
                __builtin_prefetch(ahead + x + line * SF_CACHE_LINE, 0, 2);
        drain_row(drain, x << as_words, ROUND << as_words);
        REPEAT(v, VECTORS)
            total[v] = (wide_words){start, start};
        for (const placed_pair *pair = pairs; pair < end; pair++) {
            const uint8_t *first = pair->first + x, *second = pair->second + x;
            __asm__("" : "+r"(first), "+r"(second)); /* or each load gets an index of its own */
            REPEAT(v, VECTORS)
                add_pair(&total[v], first + v * VECTOR_BYTES, second + v * VECTOR_BYTES,
                         pair->weights, true);
        }
        if (multiplier)
            REPEAT(v, VECTORS)
                total[v] = (wide_words){multiply_high(total[v].low, multiplier),
                                        multiply_high(total[v].high, multiplier)};
        store_results(out, x, total, 1, VECTORS, as_words);
    }
}

static void stencil(const sf_byte_filter *filter, const sf_byte_block *block) {
    const sf_tap_pairs taps = filter->stencil.taps;
    for (int r = 0; r < SF_BAND; r++) {
        const uint8_t *const *rows = (const uint8_t *const *)block->rows + r;
        placed_pair pairs[SF_LARGEST_STENCIL / 2 + 1];
        for (int n = 0; n < taps.count; n++) {
            const sf_tap_pair *pair = taps.pairs + n;
            pairs[n] =
                (placed_pair){rows[pair->first_row] + block->x + pair->first,
                              rows[pair->second_row] + block->x + pair->second, pair->weights};
        }
        if (filter->size == 2)
            stencil_row(filter, block, r, pairs, true);
        else
            stencil_row(filter, block, r, pairs, false);
    }
}

const sf_byte_kernels FOR_ISA(sf_byte_kernels) = {stencil, FOR_ISA(sf_byte_separable), HAS_QUADS,
                                                  FOR_ISA(sf_byte_dense), FOR_ISA(sf_byte_box)};
