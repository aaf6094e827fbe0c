/* Vector types and the operations that the compiler can express for any instruction set.
 * Each header beside this one sets LANES, includes this, and adds the rest:
 *
 *   held(v)               v, in a register: compilers would rather load it again for each use
 *   fused(a, b, c)        a * b + c, rounded once; fused_quads is the same for four floats
 *   multiply_add(a, b, c) the same, rounded once or twice, whichever is faster; also for doubles
 *   at_least, at_most     clamps that give the bound for NaN
 *   nearest               float to int, ties to even
 *   square_root, round_down, round_to_even
 *   any                   whether a comparison held in some lane
 *   lane_signs, byte_signs  a bit for each lane, or byte, of a comparison
 *   shuffle(v, from)      lane i takes v[from[i]]
 *   shuffle_groups        the same for bytes, within each group of 16; slow unless HAS_BYTE_SHUFFLE
 *   load_groups           those groups, from `pitch` bytes apart; store_groups writes them in order
 *   transpose_groups      exchanges the lanes of each group with the four vectors
 *   pack_groups           each group of four vectors, clamped to bytes, as a group
 *   load_u8, _u16, _s16   LANES samples, widened
 *   load_as_doubles       LANES / 2 ints
 *   store_u8, _u16, _s16  4, 2 and 2 vectors of values in range, narrowed
 *   load_rgb              LANES pixels of three bytes, each in the low bytes of a lane
 *   add_bytes             adds the two bytes of each word
 *   dot_halves            multiplies the two words of each lane by a pair of weights, and adds them
 *   dot_bytes             multiplies two vectors of bytes by a pair of weights, and adds them
 *   dot_signed            the same, for weights that may be negative
 *   in_order              its results, as the samples lay
 *   clamp_to_bytes        the same, from signed words to bytes
 *   multiply_high         the upper halves of the products of words
 *   zip_words             pairs each word of one vector with that of another, for dot_halves
 *   store_past_cache, end_streaming
 */
#pragma once

#include <string.h>

#include "base/base.h"

enum { VECTOR_BYTES = 4 * LANES, GROUP_BYTES = 16, GROUPS = VECTOR_BYTES / GROUP_BYTES };

typedef float vfloat __attribute__((vector_size(VECTOR_BYTES)));
typedef double vdouble __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t vint __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t vuint __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t vword __attribute__((vector_size(VECTOR_BYTES)));
typedef uint8_t vbyte __attribute__((vector_size(VECTOR_BYTES)));
typedef int16_t vshort __attribute__((vector_size(VECTOR_BYTES)));
typedef int8_t vchar __attribute__((vector_size(VECTOR_BYTES)));
typedef float quad __attribute__((vector_size(16)));
typedef float half_vfloat __attribute__((vector_size(VECTOR_BYTES / 2)));

/* Twice a vector's worth of results, in whatever order the instruction set leaves them. */
typedef struct wide_words {
    vword low, high;
} wide_words;

typedef struct wide_ints {
    vint low, high;
} wide_ints;

/* A loop that is unrolled, so that arrays of vectors stay in registers. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define REPEAT(i, count) \
    _Pragma("GCC unroll 32") for (int i = 0, i##_end = (count); i < i##_end; i++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Not memcpy(), which GCC makes a move of integers and may then pass through the stack. */
#define DEFINE_MOVES(type, suffix)                                      \
    typedef type loose_##suffix __attribute__((aligned(1), may_alias)); \
    SF_INLINE type load_##suffix(const void *from) {                    \
        return *(const loose_##suffix *)from;                           \
    }                                                                   \
    SF_INLINE void store_##suffix(void *to, type v) {                   \
        *(loose_##suffix *)to = v;                                      \
    }

DEFINE_MOVES(vfloat, floats)
DEFINE_MOVES(vdouble, doubles)
DEFINE_MOVES(vint, ints)
DEFINE_MOVES(quad, quad)

#if LANES == 4
SF_INLINE vint load_groups(const uint8_t *from, ptrdiff_t pitch) {
    (void)pitch;
    return load_ints(from);
}

SF_INLINE void store_groups(uint8_t *to, ptrdiff_t pitch, vint v) {
    (void)pitch;
    store_ints(to, v);
}

SF_INLINE void transpose_groups(vint v[4]) {
    vint a = {v[0][0], v[1][0], v[0][1], v[1][1]}, b = {v[0][2], v[1][2], v[0][3], v[1][3]};
    vint c = {v[2][0], v[3][0], v[2][1], v[3][1]}, d = {v[2][2], v[3][2], v[2][3], v[3][3]};
    v[0] = (vint){a[0], a[1], c[0], c[1]}, v[1] = (vint){a[2], a[3], c[2], c[3]};
    v[2] = (vint){b[0], b[1], d[0], d[1]}, v[3] = (vint){b[2], b[3], d[2], d[3]};
}
#endif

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

SF_INLINE vfloat keep_if(vint condition, vfloat v) {
    return (vfloat)(condition & (vint)v);
}
