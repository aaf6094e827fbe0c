/* Any processor. Without a fused multiply-add instruction, libm emulates it exactly. */
#pragma once

#include <math.h>

#define LANES 4
#define HAS_BYTE_SHUFFLE false
#define REGISTERS 16
#include "cpu/simd/vector.h"

#define EACH_LANE(type, expression) \
    type result = {0};              \
    REPEAT(i, LANES)                \
        result[i] = (expression);   \
    return result

SF_INLINE vfloat held(vfloat v) {
    return v;
}

SF_INLINE vfloat fused(vfloat a, vfloat b, vfloat c) {
    EACH_LANE(vfloat, fmaf(a[i], b[i], c[i]));
}

#define fused_quads fused

SF_INLINE vfloat multiply_add(vfloat a, vfloat b, vfloat c) {
    return a * b + c;
}

SF_INLINE vdouble multiply_add_doubles(vdouble a, vdouble b, vdouble c) {
    return a * b + c;
}

/* Against a constant, GCC would compare the lanes one by one. */
SF_INLINE vfloat at_least(vfloat v, vfloat low) {
#if defined(__SSE__)
    return __builtin_ia32_maxps(v, low);
#else
    EACH_LANE(vfloat, v[i] > low[i] ? v[i] : low[i]);
#endif
}

SF_INLINE vfloat at_most(vfloat v, vfloat high) {
#if defined(__SSE__)
    return __builtin_ia32_minps(v, high);
#else
    EACH_LANE(vfloat, v[i] < high[i] ? v[i] : high[i]);
#endif
}

SF_INLINE vfloat square_root(vfloat v) {
    EACH_LANE(vfloat, sqrtf(v[i]));
}

SF_INLINE vfloat round_down(vfloat v) {
    EACH_LANE(vfloat, floorf(v[i]));
}

SF_INLINE vfloat round_to_even(vfloat v) {
    EACH_LANE(vfloat, rintf(v[i]));
}

SF_INLINE vint nearest(vfloat v) {
    EACH_LANE(vint, (int32_t)lrintf(v[i]));
}

SF_INLINE bool any(vint condition) {
    return condition[0] | condition[1] | condition[2] | condition[3];
}

SF_INLINE uint64_t lane_signs(vint condition) {
    condition &= (vint){1, 2, 4, 8};
    return (uint32_t)(condition[0] | condition[1] | condition[2] | condition[3]);
}

SF_INLINE uint64_t byte_signs(vint condition) {
    vuint fours = ((vuint)condition & 0x08040201) * 0x01010101 >> 24;
    return fours[0] | fours[1] << 4 | fours[2] << 8 | fours[3] << 12;
}

SF_INLINE vint shuffle(vint v, vint from) {
    EACH_LANE(vint, v[from[i]]);
}

SF_INLINE vint shuffle_groups(vint v, vint from) {
    vbyte result = {0};
    REPEAT(i, GROUP_BYTES)
        result[i] = ((vbyte)v)[((vbyte)from)[i]];
    return (vint)result;
}

#define DEFINE_NARROW(name, type, vectors)                 \
    SF_INLINE vint load_##name(const void *from) {         \
        type samples[LANES];                               \
        memcpy(samples, from, sizeof samples);             \
        EACH_LANE(vint, samples[i]);                       \
    }                                                      \
    SF_INLINE void store_##name(void *to, const vint *v) { \
        type samples[(vectors)*LANES];                     \
        REPEAT(i, (vectors)*LANES)                         \
            samples[i] = (type)v[i / LANES][i % LANES];    \
        memcpy(to, samples, sizeof samples);               \
    }

DEFINE_NARROW(u8, uint8_t, 4)
DEFINE_NARROW(u16, uint16_t, 2)
DEFINE_NARROW(s16, int16_t, 2)

SF_INLINE vint pack_groups(const vint v[4]) {
    vint clamped[4], bytes;
    REPEAT(i, 4)
        clamped[i] = (v[i] | (v[i] > UINT8_MAX)) & (v[i] > 0);
    store_u8(&bytes, clamped);
    return bytes;
}

SF_INLINE vdouble load_as_doubles(const int32_t *from) {
    return (vdouble){from[0], from[1]};
}

SF_INLINE vint load_rgb(const uint8_t *from) {
    EACH_LANE(vint, from[3 * i] | from[3 * i + 1] << 8 | from[3 * i + 2] << 16);
}

SF_INLINE vword add_bytes(vint v) {
    return ((vword)v & 0xff) + ((vword)v >> 8);
}

SF_INLINE vint dot_halves(vint v, int32_t weights) {
    return ((vint)((vuint)v << 16) >> 16) * (int16_t)weights + (v >> 16) * (weights >> 16);
}

/* Wide results hold the even samples, then the odd ones. */

SF_INLINE wide_words dot_bytes(vint a, vint b, int32_t weights) {
    uint16_t first = (uint16_t)(int8_t)weights, second = (uint16_t)(int8_t)(weights >> 8);
    return (wide_words){((vword)a & 0xff) * first + ((vword)b & 0xff) * second,
                        ((vword)a >> 8) * first + ((vword)b >> 8) * second};
}

#define dot_signed dot_bytes

SF_INLINE wide_words in_order(wide_words v) {
    const vword a = v.low, b = v.high;
    return (wide_words){{a[0], b[0], a[1], b[1], a[2], b[2], a[3], b[3]},
                        {a[4], b[4], a[5], b[5], a[6], b[6], a[7], b[7]}};
}

SF_INLINE vword clamp_word(vword v) {
    return (v | (vword)(v > UINT8_MAX)) & (vword)(v <= INT16_MAX) & UINT8_MAX;
}

SF_INLINE vint clamp_to_bytes(wide_words v) {
    return (vint)(clamp_word(v.low) | clamp_word(v.high) << 8);
}

SF_INLINE vword multiply_high(vword v, uint16_t factor) {
    REPEAT(i, 2 * LANES)
        v[i] = (uint16_t)((uint32_t)v[i] * factor >> 16);
    return v;
}

SF_INLINE wide_ints zip_words(vword a, vword b) {
    return (wide_ints){(vint)(((vuint)a & 0xffff) | (vuint)b << 16),
                       (vint)((vuint)a >> 16 | ((vuint)b & 0xffff0000))};
}

SF_INLINE void store_past_cache(void *to, vint v) {
    store_ints(to, v);
}

static inline void end_streaming(void) {
}
