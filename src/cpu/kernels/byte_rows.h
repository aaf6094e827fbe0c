/* The row pass of a separable filter on bytes. */
#pragma once

#include "cpu/kernels/bytes.h"

/* A vector of bytes from each of two rows, after the row pass: each lane has a word from both. */
typedef struct row_pair {
    vint parts[4];
} row_pair;

SF_INLINE row_pair zip_rows(wide_words upper, wide_words lower) {
    const wide_ints low = zip_words(upper.low, lower.low), high = zip_words(upper.high, lower.high);
    return (row_pair){{low.low, low.high, high.low, high.high}};
}

enum { ROUND = 2 * VECTOR_BYTES };

/* A pass along two rows, which gives a slot of each vector's ring. */
typedef struct row_job {
    row_pair *out;
    const uint8_t *upper, *lower;
    ptrdiff_t count;
    const char *ahead[2]; /* to prefetch meanwhile */
} row_job;

typedef void row_pass(const row_job *job, const sf_byte_separable *taps);

SF_INLINE void prefetch_vectors(const row_job *job, ptrdiff_t x, int vectors) {
    REPEAT(n, 2 * SF_MAX(vectors * VECTOR_BYTES / SF_CACHE_LINE, 1))
        __builtin_prefetch(job->ahead[n % 2] + x + n / 2 * SF_CACHE_LINE, 0, 2);
}

SF_INLINE void store_zipped(row_pair *out, wide_words upper, wide_words lower) {
    const row_pair both = zip_rows(upper, lower);
    REPEAT(v, 4)
        out->parts[v] = both.parts[v];
}

SF_INLINE void sum_pairs(row_pair *out, const uint8_t *upper, const uint8_t *lower,
                         const sf_byte_separable *taps, bool are_signed) {
    const vword start = (vword)ints_of(taps->row_start);
    wide_words total[4];
    REPEAT(n, 4)
        total[n] = (wide_words){start, start};
    const sf_tap_pair *pair = taps->pairs.pairs, *end = pair + taps->pairs.count;
    __asm__("" : "+r"(upper), "+r"(lower));
    do {
        REPEAT(n, 4) {
            const uint8_t *in = (n % 2 ? lower : upper) + n / 2 * VECTOR_BYTES;
            add_pair(&total[n], in + pair->first, in + pair->second, pair->weights, are_signed);
        }
    } while (++pair < end);
    REPEAT(n, 2)
        store_zipped(out + n * (taps->kept + 1), total[2 * n], total[2 * n + 1]);
}

static void rows_by_pairs(const row_job *given, const sf_byte_separable *shared) {
    const row_job job = *given;
    const sf_byte_separable taps = *shared;
    row_pair *out = job.out;
    for (ptrdiff_t x = 0; x < job.count; x += ROUND, out += 2 * (taps.kept + 1)) {
        prefetch_vectors(&job, x, 2);
        if (SIGNS_COST && !taps.pairs.are_signed)
            sum_pairs(out, job.upper + x, job.lower + x, &taps, false);
        else
            sum_pairs(out, job.upper + x, job.lower + x, &taps, true);
    }
}

/* With the weights in registers. */
static void rows_by_3_pairs(const row_job *given, const sf_byte_separable *taps) {
    const row_job job = *given;
    const vword start = (vword)ints_of(taps->row_start);
    const ptrdiff_t slots = taps->kept + 1;
    const sf_tap_pair pairs[] = {taps->pairs.pairs[0], taps->pairs.pairs[1], taps->pairs.pairs[2]};
    row_pair *out = job.out;
    for (ptrdiff_t x = 0; x < job.count; x += VECTOR_BYTES, out += slots) {
        const uint8_t *in[] = {job.upper + x, job.lower + x};
        wide_words total[] = {{start, start}, {start, start}};
        prefetch_vectors(&job, x, 1);
        __asm__("" : "+r"(in[0]), "+r"(in[1]));
        REPEAT(n, 3)
            REPEAT(r, 2)
                add_pair(&total[r], in[r] + pairs[n].first, in[r] + pairs[n].second,
                         pairs[n].weights, true);
        store_zipped(out, total[0], total[1]);
    }
}

#if defined(MM)
/* Adds the products of one vector of each row with the pair of taps whose first is at its start.
 * The upper half of each group needs the samples 8 further on, which the next step's load holds. */
SF_INLINE void add_neighbours(wide_words total[4], const uint8_t *const in[2], const vint orders[2],
                              const sf_tap_pair *pair, bool low, bool high) {
    REPEAT(n, 4) {
        vint bytes = load_ints(in[n % 2] + n / 2 * VECTOR_BYTES);
        HOLD(bytes);
        if (low)
            total[n].low += dot_neighbours(shuffle_groups(bytes, orders[0]), pair->weights);
        if (high)
            total[n].high += dot_neighbours(shuffle_groups(bytes, orders[1]), pair[-1].weights);
        HOLD(total[n].low);
        HOLD(total[n].high);
    }
}

