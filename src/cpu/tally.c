/* Adding a run of one channel's samples to a tally. */
#include "reference/tally.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/counts.h"

enum { RUN_FLOATS = SF_RUN_BYTES / sizeof(float), MAGNITUDE = INT32_MAX, NO_EXPONENT = 255 };

static uint64_t eight_bytes(const char *from) {
    uint64_t bytes;
    memcpy(&bytes, from, sizeof bytes);
    return bytes;
}

/* ---- Counting ---- */

/* Increments of one count would wait for each other, so a flat stretch is added at once. */
SF_INLINE void count_words(uint32_t *counts, const char *run, int words, uint16_t flip) {
    enum { STRETCH = 16 };
    for (; words >= STRETCH; words -= STRETCH, run += 2 * STRETCH) {
        uint64_t first = eight_bytes(run);
        if (!((first ^ eight_bytes(run + 2)) | (first ^ eight_bytes(run + 8)) |
              (first ^ eight_bytes(run + 16)) | (first ^ eight_bytes(run + 24)))) {
            counts[(uint16_t)first ^ flip] += STRETCH;
            continue;
        }
        uint32_t twos[STRETCH / 2];
#pragma GCC unroll 8
        for (ptrdiff_t i = 0; i < STRETCH / 2; i++)
            memcpy(&twos[i], run + 4 * i, sizeof *twos);
#pragma GCC unroll 16
        for (int i = 0; i < STRETCH; i++)
            counts[(uint16_t)(twos[i % (STRETCH / 2)] >> i / (STRETCH / 2) * 16) ^ flip]++;
    }
    for (uint16_t word; words--; run += sizeof word) {
        memcpy(&word, run, sizeof word);
        counts[word ^ flip]++;
    }
}

/* Whether the pairs of a run lie so far from the diagonal that their counts would miss the cache.
 */
static bool is_noise(const uint8_t *run, int count) {
    enum { PROBES = 32, FAR = 56 }; /* uniform noise differs by 85 */
    int distance = 0;
    for (ptrdiff_t i = 0, step = count / PROBES; step > 1 && i < PROBES; i++)
        distance += abs(run[i * step] - run[i * step + 1]);
    return distance > PROBES * FAR;
}

/* Pairs each byte with its place among eight, and takes those places off again. */
static void count_singly(sf_tally tally, const char *run, int eights) {
    for (const uint8_t *at = (const uint8_t *)run, *end = at + 8 * (ptrdiff_t)eights; at < end;
         at += 8) {
#pragma GCC unroll 8
        for (size_t i = 0; i < 8; i++)
            tally.pairs[(i << 8) + at[i]]++;
    }
    for (int i = 0; i < 8; i++)
        tally.words[i] -= (uint32_t)eights;
}

static void count_levels(sfumo_type type, sf_tally tally, const char *run, int count) {
    if (tally.pairs && is_noise((const uint8_t *)run, count)) {
        count_singly(tally, run, count / 8);
        run += count - count % 8;
        count %= 8;
    }
    int words = type != SFUMO_U8 ? count : tally.pairs ? count / 2 : 0;
    if (type == SFUMO_S16)
        count_words(tally.words, run, words, (uint16_t)sf_key_of(type, 0));
    else
        count_words(type == SFUMO_U8 ? tally.pairs : tally.words, run, words, 0);
    for (int i = 2 * words; i < count; i++)
        tally.words[(uint8_t)run[i]]++;
}

void sf_settle_tally(sf_tally tally) {
    enum { SIDE = UINT8_MAX + 1, ROWS = 4 };
    uint32_t *restrict counts = tally.words;
    for (ptrdiff_t high = 0; tally.pairs && high < SIDE; high += ROWS) {
        const uint32_t *restrict rows = tally.pairs + high * SIDE;
        uint32_t sums[ROWS] = {0};
        for (int low = 0; low < SIDE; low++)
            for (int r = 0; r < ROWS; r++)
                counts[low] += rows[r * SIDE + low], sums[r] += rows[r * SIDE + low];
        for (int r = 0; r < ROWS; r++)
            counts[high + r] += sums[r];
    }
}

static void count_floats(const sf_reduce *reduce, uint32_t *restrict counts, const char *run,
                         int count) {
    const float scale = sf_bins_in_a_unit(reduce);
    for (float value; count--; run += sizeof value) {
        memcpy(&value, run, sizeof value);
        int bin = sf_find_bin(reduce->edges, reduce->bins, scale, value);
        if (bin >= 0)
            counts[bin]++;
    }
}

/* ---- Moments ---- */

