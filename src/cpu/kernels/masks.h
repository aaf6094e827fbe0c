/* From comparisons to bits, and the few operations on signed words that thinning needs. */
#pragma once

#include "cpu/kernels/common.h"

typedef int8_t vsbyte __attribute__((vector_size(VECTOR_BYTES)));
typedef int16_t vshort __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t vbits __attribute__((vector_size(VECTOR_BYTES)));

/* A bit for each byte, or for each lane, in which a comparison held. */
SF_INLINE uint64_t bits_of_bytes(vint mask) {
#if LANES == 16
    return _mm512_movepi8_mask((native)mask);
#elif LANES == 8
    return (uint32_t)_mm256_movemask_epi8((native)mask);
#else
    vbits spread = (vbits)mask & UINT64_C(0x8040201008040201);
    const uint64_t adder = UINT64_C(0x0101010101010101);
    return spread[0] * adder >> 56 | (spread[1] * adder >> 56) << 8;
#endif
}

SF_INLINE uint64_t bits_of_lanes(vint mask) {
#if LANES == 16
    return _mm512_movepi32_mask((native)mask);
#elif LANES == 8
    return (uint32_t)_mm256_movemask_ps((__m256)mask);
#else
    vbits spread = (vbits)(mask & (vint){1, 2, 4, 8});
    uint64_t halves = spread[0] | spread[1];
    return (uint32_t)(halves | halves >> 32);
#endif
}

/* `mask` is a comparison of any width. */
SF_INLINE vint choose(vint mask, vint a, vint b) {
#if LANES == 8
    return (vint)_mm256_blendv_epi8((native)b, (native)a, (native)mask);
#else
    return (mask & a) | (~mask & b);
#endif
}

SF_INLINE vshort larger_shorts(vshort a, vshort b) {
#if LANES > 4
    return (vshort)MM(max_epi16)((native)a, (native)b);
#elif defined(__aarch64__)
    return vmaxq_s16(a, b);
#else
    return (vshort)choose((vint)(a > b), (vint)a, (vint)b);
#endif
}

SF_INLINE vshort absolute_shorts(vshort v) {
#if LANES > 4
    return (vshort)MM(abs_epi16)((native)v);
#else
    return larger_shorts(v, -v);
#endif
}

SF_INLINE vint larger_ints(vint a, vint b) {
#if LANES > 4
    return (vint)MM(max_epi32)((native)a, (native)b);
#else
    return choose(a > b, a, b);
#endif
}
