/* Taking three channels apart and putting them together.
 *
 * A group holds a power of two of samples, so in three groups of pixels, the samples of one channel
 * all have different places. Two blends gather them, and one shuffle puts them in order. */
#pragma once

#include "cpu/kernels/narrow.h"

/* The inverse of 3, modulo any power of two up to 16. */
enum { THIRD = 11 };

/* For each byte of a vector, its offset there. */
SF_INLINE vbyte byte_offsets(void) {
    vuint offsets = {0};
    REPEAT(lane, LANES)
        offsets[lane] = 0x03020100u + 0x04040404u * (unsigned)lane;
    return (vbyte)offsets;
}

/* Takes each byte from the vector whose index is its `turn`, modulo 3. */
SF_INLINE vint take_in_turn(const vint v[3], vbyte turn, int ahead) {
    turn %= 3;
    return blend((vint)(turn == 0), v[ahead % 3],
                 blend((vint)(turn == 1), v[(ahead + 1) % 3], v[(ahead + 2) % 3]));
}

/* Sample i of each group takes sample i * factor + first of it, and wraps. */
SF_INLINE vint stride_through(vint v, uint8_t size, uint8_t factor, uint8_t first) {
    vbyte at = byte_offsets() % GROUP_BYTES;
    return shuffle_groups(v,
                          (vint)(((at / size * factor + first) * size + at % size) % GROUP_BYTES));
}

SF_INLINE void load_three(vint v[3], const char *in, uint8_t size) {
    const int samples = GROUP_BYTES / size;
    const vbyte places = byte_offsets() % GROUP_BYTES / size;
    vint groups[3];
    REPEAT(k, 3) /* by the channel that each begins with, negated */
        groups[2 * k * samples % 3] =
            load_groups((const uint8_t *)in + k * GROUP_BYTES, 3 * GROUP_BYTES);
    REPEAT(c, 3)
        v[c] = stride_through(take_in_turn(groups, places, 3 - c), size, 3, (uint8_t)c);
}

/* The same once more, for whole groups: vector k has groups k, k + 3 and so on of the output. */
SF_INLINE void store_thirds(char *out, vint v[3], bool past_cache) {
    REPEAT(k, 3) {
        if (GROUPS == 1 || (GROUPS == 2 && k != 1))
            continue;
        const vint lanes = (vint)byte_offsets() >> 2 & (LANES - 1);
        v[k] = shuffle(v[k], ((lanes / 4 - k) * THIRD & (GROUPS - 1)) * 4 + lanes % 4);
    }
    REPEAT(k, 3) {
        vint ordered = take_in_turn(v, byte_offsets() / GROUP_BYTES, k * GROUPS);
        if (past_cache)
            store_past_cache(out + k * VECTOR_BYTES, ordered);
        else
            store_ints(out + k * VECTOR_BYTES, ordered);
    }
}

SF_INLINE void store_three(char *out, const vint v[3], uint8_t size, bool past_cache) {
    const vbyte places = byte_offsets() % GROUP_BYTES / size;
    vint spread[3], groups[3];
    REPEAT(c, 3)
        spread[c] = stride_through(v[c], size, THIRD, (uint8_t)(-c * THIRD));
    REPEAT(k, 3)
        groups[k] = take_in_turn(spread, places, k * GROUP_BYTES / size);
    store_thirds(out, groups, past_cache);
}

SF_INLINE void split_vectors(sf_rows planes, const char *in, uint8_t size, ptrdiff_t at) {
    vint v[3];
    load_three(v, in + 3 * at, size);
    REPEAT(c, 3)
        store_ints((char *)sf_row(planes, c) + at, v[c]);
}

SF_INLINE void merge_vectors(char *out, const char *const planes[3], uint8_t size, ptrdiff_t at,
                             bool past_cache) {
    vint v[3];
    REPEAT(c, 3)
        v[c] = load_ints(planes[c] + at);
    store_three(out + 3 * at, v, size, past_cache);
}

/* In both, the last vector overlaps the one before, rather than pass the end. */
SF_INLINE void split_sized(sf_rows planes, const char *in, uint8_t size, int pixels) {
    const ptrdiff_t end = (ptrdiff_t)pixels * size;
    if (HAS_BYTE_SHUFFLE && end >= VECTOR_BYTES)
        for (ptrdiff_t at = 0; at < end; at += VECTOR_BYTES)
            split_vectors(planes, in, size, SF_MIN(at, end - VECTOR_BYTES));
    else
        for (ptrdiff_t at = 0; at < end; at += size)
            REPEAT(c, 3)
                memcpy((char *)sf_row(planes, c) + at, in + 3 * at + c * size, size);
}

SF_INLINE void merge_sized(char *out, const char *const given[3], uint8_t size, int pixels,
                           bool past_cache) {
    const char *const planes[] = {given[0], given[1], given[2]}; /* which no store can change */
    const ptrdiff_t end = (ptrdiff_t)pixels * size;
    if (HAS_BYTE_SHUFFLE && past_cache)
        for (ptrdiff_t at = 0; at < end; at += VECTOR_BYTES)
            merge_vectors(out, planes, size, at, true);
    else if (HAS_BYTE_SHUFFLE && end >= VECTOR_BYTES)
        for (ptrdiff_t at = 0; at < end; at += VECTOR_BYTES)
            merge_vectors(out, planes, size, SF_MIN(at, end - VECTOR_BYTES), false);
    else
        for (ptrdiff_t at = 0; at < end; at += size)
            REPEAT(c, 3)
                memcpy(out + 3 * at + c * size, planes[c] + at, size);
}

static void split(sf_rows planes, const char *in, int size, int pixels) {
    switch (size) {
    case 1: split_sized(planes, in, 1, pixels); break;
    case 2: split_sized(planes, in, 2, pixels); break;
    default: split_sized(planes, in, 4, pixels);
    }
}

static void merge(char *out, const char *const planes[3], int size, int pixels, bool past_cache) {
    switch (size) {
    case 1: merge_sized(out, planes, 1, pixels, past_cache); break;
    case 2: merge_sized(out, planes, 2, pixels, past_cache); break;
    default: merge_sized(out, planes, 4, pixels, past_cache);
    }
}
