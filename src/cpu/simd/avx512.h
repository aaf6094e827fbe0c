#pragma once

#include <immintrin.h>

#define LANES 16
#define HAS_BYTE_SHUFFLE true
#define REGISTERS 32
#define MM(name) _mm512_##name
#define ROUND_FLOATS _mm512_roundscale_ps
#include "cpu/simd/vector.h"

typedef __m512i native;

SF_INLINE bool any(vint condition) {
    return _mm512_movepi32_mask((native)condition);
}

SF_INLINE uint64_t lane_signs(vint condition) {
    return _mm512_movepi32_mask((native)condition);
}

SF_INLINE uint64_t byte_signs(vint condition) {
    return _mm512_movepi8_mask((native)condition);
}

SF_INLINE vint shuffle(vint v, vint from) {
    return (vint)_mm512_permutexvar_epi32((native)from, (native)v);
}

SF_INLINE vint load_groups(const uint8_t *from, ptrdiff_t pitch) {
    native v = _mm512_castsi128_si512(_mm_loadu_si128((const void *)from));
    v = _mm512_inserti32x4(v, _mm_loadu_si128((const void *)(from + pitch)), 1);
    v = _mm512_inserti32x4(v, _mm_loadu_si128((const void *)(from + 2 * pitch)), 2);
    return (vint)_mm512_inserti32x4(v, _mm_loadu_si128((const void *)(from + 3 * pitch)), 3);
}

SF_INLINE void store_groups(uint8_t *to, ptrdiff_t pitch, vint v) {
    _mm_storeu_si128((void *)to, _mm512_castsi512_si128((native)v));
    _mm_storeu_si128((void *)(to + pitch), _mm512_extracti32x4_epi32((native)v, 1));
    _mm_storeu_si128((void *)(to + 2 * pitch), _mm512_extracti32x4_epi32((native)v, 2));
    _mm_storeu_si128((void *)(to + 3 * pitch), _mm512_extracti32x4_epi32((native)v, 3));
}

SF_INLINE vint load_u8(const void *from) {
    return (vint)_mm512_cvtepu8_epi32(_mm_loadu_si128(from));
}

SF_INLINE vint load_u16(const void *from) {
    return (vint)_mm512_cvtepu16_epi32(_mm256_loadu_si256(from));
}

SF_INLINE vint load_s16(const void *from) {
    return (vint)_mm512_cvtepi16_epi32(_mm256_loadu_si256(from));
}

SF_INLINE vint load_rgb(const uint8_t *from) {
    vint quarters = shuffle((vint)_mm512_maskz_loadu_epi32(0xfff, from),
                            (vint){0, 1, 2, 0, 3, 4, 5, 0, 6, 7, 8, 0, 9, 10, 11, 0});
    vint bytes = (vint){0, 3, 6, 9, 0, 3, 6, 9, 0, 3, 6, 9, 0, 3, 6, 9} * 0x010101 + 0x020100;
    return (vint)_mm512_shuffle_epi8((native)quarters, (native)bytes);
}

SF_INLINE vdouble load_as_doubles(const int32_t *from) {
    return _mm512_cvtepi32_pd(_mm256_loadu_si256((const void *)from));
}

SF_INLINE native order_after_pack(native v) {
    return _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), v);
}

SF_INLINE native order_after_two_packs(native v) {
    return (native)shuffle((vint)v, (vint){0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15});
}

SF_INLINE wide_words in_order(wide_words v) {
    native first = {0, 1, 8, 9, 2, 3, 10, 11};
    return (wide_words){(vword)_mm512_permutex2var_epi64((native)v.low, first, (native)v.high),
                        (vword)_mm512_permutex2var_epi64((native)v.low, first + 4, (native)v.high)};
}

SF_INLINE void store_past_cache(void *to, vint v) {
    _mm512_stream_si512(to, (native)v);
}

#include "cpu/simd/x86.h"
