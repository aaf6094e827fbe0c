/* Interpolating a row of a warp's tile in floats, once it is known where its taps lie. */
#pragma once

#include "cpu/kernels/warp_rows.h"

SF_INLINE int size_of(sfumo_type type) {
    return type == SFUMO_U8 ? 1 : type == SFUMO_F32 ? 4 : 2;
}

/* Sample `i` of the words in each lane. */
SF_INLINE vfloat unpack(sfumo_type type, const vint *words, int i) {
    const int bits = 8 * size_of(type), shift = i * bits % 32;
    const vint word = words[i * bits / 32];
    if (type == SFUMO_F32)
        return (vfloat)word;
    if (type == SFUMO_S16)
        return to_floats((vint)((vuint)word << (16 - shift)) >> 16);
    if (HAS_BYTE_SHUFFLE && shift && shift + bits < 32)
        return to_floats(
            shuffle_groups(word, lane_numbers() % 4 * 4 + shift / 8 + (int32_t)0x80808000));
    return to_floats((vint)(shift ? (vuint)word >> shift : (vuint)word) &
                     (int32_t)(UINT32_MAX >> (32 - bits)));
}

typedef struct weighing {
    vfloat fraction, weights[MOST_TAPS];
} weighing;

static void weigh_lanczos(weighing *by) {
    sf_warp_weights(by->weights, MOST_TAPS, by->fraction);
}

SF_INLINE void weigh(weighing *by, int taps, const float *fractions) {
    by->fraction = load_floats(fractions);
    if (taps == 4)
        sf_warp_weights(by->weights, taps, by->fraction);
    else if (taps == MOST_TAPS)
        weigh_lanczos(by);
}

/* Only floats need the test for a fraction of 0. */
SF_INLINE vfloat interpolate(sfumo_type type, int taps, const weighing *by, const vfloat *samples) {
    vfloat sum = taps == 2 ? fused(by->fraction, samples[1] - samples[0], samples[0])
                           : by->weights[0] * samples[0];
    REPEAT(i, taps > 2 ? taps - 1 : 0)
        sum = fused(by->weights[i + 1], samples[i + 1], sum);
    if (type != SFUMO_F32)
        return sum;
    const vint is_whole = by->fraction == 0;
    return (vfloat)((is_whole & (vint)samples[SF_TAPS_BEFORE(taps)]) | (~is_whole & (vint)sum));
}

/* A line between two samples cannot leave their type's range. */
SF_INLINE vint result_bits(sfumo_type type, int taps, vfloat v) {
    if (type == SFUMO_F32)
        return (vint)v;
    if (taps > 2)
        v = at_most(at_least(v, floats_of(type == SFUMO_S16 ? INT16_MIN : 0)),
                    floats_of(type == SFUMO_U8    ? UINT8_MAX
                              : type == SFUMO_U16 ? UINT16_MAX
                                                  : INT16_MAX));
    return type == SFUMO_S16 ? nearest(v) & UINT16_MAX : nearest(v);
}

/* Up to three channels, with a pixel in each lane. A row of taps comes in as few words as hold it.
 */
SF_INLINE void mix_lanes(sfumo_type type, int taps, int channels, char *out, source from,
                         const places *places, int count) {
    const int size = size_of(type), pixel = channels * size, word_count = (taps * pixel + 3) / 4;
    vint narrow[TILE / LANES];
    for (int x = 0; x < sf_round_up(count, ROUND); x += LANES) {
        weighing across, down;
        weigh(&across, taps, places->fractions[0] + x);
        weigh(&down, taps, places->fractions[1] + x);
        vfloat row[MOST_TAPS], columns[3][MOST_TAPS];
#pragma GCC unroll 2
        for (int j = 0; j < taps; j++) {
            const char *base = from.base + j * from.pitch;
            vint words[3 * MOST_TAPS];
            REPEAT(n, word_count / 2) {
                const wide_ints two = gather_two(base + 8 * n, places->at + x);
                words[2 * n] = two.low, words[2 * n + 1] = two.high;
            }
            if (word_count % 2)
                words[word_count - 1] = gather(base + 4 * (word_count - 1), places->at + x);
            REPEAT(c, channels) {
                REPEAT(i, taps)
                    row[i] = unpack(type, words, i * channels + c);
                columns[c][j] = interpolate(type, taps, &across, row);
            }
        }
        vuint results[2] = {0};
        REPEAT(c, channels)
            results[c * size / 4] |=
                (vuint)result_bits(type, taps, interpolate(type, taps, &down, columns[c]))
                << c * size % 4 * 8;
        if (pixel <= 4)
            put_pixels(out, narrow, x, (vint)results[0], pixel);
        else
            REPEAT(n, 2)
                scatter(out + x * pixel + 4 * n, pixel, (vint)results[n], n ? pixel - 4 : 4);
    }
    store_narrow(out, narrow, pixel, count);
}

