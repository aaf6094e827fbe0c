/* Both passes of a separable filter on bytes, two rows at a time. The pairs of rows that later
 * bands need lie together for each vector, in a ring of slots, and the weights turn with that ring.
 */
#include "cpu/kernels/byte_rows.h"

enum { STRETCH_BYTES = 16 << 10 }; /* of the rings, which go from one pass to the other in L1 */

SF_INLINE vint weighed(vint total, vint pairs, int32_t weights, bool has_vnni) {
#if HAS_QUADS
    if (has_vnni)
        return add_dot_halves(total, pairs, weights);
#endif
    (void)has_vnni;
    total = add_ints(total, dot_halves(pairs, weights)); /* the start may have wrapped */
    HOLD(total);
    return total;
}

/* Fills the first slots of each ring with the pairs above the band. The first of their rows may
 * lie above the window, and then has no weight. */
static void start_pairs(const sf_byte_filter *filter, const sf_byte_block *block, int slots,
                        int slot) {
    const sf_byte_separable *taps = &filter->separable;
    row_pass *const sum_rows = row_pass_of(filter);
    for (int n = taps->newest - 2 * taps->kept; n < taps->newest;
         n += 2, slot = (slot + 1) % slots) {
        const uint8_t *upper = (const uint8_t *)block->rows[SF_MAX(n, 0)] + block->x,
                      *lower = (const uint8_t *)block->rows[SF_MAX(n + 1, 0)] + block->x;
        sum_rows(&(row_job){(row_pair *)block->kept + slot,
                            upper,
                            lower,
                            sf_round_up(block->count, SF_CACHE_LINE),
                            {(const char *)upper, (const char *)lower}},
                 taps);
    }
}

/* Two rows of results, from sample `x` of the block on. */
typedef struct column_job {
    const sf_byte_filter *filter;
    const sf_byte_block *block;
    int row;
    ptrdiff_t x, end;
    const row_pair *ring;
    const int32_t (*weights)[2];
} column_job;

/* So many parts of the vector at `ring`, from part `first` on. */
SF_INLINE void sum_parts(vword words[2][2], const row_pair *ring, ptrdiff_t slots,
                         const int32_t (*weights)[2], vint start, int shift, int first, int parts,
                         bool has_vnni) {
    vint total[2][4];
    REPEAT(n, 2 * parts)
        total[n % 2][n / 2] = start;
    const row_pair *end = ring + slots;
    do {
        REPEAT(v, parts) {
            vint samples = ring->parts[first + v];
            HOLD(samples);
            REPEAT(r, 2)
                total[r][v] = weighed(total[r][v], samples, (*weights)[r], has_vnni);
        }
    } while (weights++, ++ring < end);
    REPEAT(n, parts)
        words[n % 2][first / 2 + n / 2] = shift_to_words(total[n % 2] + n / 2 * 2, shift);
}

enum { MOST_FEW = 3 };

/* Unless 0, `few` is the number of slots, whose weights then stay in registers. */
SF_INLINE void sum_columns(const column_job *given, int few, bool as_words, bool has_vnni) {
    column_job job = *given;
    const sf_byte_separable *taps = &job.filter->separable;
    const target out = target_of(sf_rows_from(job.block->out, job.row));
    const ptrdiff_t slots = few ? few : taps->kept + 1;
    const vint start = ints_of(taps->start);
    const int shift = taps->shift;
    const sf_drain drains[] = {job.block->drains[job.row], job.block->drains[job.row + 1]};
    int32_t weights[MOST_FEW][2];
    REPEAT(n, 2 * few)
        weights[n / 2][n % 2] = job.weights[n / 2][n % 2];
    for (; job.x < job.end; job.x += VECTOR_BYTES, job.ring += slots) {
        vword words[2][2];
        if (drains->to && (size_t)job.x % SF_CACHE_LINE == 0)
            REPEAT(r, 2)
                drain_row(drains[r], job.x << as_words, SF_CACHE_LINE << as_words);
        if (few)
            REPEAT(half, 2)
                sum_parts(words, job.ring, few, weights, start, shift, 2 * half, 2, has_vnni);
        else
            sum_parts(words, job.ring, slots, job.weights, start, shift, 0, 4, has_vnni);
        store_results(out, job.x,
                      (wide_words[]){{words[0][0], words[0][1]}, {words[1][0], words[1][1]}}, 2, 1,
                      as_words);
    }
}

SF_INLINE void choose_columns(const column_job *job, bool has_vnni) {
    const int slots = job->filter->separable.kept + 1;
    if (job->filter->size == 2 && slots == 3)
        sum_columns(job, 3, true, has_vnni);
    else if (job->filter->size == 2)
        sum_columns(job, 0, true, has_vnni);
    else if (slots == 2)
        sum_columns(job, 2, false, has_vnni);
    else if (slots == 3)
        sum_columns(job, 3, false, has_vnni);
    else
        sum_columns(job, 0, false, has_vnni);
}

__attribute__((noinline)) static void column_pass(const column_job *job) {
    if (HAS_QUADS && job->filter->separable.quads)
        choose_columns(job, true);
    else
        choose_columns(job, false);
}

void FOR_ISA(sf_byte_separable)(const sf_byte_filter *filter, const sf_byte_block *block) {
    const sf_byte_separable *taps = &filter->separable;
    const int slots = taps->kept + 1, oldest = block->y / 2 % slots;
    const int fresh[] = {(oldest + taps->kept) % slots, oldest};
    const ptrdiff_t rounds = SF_MAX(STRETCH_BYTES / (2 * slots * (int)sizeof(row_pair)), 1);
    const uint8_t *const *rows = (const uint8_t *const *)block->rows + taps->newest;
    row_pass *const sum_rows = row_pass_of(filter);
    row_pair *ring = block->kept;
    if (!block->follows)
        start_pairs(filter, block, slots, oldest);
    for (ptrdiff_t x = 0, total = sf_round_up(block->count, SF_CACHE_LINE); x < total;
         x += rounds * ROUND, ring += 2 * rounds * slots) {
        const ptrdiff_t count = SF_MIN(total - x, rounds * ROUND), from = block->x + x;
        for (int r = 0; r < SF_BAND; r += 2) {
            row_job across = {ring + fresh[r / 2], rows[r] + from, rows[r + 1] + from, count};
            REPEAT(n, 2)
                across.ahead[n] =
                    (const char *)(block->ahead.data ? sf_row(block->ahead, r + n) : rows[r + n]) +
                    from;
            sum_rows(&across, taps);
            column_pass(&(column_job){filter, block, r, x, x + count, ring,
                                      taps->column + taps->kept - fresh[r / 2]});
        }
    }
}
