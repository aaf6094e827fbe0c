/* What the kernels of filters on floats share. */
#pragma once

#include "cpu/simd/gather.h"
#include "cpu/sums.h"

enum { LINE_VECTORS = SF_CACHE_LINE / VECTOR_BYTES, LINE_SAMPLES = LINE_VECTORS * LANES };

sf_sum_kernel FOR_ISA(sf_tall_dense), FOR_ISA(sf_dense_3x3), FOR_ISA(sf_slide), FOR_ISA(sf_weave);

/* Or the compiler would keep an address or an index for each vector. */
#define HIDE(pointer) __asm__("" : "+r"(pointer))

/* Left to choose among x86's forms of this, GCC moves the sums about until it spills some. */
SF_INLINE vfloat add_product(vfloat total, vfloat tap, vfloat samples) {
#if defined(MM)
    __asm__("vfmadd231ps %2, %1, %0" : "+v"(total) : "v"(tap), "v"(samples));
    return total;
#else
    return fused(tap, samples, total);
#endif
}

/* Lane i takes lane from[i] of the two. Clang finds the shuffle itself. */
SF_INLINE vfloat pick_lanes(vfloat low, vfloat high, vint from) {
#if defined(__clang__)
    vfloat result = {0};
    REPEAT(i, LANES)
        result[i] = from[i] < LANES ? low[from[i]] : high[from[i] - LANES];
    return result;
#else
    return __builtin_shuffle(low, high, from);
#endif
}

SF_INLINE void prefetch_line(target ahead, ptrdiff_t x) {
    if (ahead.data)
        REPEAT(r, SF_BAND)
            __builtin_prefetch(ahead.data + r * ahead.stride + 4 * x, 0, 2);
}