/* The four samples that start each group. */
SF_INLINE vfloat widen_groups(sfumo_type type, vint v) {
    const vint lane = lane_numbers() % 4;
    if (type == SFUMO_U8)
        return to_floats(shuffle_groups(v, lane * 0x01010101) & UINT8_MAX);
    if (type != SFUMO_F32)
        v = shuffle_groups(v, lane * 0x02020202 + 0x01000100);
    return type == SFUMO_F32 ? (vfloat)v : to_floats(type == SFUMO_S16 ? v >> 16 : v & UINT16_MAX);
}

/* Gives each group the weights of its lane `k`. */
SF_INLINE void spread(weighing *to, const weighing *from, int taps, int k) {
    const vint lane = ints_of(0x03020100 + k * 0x04040404);
    to->fraction = (vfloat)shuffle_groups((vint)from->fraction, lane);
    REPEAT(i, taps > 2 ? taps : 0)
        to->weights[i] = (vfloat)shuffle_groups((vint)from->weights[i], lane);
}

/* Four channels of a pixel in each group, packed at its start. */
SF_INLINE vint mix_groups(sfumo_type type, int taps, source from, const int32_t *at,
                          const weighing *across, const weighing *down) {
    const ptrdiff_t pixel = (ptrdiff_t)from.channels * size_of(type);
    vfloat row[MOST_TAPS], column[MOST_TAPS];
#pragma GCC unroll 2
    for (int j = 0; j < taps; j++) {
        REPEAT(i, taps)
            row[i] = widen_groups(type, load_groups_at(from.base + j * from.pitch + i * pixel, at));
        column[j] = interpolate(type, taps, across, row);
    }
    const vint bits = result_bits(type, taps, interpolate(type, taps, down, column));
    return type == SFUMO_F32
               ? bits
               : shuffle_groups(bits, type == SFUMO_U8
                                          ? ints_of(0x0c080400)
                                          : lane_numbers() % 2 * 0x08080808 + 0x05040100);
}

SF_INLINE void put_groups(char *out, ptrdiff_t pixel, const vint results[4], int bytes) {
    REPEAT(i, LANES)
        memcpy(out + i * pixel, (const char *)&results[i % 4] + i / 4 * GROUP_BYTES, (size_t)bytes);
}

/* Two channels or more. The last four may overlap those before them. */
SF_INLINE void mix_channels(sfumo_type type, int taps, char *out, source from, const places *places,
                            int count) {
    const int size = size_of(type), pixel = from.channels * size;
    for (int x = 0; x < count; x += LANES) {
        weighing all[2], own[2];
        REPEAT(axis, 2)
            weigh(&all[axis], taps, places->fractions[axis] + x);
        for (int c = 0; c < from.channels; c += 4) {
            const int at = size * SF_MAX(SF_MIN(c, from.channels - 4), 0);
            vint results[4];
#pragma GCC unroll 1
            for (int k = 0; k < 4; k++) {
                REPEAT(axis, 2)
                    spread(&own[axis], &all[axis], taps, k);
                results[k] =
                    mix_groups(type, taps, (source){from.base + at, from.pitch, from.channels},
                               places->at + x + k, &own[0], &own[1]);
            }
            if (from.channels == 2)
                put_groups(out + x * pixel, pixel, results, 2 * size);
            else if (from.channels == 3)
                put_groups(out + x * pixel, pixel, results, 3 * size);
            else
                put_groups(out + x * pixel + at, pixel, results, 4 * size);
        }
    }
}

/* clang-format off */
#define MIXERS(X) \
    X(U8, 4) X(U8, 8) \
    X(U16, 2) X(U16, 4) X(U16, 8) \
    X(S16, 2) X(S16, 4) X(S16, 8) \
    X(F32, 2) X(F32, 4) X(F32, 8)
/* clang-format on */

#define DEFINE_MIXER(type, taps)                                                           \
    static void mix_##type##_##taps(char *restrict out, source from,                       \
                                    const places *restrict places, int count) {            \
        if (from.channels == 1)                                                            \
            mix_lanes(SFUMO_##type, taps, 1, out, from, places, count);                    \
        else if (from.channels == 3 &&                                                     \
                 (SFUMO_##type == SFUMO_U8 || (SFUMO_##type == SFUMO_U16 && (taps) == 2))) \
            mix_lanes(SFUMO_##type, taps, 3, out, from, places, count);                    \
        else                                                                               \
            mix_channels(SFUMO_##type, taps, out, from, places, count);                    \
    }
MIXERS(DEFINE_MIXER)

/* For all but linear warps of bytes. */
static mixer *mixer_for(sfumo_type type, int taps) {
#define LIST_MIXER(type, taps) [SFUMO_##type][taps] = mix_##type##_##taps,
    static mixer *const mixers[][MOST_TAPS + 1] = {MIXERS(LIST_MIXER)};
    return taps == 1 ? pick_nearest : mixers[type][taps];
}
