/* The operations on signed lanes that thinning needs, and GCC's vector types cannot express. */
#pragma once

#include "cpu/kernels/common.h"

typedef int16_t vshort __attribute__((vector_size(VECTOR_BYTES)));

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
