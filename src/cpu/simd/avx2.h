#pragma once

#include <immintrin.h>

#define LANES 8
#define HAS_BYTE_SHUFFLE true
#define REGISTERS 16
#define MM(name) _mm256_##name
#define ROUND_FLOATS _mm256_round_ps
#include "cpu/simd/vector.h"

typedef __m256i native;

SF_INLINE bool any(vint condition) {
    return _mm256_movemask_ps((__m256)condition);
}

SF_INLINE uint64_t lane_signs(vint condition) {
    return (uint32_t)_mm256_movemask_ps((__m256)condition);
}

SF_INLINE uint64_t byte_signs(vint condition) {
    return (uint32_t)_mm256_movemask_epi8((native)condition);
}

SF_INLINE vint shuffle(vint v, vint from) {
    return (vint)_mm256_permutevar8x32_epi32((native)v, (native)from);
}

SF_INLINE vint load_groups(const uint8_t *from, ptrdiff_t pitch) {
    return (vint)_mm256_loadu2_m128i((const void *)(from + pitch), (const void *)from);
}

SF_INLINE void store_groups(uint8_t *to, ptrdiff_t pitch, vint v) {
    _mm256_storeu2_m128i((void *)(to + pitch), (void *)to, (native)v);
}

SF_INLINE vint load_u8(const void *from) {
    return (vint)_mm256_cvtepu8_epi32(_mm_loadl_epi64(from));
}

SF_INLINE vint load_u16(const void *from) {
    return (vint)_mm256_cvtepu16_epi32(_mm_loadu_si128(from));
}

SF_INLINE vint load_s16(const void *from) {
    return (vint)_mm256_cvtepi16_epi32(_mm_loadu_si128(from));
}

SF_INLINE vint load_rgb(const uint8_t *from) {
    vint bytes = (vint){0, 3, 6, 9, 4, 7, 10, 13} * 0x010101 + 0x020100;
    return (vint)_mm256_shuffle_epi8((native)load_groups(from, 8), (native)bytes);
}

SF_INLINE vdouble load_as_doubles(const int32_t *from) {
    return _mm256_cvtepi32_pd(_mm_loadu_si128((const void *)from));
}

SF_INLINE native order_after_pack(native v) {
    return _mm256_permute4x64_epi64(v, 0xd8);
}

SF_INLINE native order_after_two_packs(native v) {
    return (native)shuffle((vint)v, (vint){0, 4, 1, 5, 2, 6, 3, 7});
}

SF_INLINE wide_words in_order(wide_words v) {
    return (wide_words){(vword)_mm256_permute2x128_si256((native)v.low, (native)v.high, 0x20),
                        (vword)_mm256_permute2x128_si256((native)v.low, (native)v.high, 0x31)};
}

SF_INLINE void store_past_cache(void *to, vint v) {
    _mm256_stream_si256(to, (native)v);
}

#include "cpu/simd/x86.h"