static void sum_levels(const sf_moment_kernels *kernels, sfumo_type type, uint32_t *tally,
                       const char *run, int count) {
    sf_level_sums sums = kernels->sum_levels(type, run, count);
    int64_t low = (int64_t)sf_types[type].low, sum = (int64_t)sums.sum;
    sf_note_range(tally, sums.least, sums.most, (uint32_t)count);
    sf_add_to_sum(tally, type, sum + low * count, 0);
    sf_add_to_squares(tally, type, (int64_t)sums.squares + low * (2 * sum + low * count), 0);
}

static int exponent_of(uint32_t bits) {
    return (int)((bits & MAGNITUDE) >> SF_FRACTION_BITS(SFUMO_F32));
}

static int top_exponent(sf_float_range range) {
    return SF_MAX(exponent_of(range.least), exponent_of(range.most));
}

/* Keeps the floats whose magnitudes' bits lie from `low` to below `end`. Returns how many. */
static int sift(uint32_t *kept, const char *run, int count, uint32_t low, uint32_t end) {
    int total = 0;
    for (uint32_t bits; count--; run += sizeof bits) {
        memcpy(&bits, run, sizeof bits);
        kept[total] = bits;
        total += (bits & MAGNITUDE) - low < end - low;
    }
    return total;
}

static void sum_alike(const sf_moment_kernels *kernels, uint32_t *tally, const void *run, int count,
                      int lowest_exponent) {
    int shift = SF_MAX(lowest_exponent - 1, 0);
    sf_float_sums sums =
        kernels->sum_floats(run, count, ldexp(1, shift + SF_LEAST_STEP(SFUMO_F32)));
    sf_add_to_sum(tally, SFUMO_F32, sums.sum, shift);
    sf_add_to_squares(tally, SFUMO_F32, sums.high, 2 * shift + SF_HIGH_SHIFT);
    sf_add_to_squares(tally, SFUMO_F32, sums.low, 2 * shift);
}

/* Floats that spread too far are taken in groups, from the largest down. */
static void sum_floats(const sf_moment_kernels *kernels, uint32_t *tally, const char *run,
                       int count) {
    const uint32_t infinite = SF_INFINITE(SFUMO_F32);
    uint32_t rest[RUN_FLOATS], group[RUN_FLOATS];
    sf_float_range range = kernels->find_range(run, count);
    if (sf_is_nan(SFUMO_F32, range.least) || sf_is_nan(SFUMO_F32, range.most)) {
        if (!(count = sift(rest, run, count, 0, infinite + 1)))
            return;
        range = kernels->find_range(run = (char *)rest, count);
    }
    sf_note_range(tally, sf_key_of(SFUMO_F32, range.least), sf_key_of(SFUMO_F32, range.most),
                  (uint32_t)count);
    for (;; range = kernels->find_range(run = (char *)rest, count)) {
        int top = top_exponent(range), lowest = SF_MAX(top - SF_EXACT_SPREAD, 0);
        uint32_t cut = top == NO_EXPONENT ? infinite : (uint32_t)lowest << 23;
        if (top < NO_EXPONENT && (range.smallest >= cut || !range.smallest)) {
            sum_alike(kernels, tally, run, count, lowest);
            return;
        }
        sum_alike(kernels, tally, group, sift(group, run, count, cut, infinite), lowest);
        if (!(count = sift(rest, run, count, 1, cut)))
            return;
    }
}

static void sum_doubles(uint32_t *tally, const char *run, int count) {
    uint64_t least = UINT64_MAX, most = 0;
    uint32_t taken = 0;
    for (; count--; run += sizeof(double)) {
        if (sf_is_nan(SFUMO_F64, eight_bytes(run)))
            continue;
        uint64_t key = sf_key_of(SFUMO_F64, eight_bytes(run));
        least = SF_MIN(least, key), most = SF_MAX(most, key), taken++;
        sf_add_sample(tally, SFUMO_F64, key);
    }
    sf_note_range(tally, least, most, taken);
}

void sf_tally_run(const sf_kernels *kernels, const sf_node *node, sf_tally tally, const char *run,
                  int count) {
    sfumo_type type = node->input->tensor.type;
    if (node->reduce->kind != SF_STATS && type == SFUMO_F32)
        count_floats(node->reduce, tally.words, run, count);
    else if (node->reduce->kind != SF_STATS)
        count_levels(type, tally, run, count);
    else if (type == SFUMO_F64)
        sum_doubles(tally.words, run, count);
    else if (count && type == SFUMO_F32)
        sum_floats(kernels->moments, tally.words, run, count);
    else if (count)
        sum_levels(kernels->moments, type, tally.words, run, count);
}
