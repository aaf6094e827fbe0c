/* Interpolating a row of a warp's tile, once it is known where its taps lie. */
#pragma once

#include "cpu/simd/gather.h"

#define SF_REAL vfloat
#include "cpu/warp.h"

enum { TILE = SF_WARP_TILE, MOST_TAPS = 8, ROUND = 4 * LANES };

/* For each pixel: the offset of its first tap, and its fractions. */
typedef struct places {
    _Alignas(VECTOR_BYTES) int32_t at[TILE];
    union {
        float fractions[2][TILE];
        int32_t steps[2][TILE]; /* for a warp that counts them */
    };
} places;

/* Rows of packed pixels. 16 bytes may be read wherever a sample is. */
typedef struct source {
    const char *base;
    ptrdiff_t pitch;
    int channels, size;
} source;

/* Writes `count` packed pixels, and may go on to a multiple of ROUND. */
typedef void mixer(char *restrict out, source from, const places *restrict places, int count);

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

/* Of samples that lie `step` apart. Only floats need the test for a fraction of 0. */
SF_INLINE vfloat interpolate(sfumo_type type, int taps, const weighing *by, const vfloat *samples,
                             int step) {
    vfloat sum = taps == 2 ? fused(by->fraction, samples[step] - samples[0], samples[0])
                           : by->weights[0] * samples[0];
    REPEAT(i, taps > 2 ? taps - 1 : 0)
        sum = fused(by->weights[i + 1], samples[(i + 1) * step], sum);
    if (type != SFUMO_F32)
        return sum;
    const vint is_whole = by->fraction == 0;
    return (vfloat)((is_whole & (vint)samples[SF_TAPS_BEFORE(taps) * step]) |
                    (~is_whole & (vint)sum));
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

/* Leaves 12 bytes at the start of each group. */
SF_INLINE vint drop_fourth_bytes(vint v) {
    const vint lane = lane_numbers() % 4;
    return shuffle_groups(v, ((lane == 0) & 0x04020100) | ((lane == 1) & 0x09080605) |
                                 ((lane == 2) & 0x0e0d0c0a));
}

/* Writes the low `bytes` of each lane, `step` apart. */
SF_INLINE void scatter(char *out, ptrdiff_t step, vint v, int bytes) {
    if (bytes == 4 && step == 4) {
        store_ints(out, v);
    } else if (HAS_BYTE_SHUFFLE && bytes == 3 && step == 3) {
        v = shuffle(drop_fourth_bytes(v), (lane_numbers() + lane_numbers() / 3) % LANES);
        memcpy(out, &v, 3 * LANES);
    } else {
        int32_t lanes[LANES];
        store_ints(lanes, v);
        REPEAT(i, LANES)
            memcpy(out + i * step, &lanes[i], (size_t)bytes);
    }
}

/* Pixels of 1 or 2 bytes wait in lanes until they fill vectors. */
SF_INLINE void store_narrow(char *out, const vint *lanes, int pixel, int count) {
    for (int x = 0; pixel <= 2 && x < count; x += VECTOR_BYTES / pixel)
        (pixel == 1 ? store_u8 : store_u16)(out + x * pixel, lanes + x / LANES);
}

/* A vector of pixels with up to 4 channels, from the words that hold each row of their taps. */
SF_INLINE void mix_pixels(sfumo_type type, int channels, int taps, vint *results, source from,
                          const places *places, int x) {
    const int count = (taps * channels * size_of(type) + 3) / 4;
    weighing across, down;
    weigh(&across, taps, places->fractions[0] + x);
    weigh(&down, taps, places->fractions[1] + x);
    vfloat row[MOST_TAPS * SF_KERNEL_CHANNELS], column[MOST_TAPS * SF_KERNEL_CHANNELS];
#pragma GCC unroll 2
    for (int j = 0; j < taps; j++, from.base += from.pitch) {
        vint words[MOST_TAPS * SF_KERNEL_CHANNELS];
        REPEAT(n, count / 2) {
            wide_ints two = gather_two(from.base + 8 * n, places->at + x);
            words[2 * n] = two.low, words[2 * n + 1] = two.high;
        }
        if (count % 2)
            words[count - 1] = gather(from.base + 4 * (count - 1), places->at + x);
        REPEAT(i, taps * channels)
            row[i] = unpack(type, words, i);
        REPEAT(c, channels)
            column[j * channels + c] = interpolate(type, taps, &across, row + c, channels);
    }
    REPEAT(c, channels)
        results[c] = result_bits(type, taps, interpolate(type, taps, &down, column + c, channels));
}

SF_INLINE void mix_row(sfumo_type type, int channels, int taps, char *out, source from,
                       const places *places, int count) {
    const int size = size_of(type), pixel = channels * size;
    vint narrow[TILE / LANES];
    for (int x = 0; x < sf_round_up(count, ROUND); x += LANES) {
        vint results[SF_KERNEL_CHANNELS];
        vuint words[SF_KERNEL_CHANNELS] = {0};
        mix_pixels(type, channels, taps, results, from, places, x);
        REPEAT(c, channels)
            words[c * size / 4] |= (vuint)results[c] << c * size % 4 * 8;
        narrow[x / LANES] = (vint)words[0];
        REPEAT(n, pixel > 2 ? (pixel + 3) / 4 : 0)
            scatter(out + x * pixel + 4 * n, pixel, (vint)words[n], SF_MIN(pixel - 4 * n, 4));
    }
    store_narrow(out, narrow, pixel, count);
}

/* Any number of channels, with a load for each sample. */
SF_INLINE void mix_bands(sfumo_type type, int taps, char *out, source from, const places *places,
                         int count) {
    const ptrdiff_t size = size_of(type), pixel = from.channels * size;
    for (int x = 0; x < count; x += LANES) {
        weighing across, down;
        weigh(&across, taps, places->fractions[0] + x);
        weigh(&down, taps, places->fractions[1] + x);
        for (ptrdiff_t at = 0; at < pixel; at += size) {
            vfloat row[MOST_TAPS], column[MOST_TAPS];
#pragma GCC unroll 1
            for (int j = 0; j < taps; j++) {
#pragma GCC unroll 2
                for (int i = 0; i < taps; i++)
                    row[i] = unpack(type,
                                    (vint[]){gather(from.base + j * from.pitch + i * pixel + at,
                                                    places->at + x)},
                                    0);
                column[j] = interpolate(type, taps, &across, row, 1);
            }
            scatter(out + x * pixel + at, pixel,
                    result_bits(type, taps, interpolate(type, taps, &down, column, 1)), (int)size);
        }
    }
}

SF_INLINE void pick_row(char *out, source from, const places *places, int count, size_t pixel) {
#pragma GCC unroll 4
    for (int x = 0; x < count; x++)
        memcpy(out + x * pixel, from.base + places->at[x], pixel);
}

static void pick_nearest(char *restrict out, source from, const places *restrict places,
                         int count) {
    switch (from.channels * from.size) {
    case 1: pick_row(out, from, places, count, 1); break;
    case 2: pick_row(out, from, places, count, 2); break;
    case 3: pick_row(out, from, places, count, 3); break;
    case 4: pick_row(out, from, places, count, 4); break;
    default: pick_row(out, from, places, count, (size_t)from.channels * (size_t)from.size);
    }
}

/* The type, taps and channels of each mixer. One with 0 channels takes any number. */
/* clang-format off */
#define MIXERS(X)                                                                \
    X(U8, 4, 1) X(U8, 4, 3) X(U8, 4, 0) X(U8, 8, 1) X(U8, 8, 3) X(U8, 8, 0)      \
    X(U16, 2, 1) X(U16, 2, 3) X(U16, 2, 0) X(U16, 4, 0) X(U16, 8, 0)             \
    X(S16, 2, 0) X(S16, 4, 0) X(S16, 8, 0)                                       \
    X(F32, 2, 1) X(F32, 2, 3) X(F32, 2, 4) X(F32, 2, 0) X(F32, 4, 1) X(F32, 4, 0) \
    X(F32, 8, 0)
/* clang-format on */

#define DEFINE_MIXER(type, taps, channels)                                                   \
    static void mix_##type##_##taps##_##channels(char *restrict out, source from,            \
                                                 const places *restrict places, int count) { \
        if (channels)                                                                        \
            mix_row(SFUMO_##type, channels, taps, out, from, places, count);                 \
        else                                                                                 \
            mix_bands(SFUMO_##type, taps, out, from, places, count);                         \
    }
MIXERS(DEFINE_MIXER)

static mixer *mixer_for(sfumo_type type, int taps, int channels) {
#define LIST_MIXER(type, taps, channels) \
    {SFUMO_##type, taps, channels, mix_##type##_##taps##_##channels},
    static const struct {
        sfumo_type type;
        int taps, channels;
        mixer *mix;
    } mixers[] = {MIXERS(LIST_MIXER)};
    for (int i = 0; i < SF_COUNT(mixers); i++)
        if (mixers[i].type == type && mixers[i].taps == taps &&
            (!mixers[i].channels || mixers[i].channels == channels))
            return mixers[i].mix;
    return pick_nearest;
}
