/* Any processor. Without a fused multiply-add instruction, libm emulates it exactly. */
#pragma once

#include <math.h>

#define LANES 4
#define REGISTERS 16
#include "cpu/simd/vector.h"

#define EACH_LANE(type, expression) \
    type result;                    \
    REPEAT(i, LANES)                \
        result[i] = (expression);   \
    return result

SF_INLINE vfloat fused(vfloat a, vfloat b, vfloat c) {
    EACH_LANE(vfloat, fmaf(a[i], b[i], c[i]));
}

SF_INLINE vfloat multiply_add(vfloat a, vfloat b, vfloat c) {
    return a * b + c;
}

SF_INLINE vdouble multiply_add_doubles(vdouble a, vdouble b, vdouble c) {
    return a * b + c;
}

SF_INLINE vfloat at_least(vfloat v, vfloat low) {
    EACH_LANE(vfloat, v[i] > low[i] ? v[i] : low[i]);
}

SF_INLINE vfloat at_most(vfloat v, vfloat high) {
    EACH_LANE(vfloat, v[i] < high[i] ? v[i] : high[i]);
}

SF_INLINE vint nearest(vfloat v) {
    EACH_LANE(vint, (int32_t)lrintf(v[i]));
}

SF_INLINE bool any(vint condition) {
    return condition[0] | condition[1] | condition[2] | condition[3];
}

SF_INLINE vint shuffle(vint v, vint from) {
    EACH_LANE(vint, v[from[i]]);
}

#define DEFINE_NARROW(name, type, vectors)                      \
    SF_INLINE vint load_##name(const void *from) {              \
        type samples[LANES];                                    \
        memcpy(samples, from, sizeof samples);                  \
        EACH_LANE(vint, samples[i]);                            \
    }                                                           \
    SF_INLINE void store_##name(void *to, const vint *v) {      \
        type samples[(vectors)*LANES];                          \
        REPEAT(i, (vectors)*LANES)                              \
            samples[i] = (type)v[i / LANES][i % LANES];         \
        memcpy(to, samples, sizeof samples);                    \
    }

DEFINE_NARROW(u8, uint8_t, 4)
DEFINE_NARROW(u16, uint16_t, 2)
DEFINE_NARROW(s16, int16_t, 2)

/* A `wide` holds the even samples, then the odd ones. */

SF_INLINE wide dot_bytes(vint a, vint b, int32_t weights) {
    uint16_t first = weights & 0xff, second = weights >> 8 & 0xff;
    return (wide){(vint)(((vword)a & 0xff) * first + ((vword)b & 0xff) * second),
                  (vint)(((vword)a >> 8) * first + ((vword)b >> 8) * second)};
}

SF_INLINE wide dot_words(vint a, vint b, int32_t weights) {
    int32_t first = weights & 0xffff, second = weights >> 16;
    return (wide){((vint)((vuint)a << 16) >> 16) * first + ((vint)((vuint)b << 16) >> 16) * second,
                  (a >> 16) * first + (b >> 16) * second};
}

SF_INLINE void store_words(int16_t *to, wide v) {
    REPEAT(i, 4 * LANES)
        to[i] = (int16_t)((vword)(i % 2 ? v.high : v.low))[i / 2];
}

SF_INLINE void store_bytes(uint8_t *to, const wide v[2]) {
    REPEAT(i, 4 * LANES)
        to[i] = (uint8_t)((i % 2 ? v[i / 8].high : v[i / 8].low)[i % 8 / 2] >> 16);
}

SF_INLINE void store_past_cache(void *to, vint v) {
    store_ints(to, v);
}

SF_INLINE void end_streaming(void) {
}
