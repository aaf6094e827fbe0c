/* The row pass of a separable filter on bytes. */
#pragma once

#include "cpu/kernels/bytes.h"

/* A vector of bytes from each of two rows, after the row pass: each lane has a word from both. */
typedef struct row_pair {
    vint parts[4];
} row_pair;

SF_INLINE void add_pair(wide_words *total, const uint8_t *first, const uint8_t *second,
                        int32_t weights, bool are_signed) {
    const wide_words part = are_signed ? dot_signed(load_ints(first), load_ints(second), weights)
                                       : dot_bytes(load_ints(first), load_ints(second), weights);
    total->low += part.low;
    total->high += part.high;
    HOLD(total->low);
    HOLD(total->high);
}

SF_INLINE row_pair zip_rows(wide_words upper, wide_words lower) {
    const wide_ints low = zip_words(upper.low, lower.low), high = zip_words(upper.high, lower.high);
    return (row_pair){{low.low, low.high, high.low, high.high}};
}

/* Each of these takes one round: two vectors of bytes from two rows. */
typedef void row_pass(row_pair out[2], const uint8_t *upper, const uint8_t *lower,
                      const sf_byte_separable *taps);

SF_INLINE void sum_pairs(row_pair out[2], const uint8_t *upper, const uint8_t *lower,
                         const sf_byte_separable *taps, bool are_signed) {
    const vword start = (vword)ints_of(taps->row_start);
    const ptrdiff_t down = lower - upper;
    wide_words total[4];
    REPEAT(n, 4)
        total[n] = (wide_words){start, start};
    const sf_tap_pair *pair = taps->pairs.pairs, *end = pair + taps->pairs.count;
    do {
        const uint8_t *first = upper + pair->first, *second = upper + pair->second;
        REPEAT(n, 4) {
            const ptrdiff_t at = n % 2 * down + n / 2 * VECTOR_BYTES;
            add_pair(&total[n], first + at, second + at, pair->weights, are_signed);
        }
    } while (++pair < end);
    REPEAT(n, 2) {
        const row_pair both = zip_rows(total[2 * n], total[2 * n + 1]);
        REPEAT(v, 4)
            out[n].parts[v] = both.parts[v];
    }
}

static void rows_by_pairs(row_pair out[2], const uint8_t *upper, const uint8_t *lower,
                          const sf_byte_separable *taps) {
    if (SIGNS_COST && !taps->pairs.are_signed)
        sum_pairs(out, upper, lower, taps, false);
    else
        sum_pairs(out, upper, lower, taps, true);
}

#if HAS_QUADS
/* With this, each lane takes one of the first four samples of its group, and the same channel of
 * the next three pixels. */
SF_INLINE vint quad_order(int channels) {
    return (vint){0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3} * 0x01010101 +
           channels * 0x03020100;
}

/* Part v needs the quads that start 4 * v samples on, and for the next four taps those that start
 * 4 * channels further. So each step keeps some, and loads only as many as there are channels. */
SF_INLINE void sum_quads(row_pair out[2], const uint8_t *upper, const uint8_t *lower,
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
            out[n].parts[v] = join_low_words(total[2 * n][v], total[2 * n + 1][v]);
}

#define DEFINE_ROWS_BY_QUADS(channels)                                                          \
    static void rows_by_quads_##channels(row_pair out[2], const uint8_t *upper,                 \
                                         const uint8_t *lower, const sf_byte_separable *taps) { \
        sum_quads(out, upper, lower, taps, channels);                                           \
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
    (void)filter;
    return rows_by_pairs;
}
