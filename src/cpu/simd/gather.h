/* Loads from scattered addresses, and the rearrangements that go with them:
 *
 *   gather(base, at)        lane i takes the 4 bytes at base + at[i]
 *   gather_two(base, at)    the same, and the 4 bytes after them
 *   gather_halves(base, at) group g takes the 8 bytes at base + at[4 * g], then at[4 * g + 1]
 *   load_points(from)       LANES pairs of floats, as their first and their second halves
 *
 * AVX2's own gather is slow on AMD's processors, and on Intel's since a fix to their microcode. */
#pragma once

#include "cpu/kernels/common.h"

#if LANES == 8

typedef float loose_float __attribute__((aligned(1), may_alias));
typedef double loose_double __attribute__((aligned(1), may_alias));

SF_INLINE vint gather(const char *base, const int32_t *at) {
    __m256 v[LANES];
    REPEAT(i, LANES)
        v[i] = _mm256_set1_ps(*(const loose_float *)(base + at[i]));
    REPEAT(i, 4)
        v[i] = _mm256_blend_ps(v[2 * i], v[2 * i + 1], 0xaa);
    return (vint)_mm256_blend_ps(_mm256_blend_ps(v[0], v[1], 0xcc),
                                 _mm256_blend_ps(v[2], v[3], 0xcc), 0xf0);
}

SF_INLINE vint gather_halves(const char *base, const int32_t *at) {
    __m256d v[4];
    REPEAT(i, 4)
        v[i] = _mm256_set1_pd(*(const loose_double *)(base + at[i / 2 * 4 + i % 2]));
    return (vint)_mm256_blend_pd(_mm256_blend_pd(v[0], v[1], 0xa), _mm256_blend_pd(v[2], v[3], 0xa),
                                 0xc);
}

SF_INLINE wide_ints gather_two(const char *base, const int32_t *at) {
    __m256 a = (__m256)gather_halves(base, at), b = (__m256)gather_halves(base, at + 2);
    return (wide_ints){(vint)_mm256_shuffle_ps(a, b, 0x88), (vint)_mm256_shuffle_ps(a, b, 0xdd)};
}

SF_INLINE wide_ints load_points(const char *from) {
    __m256 a = (__m256)load_groups((const uint8_t *)from, 32),
           b = (__m256)load_groups((const uint8_t *)from + 16, 32);
    return (wide_ints){(vint)_mm256_shuffle_ps(a, b, 0x88), (vint)_mm256_shuffle_ps(a, b, 0xdd)};
}

#elif LANES == 16

SF_INLINE wide_ints deal(native a, native b) {
    const vint even = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
    return (wide_ints){(vint)_mm512_permutex2var_epi32(a, (native)even, b),
                       (vint)_mm512_permutex2var_epi32(a, (native)(even + 1), b)};
}

SF_INLINE vint gather(const char *base, const int32_t *at) {
    return (vint)_mm512_i32gather_epi32((native)load_ints(at), base, 1);
}

SF_INLINE vint gather_halves(const char *base, const int32_t *at) {
    const native offsets =
        _mm512_maskz_compress_epi32(0x3333, _mm512_maskz_loadu_epi32(0x3333, at));
    return (vint)_mm512_i32gather_epi64(_mm512_castsi512_si256(offsets), base, 1);
}

SF_INLINE wide_ints gather_two(const char *base, const int32_t *at) {
    return deal(_mm512_i32gather_epi64(_mm256_loadu_si256((const void *)at), base, 1),
                _mm512_i32gather_epi64(_mm256_loadu_si256((const void *)(at + 8)), base, 1));
}

SF_INLINE wide_ints load_points(const char *from) {
    return deal((native)load_ints(from), (native)load_ints(from + VECTOR_BYTES));
}

#else

SF_INLINE vint gather(const char *base, const int32_t *at) {
    int32_t words[LANES];
    REPEAT(i, LANES)
        memcpy(&words[i], base + at[i], sizeof *words);
    return (vint){words[0], words[1], words[2], words[3]};
}

SF_INLINE vint gather_halves(const char *base, const int32_t *at) {
    typedef int64_t halves __attribute__((vector_size(VECTOR_BYTES)));
    int64_t first, second;
    memcpy(&first, base + at[0], sizeof first);
    memcpy(&second, base + at[1], sizeof second);
    return (vint)(halves){first, second};
}

SF_INLINE wide_ints gather_two(const char *base, const int32_t *at) {
    return (wide_ints){gather(base, at), gather(base + 4, at)};
}

SF_INLINE wide_ints load_points(const char *from) {
    vint a = load_ints(from), b = load_ints(from + VECTOR_BYTES);
    return (wide_ints){{a[0], a[2], b[0], b[2]}, {a[1], a[3], b[1], b[3]}};
}

#endif

/* 0, 1, 2 and so on. */
SF_INLINE vint lane_numbers(void) {
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return load_ints(numbers);
}
