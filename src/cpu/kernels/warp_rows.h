/* What a warp's mixers take, and how they write a row of a tile. Nearest needs no more. */
#pragma once

#include "cpu/simd/pairs.h"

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

/* Writes a vector of pixels of up to 4 bytes, or keeps them for store_narrow(). */
SF_INLINE void put_pixels(char *out, vint *narrow, int x, vint pixels, int pixel) {
    if (HAS_BYTE_SHUFFLE && pixel == 3 && x + LANES < TILE) /* the next vector covers the excess */
        store_groups((uint8_t *)out + 3 * x, 12, drop_fourth_bytes(pixels));
    else if (pixel > 2)
        scatter(out + x * pixel, pixel, pixels, pixel);
    else
        narrow[x / LANES] = pixels & (pixel == 1 ? UINT8_MAX : UINT16_MAX);
}

SF_INLINE void pick_row(char *out, source from, const places *places, int count, int pixel) {
    vint narrow[TILE / LANES];
    for (int x = 0; pixel <= 4 && x < sf_round_up(count, ROUND); x += LANES)
        put_pixels(out, narrow, x, gather(from.base, places->at + x), pixel);
    store_narrow(out, narrow, pixel, count);
    for (ptrdiff_t x = 0; pixel > 4 && x < count; x++)
        memcpy(out + x * pixel, from.base + places->at[x], (size_t)pixel);
}

/* Runs `call` with PIXEL as a constant, if it is a common size. */
#define WITH_PIXEL(bytes, call)                      \
    switch (bytes) {                                 \
        PIXEL_CASE(case 1, 1, call);                 \
        PIXEL_CASE(case 2, 2, call);                 \
        PIXEL_CASE(case 3, 3, call);                 \
        PIXEL_CASE(case 4, 4, call);                 \
        PIXEL_CASE(case 6, 6, call);                 \
        PIXEL_CASE(case 12, 12, call);               \
        PIXEL_CASE(case 16, 16, call);               \
        PIXEL_CASE(default, SF_MAX(bytes, 5), call); \
    }
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define PIXEL_CASE(label, bytes, call) \
    label : {                          \
        const int PIXEL = bytes;       \
        call;                          \
    } break
/* NOLINTEND(bugprone-macro-parentheses) */

static void pick_nearest(char *restrict out, source from, const places *restrict places,
                         int count) {
    WITH_PIXEL(from.channels * from.size, pick_row(out, from, places, count, PIXEL))
}
