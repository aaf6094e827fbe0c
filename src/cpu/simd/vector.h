/* Vector types and the operations that the compiler can express for any instruction set.
 * Each header beside this one sets LANES, includes this, and adds the rest:
 *
 *   fused(a, b, c)        a * b + c, rounded once
 *   multiply_add(a, b, c) the same, rounded once or twice, whichever is faster; also for doubles
 *   at_least, at_most     clamps that give the bound for NaN
 *   nearest               float to int, ties to even
 *   any                   whether a comparison held in some lane
 *   shuffle(v, from)      lane i takes v[from[i]]
 *   load_u8, _u16, _s16   LANES samples, widened
 *   store_u8, _u16, _s16  4, 2 and 2 vectors of values in range, narrowed
 *   dot_bytes, dot_words  multiply two vectors by a pair of weights and add, into a `wide`
 *   store_words           a `wide` from dot_bytes
 *   store_bytes           two from dot_words, shifted down 16 bits and narrowed
 *   store_past_cache, end_streaming
 */
#pragma once

#include <string.h>

#include "base/base.h"

enum { VECTOR_BYTES = 4 * LANES };

typedef float vfloat __attribute__((vector_size(VECTOR_BYTES)));
typedef double vdouble __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t vint __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t vuint __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t vword __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t half_vint __attribute__((vector_size(VECTOR_BYTES / 2)));
typedef float half_vfloat __attribute__((vector_size(VECTOR_BYTES / 2)));

/* Twice a vector's worth of results, in whatever order the instruction set leaves them. */
typedef struct wide {
    vint low, high;
} wide;

/* A loop that is unrolled, so that arrays of vectors stay in registers. */
#define REPEAT(i, count) _Pragma("GCC unroll 32") for (int i = 0; i < (count); i++)

#define DEFINE_MOVES(type, suffix)                   \
    SF_INLINE type load_##suffix(const void *from) { \
        type v;                                      \
        memcpy(&v, from, sizeof v);                  \
        return v;                                    \
    }                                                \
    SF_INLINE void store_##suffix(void *to, type v) { \
        memcpy(to, &v, sizeof v);                    \
    }

DEFINE_MOVES(vfloat, floats)
DEFINE_MOVES(vdouble, doubles)
DEFINE_MOVES(vint, ints)

SF_INLINE vfloat floats_of(float value) {
    return value - (vfloat){0}; /* adding would lose the sign of -0 */
}

SF_INLINE vdouble doubles_of(double value) {
    return value - (vdouble){0};
}

SF_INLINE vint ints_of(int32_t value) {
    return value + (vint){0};
}

SF_INLINE vfloat to_floats(vint v) {
    return __builtin_convertvector(v, vfloat);
}

/* Sums that may wrap around. */
SF_INLINE vint add_ints(vint a, vint b) {
    return (vint)((vuint)a + (vuint)b);
}

SF_INLINE vint subtract_ints(vint a, vint b) {
    return (vint)((vuint)a - (vuint)b);
}

SF_INLINE vint multiply_ints(vint a, vint b) {
    return (vint)((vuint)a * (vuint)b);
}

SF_INLINE vint add_words(vint a, vint b) {
    return (vint)((vword)a + (vword)b);
}

SF_INLINE vfloat keep_if(vint condition, vfloat v) {
    return (vfloat)(condition & (vint)v);
}