/* Where each pair has two neighbouring taps, and follows the pair before. It takes half the loads.
 */
static void rows_by_neighbours(const row_job *given, const sf_byte_separable *taps) {
    const row_job job = *given;
    const ptrdiff_t slots = taps->kept + 1, channels = taps->neighbours;
    const sf_tap_pair *const first = taps->pairs.pairs, *const last = first + taps->pairs.count - 1;
    const vint places = lane_numbers() % 4 * 0x02020202 + 0x01010000 + (int)channels * 0x01000100,
               orders[] = {places, places + (8 - 2 * (int)channels) * 0x01010101};
    row_pair *out = job.out;
    for (ptrdiff_t x = 0; x < job.count; x += ROUND, out += 2 * slots) {
        const uint8_t *in[] = {job.upper + first->first + x, job.lower + first->first + x};
        const vword start = (vword)ints_of(taps->row_start);
        wide_words total[4];
        prefetch_vectors(&job, x, 2);
        REPEAT(n, 4)
            total[n] = (wide_words){start, start};
        add_neighbours(total, in, orders, first, true, false);
        const sf_tap_pair *pair = first;
        do {
            in[0] += 2 * channels, in[1] += 2 * channels;
            __asm__("" : "+r"(in[0]), "+r"(in[1]));
            add_neighbours(total, in, orders, pair + 1, true, true);
        } while (++pair < last);
        in[0] += 2 * channels, in[1] += 2 * channels;
        add_neighbours(total, in, orders, last + 1, false, true);
        REPEAT(n, 2)
            store_zipped(out + n * slots, total[2 * n], total[2 * n + 1]);
    }
}
#endif

#if HAS_QUADS
/* With this, each lane takes one of the first four samples of its group, and the same channel of
 * the next three pixels. */
SF_INLINE vint quad_order(int channels) {
    return (vint){0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3} * 0x01010101 +
           channels * 0x03020100;
}

/* Part v needs the quads that start 4 * v samples on, and for the next four taps those that start
 * 4 * channels further. So each step keeps some, and loads only as many as there are channels. */
SF_INLINE void sum_quads(row_pair *out, const uint8_t *upper, const uint8_t *lower,
                         const sf_byte_separable *taps, int channels) {
    const vint order = quad_order(channels);
    const uint8_t *in[] = {upper + taps->left, lower + taps->left};
    const int32_t *weights = taps->quads, *end = weights + taps->quad_count;
    vint total[4][4], quads[4][4];
    REPEAT(n, 4) {
        REPEAT(v, 4) {
            total[n][v] = ints_of(taps->row_start);
            if (v >= channels)
                quads[n][v] = shuffle_groups(
                    load_ints(in[n % 2] + n / 2 * VECTOR_BYTES + 4 * (v - channels)), order);
        }
    }
    do {
        __asm__("" : "+r"(in[0]), "+r"(in[1])); /* or the compiler keeps an index for each load */
        REPEAT(n, 4) {
            REPEAT(v, 4) {
                quads[n][v] = v + channels < 4
                                  ? quads[n][v + channels]
                                  : shuffle_groups(
                                        load_ints(in[n % 2] + n / 2 * VECTOR_BYTES + 4 * v), order);
                total[n][v] = add_dot_quads(total[n][v], quads[n][v], *weights);
            }
        }
        REPEAT(r, 2)
            in[r] += 4 * channels;
    } while (++weights < end);
    REPEAT(n, 2)
        REPEAT(v, 4)
            out[n * (taps->kept + 1)].parts[v] =
                join_low_words(total[2 * n][v], total[2 * n + 1][v]);
}

#define DEFINE_ROWS_BY_QUADS(channels)                                                            \
    static void rows_by_quads_##channels(const row_job *given, const sf_byte_separable *shared) { \
        const row_job job = *given;                                                               \
        const sf_byte_separable taps = *shared;                                                   \
        row_pair *out = job.out;                                                                  \
        for (ptrdiff_t x = 0; x < job.count; x += ROUND, out += 2 * (taps.kept + 1)) {            \
            prefetch_vectors(&job, x, 2);                                                         \
            sum_quads(out, job.upper + x, job.lower + x, &taps, channels);                        \
        }                                                                                         \
    }
DEFINE_ROWS_BY_QUADS(1)
DEFINE_ROWS_BY_QUADS(2)
DEFINE_ROWS_BY_QUADS(3)
DEFINE_ROWS_BY_QUADS(4)
#endif

static row_pass *row_pass_of(const sf_byte_filter *filter) {
#if HAS_QUADS
    static row_pass *const by_quads[] = {rows_by_quads_1, rows_by_quads_2, rows_by_quads_3,
                                         rows_by_quads_4};
    if (filter->separable.quads)
        return by_quads[filter->channels - 1];
#endif
#if defined(MM)
    if (filter->separable.neighbours)
        return rows_by_neighbours;
#endif
    return filter->separable.pairs.count == 3 ? rows_by_3_pairs : rows_by_pairs;
}
