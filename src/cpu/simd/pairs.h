/* Interpolating between pairs of bytes, in words:
 *
 *   load_groups_at(base, at)  group g takes the 16 bytes at base + at[4 * g]
 *   join_words(a, b)          each lane takes the low word of a's, and the high word of b's
 *   weigh_pairs(v, a, b)      a times the first byte of each word, plus b times the second
 *   scale_words(v, by)        (v * by + 2^14) >> 15
 *   scale_down(v, by)         (v * by) >> 15, for a v of 15 bits
 *   narrow_groups(a, b)       each group takes the words of a's and then of b's, which fit bytes
 */
#pragma once

#include "cpu/simd/gather.h"

SF_INLINE vshort shorts_of(int value) {
    return (int16_t)value + (vshort){0};
}

#if LANES > 4

SF_INLINE vint load_groups_at(const char *base, const int32_t *at) {
    const __m256i two = _mm256_blend_epi32(
        _mm256_castsi128_si256(_mm_loadu_si128((const void *)(base + at[0]))),
        _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)(base + at[4]))), 0xf0);
#if LANES == 8
    return (vint)two;
#else
    native v = _mm512_inserti32x4(_mm512_castsi256_si512(two),
                                  _mm_loadu_si128((const void *)(base + at[8])), 2);
    return (vint)_mm512_inserti32x4(v, _mm_loadu_si128((const void *)(base + at[12])), 3);
#endif
}

SF_INLINE vshort join_words(vint a, vint b) {
#if LANES == 8
    return (vshort)_mm256_blend_epi16((native)a, (native)b, 0xaa);
#else
    return (vshort)_mm512_mask_blend_epi16(0xaaaaaaaa, (native)a, (native)b);
#endif
}

SF_INLINE vshort weigh_pairs(vint v, int a, int b) {
    return (vshort)MM(maddubs_epi16)((native)v, (native)shorts_of(b * 256 + (a & 0xff)));
}

SF_INLINE vshort scale_words(vshort v, vshort by) {
    return (vshort)MM(mulhrs_epi16)((native)v, (native)by);
}

SF_INLINE vshort scale_down(vshort v, vshort by) {
    return (vshort)MM(mulhi_epi16)((native)(v + v), (native)by);
}

SF_INLINE vint narrow_groups(vshort a, vshort b) {
    return clamp_to_bytes((wide_words){(vword)a, (vword)b});
}

#else

SF_INLINE vint load_groups_at(const char *base, const int32_t *at) {
    return load_ints(base + *at);
}

SF_INLINE vshort join_words(vint a, vint b) {
    return (vshort)((a & 0xffff) | (b & ~0xffff));
}

SF_INLINE vshort weigh_pairs(vint v, int a, int b) {
    return (vshort)((vword)v & 0xff) * shorts_of(a) + (vshort)((vword)v >> 8) * shorts_of(b);
}

#if defined(__aarch64__)

#define scale_words vqrdmulhq_s16
#define scale_down vqdmulhq_s16

SF_INLINE vint narrow_groups(vshort a, vshort b) {
    return clamp_to_bytes((wide_words){(vword)a, (vword)b});
}

#else

SF_INLINE vshort scale_words(vshort v, vshort by) {
    REPEAT(i, 2 * LANES)
        v[i] = (int16_t)((v[i] * by[i] + (1 << 14)) >> 15);
    return v;
}

SF_INLINE vshort scale_down(vshort v, vshort by) {
    REPEAT(i, 2 * LANES)
        v[i] = (int16_t)(v[i] * by[i] >> 15);
    return v;
}

SF_INLINE vint narrow_groups(vshort a, vshort b) {
    vchar bytes = {0};
    REPEAT(i, 2 * LANES)
        bytes[i] = (int8_t)a[i], bytes[2 * LANES + i] = (int8_t)b[i];
    return (vint)bytes;
}

#endif

#endif
