/* Both passes of a separable filter on bytes, a round at a time. The pairs of rows that later bands
 * need lie together for each round, in a ring of slots, and the weights turn with that ring. */
#pragma once

#include "cpu/kernels/byte_rows.h"

enum { ROUND = 2 * VECTOR_BYTES };

typedef row_pair round_pair[2];

SF_INLINE vint weighed(vint total, vint pairs, int32_t weights, bool has_vnni) {
#if HAS_QUADS
    if (has_vnni)
        return add_dot_halves(total, pairs, weights);
#endif
    (void)has_vnni;
    total += dot_halves(pairs, weights);
    HOLD(total);
    return total;
}

/* Fills the first slots of each round with the pairs above the band. The first of their rows may
 * lie above the window, and then has no weight. */
static void start_pairs(const sf_byte_filter *filter, const sf_byte_block *block, int slots,
                        int slot) {
    const sf_byte_separable *taps = &filter->separable;
    row_pass *const sum_rows = row_pass_of(filter);
    for (int n = taps->newest - 2 * taps->kept; n < taps->newest;
         n += 2, slot = (slot + 1) % slots) {
        const uint8_t *upper = block->rows[SF_MAX(n, 0)], *lower = block->rows[SF_MAX(n + 1, 0)];
        round_pair *ring = (round_pair *)block->kept + slot;
        for (int x = block->x; x < block->x + block->count; x += ROUND, ring += slots)
            sum_rows(*ring, upper + x, lower + x, taps);
    }
}

SF_INLINE void sum_columns(sf_rows rows, round_pair *ring, const int32_t (*weights)[2],
                           const sf_byte_filter *filter, bool has_vnni) {
    enum { AT_ONCE = REGISTERS / 16 };
    const sf_byte_separable *taps = &filter->separable;
    wide_words words[2][2];
    REPEAT(turn, 2 / AT_ONCE) {
        vint total[2][4 * AT_ONCE];
        REPEAT(r, 2)
            REPEAT(v, 4 * AT_ONCE)
                total[r][v] = ints_of(taps->start);
        const int32_t(*weight)[2] = weights;
        round_pair *pair = ring, *last = ring + taps->kept;
        do {
            REPEAT(v, 4 * AT_ONCE) {
                vint samples = (vint)held((vfloat)(*pair)[turn + v / 4].parts[v % 4]);
                REPEAT(r, 2)
                    total[r][v] = weighed(total[r][v], samples, (*weight)[r], has_vnni);
            }
        } while (weight++, pair++ < last);
        REPEAT(r, 2) {
            REPEAT(n, AT_ONCE) {
                const vint *sums = total[r] + 4 * n;
                words[r][turn + n] = (wide_words){shift_to_words(sums, taps->shift),
                                                  shift_to_words(sums + 2, taps->shift)};
            }
        }
    }
    store_results(target_of(rows), 0, *words, 2, 2, filter->size == 2);
}

__attribute__((noinline)) static void column_pass(sf_rows rows, round_pair *ring,
                                                  const int32_t (*weights)[2],
                                                  const sf_byte_filter *filter) {
    if (HAS_QUADS && filter->separable.quads)
        sum_columns(rows, ring, weights, filter, true);
    else
        sum_columns(rows, ring, weights, filter, false);
}

static void separable(const sf_byte_filter *filter, const sf_byte_block *block) {
    const sf_byte_separable *taps = &filter->separable;
    const int slots = taps->kept + 1, oldest = block->y / 2 % slots;
    const int fresh[] = {(oldest + taps->kept) % slots, oldest};
    const uint8_t *const *rows = (const uint8_t *const *)block->rows + taps->newest;
    const ptrdiff_t size = filter->size;
    row_pass *const sum_rows = row_pass_of(filter);
    round_pair *ring = block->kept;
    sf_rows out = block->out;
    if (!block->follows)
        start_pairs(filter, block, slots, oldest);
    for (ptrdiff_t x = block->x, end = x + block->count; x < end;
         x += ROUND, ring += slots, out.data += ROUND * size) {
        REPEAT(n, 2) {
            tend(filter, block, x - block->x + n * VECTOR_BYTES);
            sum_rows(ring[fresh[n]], rows[2 * n] + x, rows[2 * n + 1] + x, taps);
            column_pass(sf_rows_from(out, 2 * n), ring, taps->column + taps->kept - fresh[n],
                        filter);
        }
    }
}
