/* Operations on lanes of bytes and words, which compilers do not find by themselves. */
#pragma once

#include <math.h>

#include "cpu/kernels/common.h"

/* Half a vector of bytes. */
SF_INLINE vint load_as_words(const void *from) {
#if defined(MM) && LANES == 16
    return (vint)_mm512_cvtepu8_epi16(_mm256_loadu_si256(from));
#elif defined(MM)
    return (vint)_mm256_cvtepu8_epi16(_mm_loadu_si128(from));
#else
    uint8_t __attribute__((vector_size(VECTOR_BYTES / 2))) bytes;
    memcpy(&bytes, from, sizeof bytes);
    return (vint) __builtin_convertvector(bytes, vword);
#endif
}

/* Half of a vector of bytes, in the order that clamp_to_bytes() undoes. */
SF_INLINE vint unpack_bytes(vint v, bool is_high) {
#if defined(MM)
    const native none = {0};
    return (vint)(is_high ? MM(unpackhi_epi8)((native)v, none)
                          : MM(unpacklo_epi8)((native)v, none));
#elif defined(__aarch64__)
    return (vint)(is_high ? vmovl_high_u8((uint8x16_t)v) : vmovl_u8(vget_low_u8((uint8x16_t)v)));
#else
    return (vint)(is_high ? (vword)v >> 8 : (vword)v & UINT8_MAX);
#endif
}

/* Clamps two vectors of signed words, which keep their order. */
SF_INLINE vint words_as_bytes(vint first, vint second) {
    const wide_words words = {(vword)first, (vword)second};
#if defined(MM)
    return (vint)order_after_pack((native)clamp_to_bytes(words));
#elif defined(__aarch64__)
    return clamp_to_bytes(words);
#else
    vbyte bytes = {0};
    REPEAT(i, VECTOR_BYTES)
        bytes[i] = (uint8_t)clamp_word(i < 2 * LANES ? words.low : words.high)[i % (2 * LANES)];
    return (vint)bytes;
#endif
}

/* One vector of an integer type, from four vectors of floats or from two. */
SF_INLINE vint narrowed(sfumo_type type, const vfloat *floats) {
    vfloat low = floats_of(type == SFUMO_S16 ? INT16_MIN : 0);
    vfloat high = floats_of(type == SFUMO_U8    ? UINT8_MAX
                            : type == SFUMO_U16 ? UINT16_MAX
                                                : INT16_MAX);
    vint rounded[4], packed;
    REPEAT(i, type == SFUMO_U8 ? 4 : 2) {
        vfloat v = floats[i];
        if (type == SFUMO_S16)
            v = keep_if(v >= -INFINITY, v); /* NaN gives 0, not the lower bound */
        rounded[i] = nearest(at_most(at_least(v, low), high));
    }
    if (type == SFUMO_U8)
        store_u8(&packed, rounded);
    else if (type == SFUMO_U16)
        store_u16(&packed, rounded);
    else
        store_s16(&packed, rounded);
    return packed;
}

#if defined(MM)
/* Two vectors as f16. Every NaN becomes the one that sf_to_half() gives. */
SF_INLINE vint pack_halves(vfloat a, vfloat b) {
    a = (vfloat)blend(a >= -INFINITY, (vint)a, (vint)floats_of(NAN));
    b = (vfloat)blend(b >= -INFINITY, (vint)b, (vint)floats_of(NAN));
#if LANES == 16
    return (vint)_mm512_inserti64x4(_mm512_castsi256_si512(_mm512_cvtps_ph(a, 0)),
                                    _mm512_cvtps_ph(b, 0), 1);
#else
    return (vint)_mm256_set_m128i(_mm256_cvtps_ph(b, 0), _mm256_cvtps_ph(a, 0));
#endif
}
#endif

/* SF_OP_DOT, whose results fit words. */
SF_INLINE vint dot_words(vint a, vint b, int32_t weights, int32_t bias, int shift) {
#if defined(MM)
    wide_ints pairs = zip_words((vword)a, (vword)b);
    vint shifts = (vint)held((vfloat)ints_of(shift)); /* one for each lane is quicker */
    return (vint)pack_signed(add_ints(dot_halves(pairs.low, weights), ints_of(bias)) >> shifts,
                             add_ints(dot_halves(pairs.high, weights), ints_of(bias)) >> shifts);
#else
    typedef int32_t wide __attribute__((vector_size(2 * VECTOR_BYTES)));
    typedef uint32_t wrapping __attribute__((vector_size(2 * VECTOR_BYTES)));
    wrapping sum = (wrapping)(__builtin_convertvector((vshort)a, wide) * (int16_t)weights) +
                   (wrapping)(__builtin_convertvector((vshort)b, wide) * (weights >> 16));
    return (vint) __builtin_convertvector((wide)(sum + (uint32_t)bias) >> shift, vshort);
#endif
}

/* SF_OP_SCALE. */
SF_INLINE vint scale_words(vint v, int16_t factor) {
#if defined(MM)
    return (vint)MM(mulhrs_epi16)((native)v, MM(set1_epi16)(factor));
#elif defined(__aarch64__)
    return (vint)vqrdmulhq_n_s16((int16x8_t)v, factor);
#else
    return dot_words(v, v, (uint16_t)factor, 1 << 14, 15);
#endif
}
