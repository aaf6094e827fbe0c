/* Vectors of samples as keys, which are compared as integers: see ir/rank.h. The key of an integer
 * is itself. That of a float is a signed word. */
#pragma once

#include "cpu/kernels/common.h"
#include "cpu/rank.h"

typedef vint keys;

SF_INLINE keys lower(int type, keys a, keys b) {
    return type == SFUMO_U8    ? lesser_bytes(a, b)
           : type == SFUMO_U16 ? lesser_words(a, b)
           : type == SFUMO_S16 ? lesser_shorts(a, b)
                               : lesser_ints(a, b);
}

SF_INLINE keys upper(int type, keys a, keys b) {
    return type == SFUMO_U8    ? greater_bytes(a, b)
           : type == SFUMO_U16 ? greater_words(a, b)
           : type == SFUMO_S16 ? greater_shorts(a, b)
                               : greater_ints(a, b);
}

#if defined(__AVX512BW__)
#define FROM_BYTE(n) _mm512_alignr_epi8(_mm512_alignr_epi32((native)b, (native)a, 4), (native)a, n)
#elif defined(__AVX2__) && defined(__FMA__)
#define FROM_BYTE(n) \
    _mm256_alignr_epi8(_mm256_permute2x128_si256((native)a, (native)b, 0x21), (native)a, n)
#elif defined(__aarch64__)
#define FROM_BYTE(n) ((n) < 16 ? vextq_u8((uint8x16_t)a, (uint8x16_t)b, (n) % 16) : (uint8x16_t)b)
#else
#define FROM_BYTE(n) load_ints((const char *)((keys[]){a, b}) + (n))
#endif

/* The vector that starts at byte `n` of `a`, and goes on into `b`. `n` is one of those listed. It
 * is slow unless HAS_BYTE_SHUFFLE. */
SF_INLINE keys bytes_from(keys a, keys b, int n) {
    switch (n) {
    case 1: return (keys)FROM_BYTE(1);
    case 2: return (keys)FROM_BYTE(2);
    case 3: return (keys)FROM_BYTE(3);
    case 4: return (keys)FROM_BYTE(4);
    case 6: return (keys)FROM_BYTE(6);
    case 8: return (keys)FROM_BYTE(8);
    case 9: return (keys)FROM_BYTE(9);
    case 12: return (keys)FROM_BYTE(12);
    default: return (keys)FROM_BYTE(16);
    }
}

SF_INLINE int size_of(sfumo_type type) {
    return type == SFUMO_U8 ? 1 : type == SFUMO_F32 ? 4 : 2;
}

/* The keys of floats are turned by the number of NaNs of one sign, which brings all the NaNs to the
 * end that loses. Unless that is the lower end, the key of infinity is then this: */
enum { NANS = 0x7fffff, LAST_NUMBER = 0x7f800000 - NANS };

SF_INLINE keys flip_negatives(keys v) {
    return v ^ (keys)((vuint)(v >> 31) >> 1);
}

SF_INLINE keys load_keys(sfumo_type type, sf_order order, const void *samples) {
    keys v = load_ints(samples);
    return type != SFUMO_F32
               ? v
               : add_ints(flip_negatives(v), ints_of(order == SF_GREATEST ? NANS : -NANS));
}

SF_INLINE vint samples_of(sfumo_type type, sf_order order, keys v) {
    return type != SFUMO_F32
               ? v
               : flip_negatives(add_ints(v, ints_of(order == SF_GREATEST ? -NANS : NANS)));
}

/* As WITH_INTEGER_TYPE(), for floats too. */
#define WITH_TYPE(type, call)                  \
    do {                                       \
        if ((type) == SFUMO_F32) {             \
            const sfumo_type TYPE = SFUMO_F32; \
            call;                              \
        } else {                               \
            WITH_INTEGER_TYPE(type, call);     \
        }                                      \
    } while (0)
