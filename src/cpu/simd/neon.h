/* AArch64, where every processor has NEON and a fused multiply-add. */
#pragma once

#include <arm_neon.h>

#define LANES 4
#define HAS_BYTE_SHUFFLE true
#define REGISTERS 32
#include "cpu/simd/vector.h"

SF_INLINE vfloat held(vfloat v) {
    __asm__("" : "+w"(v));
    return v;
}

SF_INLINE vfloat fused(vfloat a, vfloat b, vfloat c) {
    return vfmaq_f32(c, a, b);
}

#define fused_quads fused

SF_INLINE vfloat multiply_add(vfloat a, vfloat b, vfloat c) {
    return fused(a, b, c);
}

SF_INLINE vdouble multiply_add_doubles(vdouble a, vdouble b, vdouble c) {
    return vfmaq_f64(c, a, b);
}

/* Not FMAXNM and FMINNM, which pass a signalling NaN on and put -0 below 0. */
SF_INLINE vfloat at_least(vfloat v, vfloat low) {
    return vbslq_f32(vcgtq_f32(v, low), v, low);
}

SF_INLINE vfloat at_most(vfloat v, vfloat high) {
    return vbslq_f32(vcltq_f32(v, high), v, high);
}

SF_INLINE vfloat square_root(vfloat v) {
    return vsqrtq_f32(v);
}

SF_INLINE vfloat round_down(vfloat v) {
    return vrndmq_f32(v);
}

SF_INLINE vfloat round_to_even(vfloat v) {
    return vrndnq_f32(v);
}

SF_INLINE vint nearest(vfloat v) {
    return vcvtnq_s32_f32(v);
}

SF_INLINE bool any(vint condition) {
    return vmaxvq_u32((uint32x4_t)condition);
}

SF_INLINE uint64_t lane_signs(vint condition) {
    return (uint32_t)vaddvq_s32(condition & (vint){1, 2, 4, 8});
}

SF_INLINE uint64_t byte_signs(vint condition) {
    uint8x16_t bits = (uint8x16_t)condition & (uint8x16_t)vdupq_n_u64(0x8040201008040201);
    return vaddv_u8(vget_low_u8(bits)) | (uint32_t)vaddv_u8(vget_high_u8(bits)) << 8;
}

SF_INLINE vint shuffle(vint v, vint from) {
    return (vint)vqtbl1q_u8((uint8x16_t)v, (uint8x16_t)(from * 0x04040404 + 0x03020100));
}

SF_INLINE vint shuffle_groups(vint v, vint from) {
    return (vint)vqtbl1q_u8((uint8x16_t)v, (uint8x16_t)from);
}

/* `size` bytes in the low end of a vector, without reading past them. */
SF_INLINE uint8x8_t load_low(const void *from, size_t size) {
    uint64_t bits = 0;
    memcpy(&bits, from, size);
    return vcreate_u8(bits);
}

SF_INLINE vint load_u8(const void *from) {
    return (vint)vmovl_u16(vget_low_u16(vmovl_u8(load_low(from, 4))));
}

SF_INLINE vint load_u16(const void *from) {
    return (vint)vmovl_u16((uint16x4_t)load_low(from, 8));
}

SF_INLINE vint load_s16(const void *from) {
    return vmovl_s16((int16x4_t)load_low(from, 8));
}

SF_INLINE vint load_rgb(const uint8_t *from) {
    vint bytes = (vint){0, 3, 6, 9} * 0x010101 + 0x020100;
    return (vint)vqtbl1q_u8(vcombine_u8(load_low(from, 8), load_low(from + 8, 4)),
                            (uint8x16_t)bytes);
}

SF_INLINE vdouble load_as_doubles(const int32_t *from) {
    return vcvtq_f64_s64(vmovl_s32(vld1_s32(from)));
}

SF_INLINE uint16x8_t low_words(vint a, vint b) {
    return vuzp1q_u16((uint16x8_t)a, (uint16x8_t)b);
}

SF_INLINE uint16x8_t high_words(vint a, vint b) {
    return vuzp2q_u16((uint16x8_t)a, (uint16x8_t)b);
}

SF_INLINE vint low_bytes(uint16x8_t a, uint16x8_t b) {
    return (vint)vuzp1q_u8((uint8x16_t)a, (uint8x16_t)b);
}

SF_INLINE void store_u8(void *to, const vint *v) {
    store_ints(to, low_bytes(low_words(v[0], v[1]), low_words(v[2], v[3])));
}

SF_INLINE vint pack_groups(const vint v[4]) {
    return (vint)vqmovun_high_s16(vqmovun_s16(vqmovn_high_s32(vqmovn_s32(v[0]), v[1])),
                                  vqmovn_high_s32(vqmovn_s32(v[2]), v[3]));
}

SF_INLINE void store_u16(void *to, const vint *v) {
    store_ints(to, (vint)low_words(v[0], v[1]));
}

SF_INLINE void store_s16(void *to, const vint *v) {
    store_u16(to, v);
}

SF_INLINE vword add_bytes(vint v) {
    return vpaddlq_u8((uint8x16_t)v);
}

SF_INLINE vint dot_halves(vint v, int32_t weights) {
    int32x4_t first = vmull_n_s16(vmovn_s32(v), (int16_t)weights);
    return vmlal_n_s16(first, vshrn_n_s32(v, 16), (int16_t)(weights >> 16));
}

/* Wide results hold the first half of the samples, then the second. */

SF_INLINE wide_words dot_bytes(vint a, vint b, int32_t weights) {
    uint8x16_t x = (uint8x16_t)a, first = vdupq_n_u8((uint8_t)weights);
    uint8x16_t y = (uint8x16_t)b, second = vdupq_n_u8((uint8_t)(weights >> 8));
    uint16x8_t low = vmull_u8(vget_low_u8(x), vget_low_u8(first));
    return (wide_words){vmlal_u8(low, vget_low_u8(y), vget_low_u8(second)),
                        vmlal_high_u8(vmull_high_u8(x, first), y, second)};
}

SF_INLINE wide_words dot_signed(vint a, vint b, int32_t weights) {
    uint8x16_t x = (uint8x16_t)a, y = (uint8x16_t)b;
    uint16_t first = (uint16_t)(int8_t)weights, second = (uint16_t)(int8_t)(weights >> 8);
    return (wide_words){vmovl_u8(vget_low_u8(x)) * first + vmovl_u8(vget_low_u8(y)) * second,
                        vmovl_high_u8(x) * first + vmovl_high_u8(y) * second};
}

SF_INLINE wide_words in_order(wide_words v) {
    return v;
}

SF_INLINE vint clamp_to_bytes(wide_words v) {
    return (vint)vqmovun_high_s16(vqmovun_s16((int16x8_t)v.low), (int16x8_t)v.high);
}

SF_INLINE vword multiply_high(vword v, uint16_t factor) {
    return high_words((vint)vmull_n_u16(vget_low_u16(v), factor),
                      (vint)vmull_high_n_u16(v, factor));
}

SF_INLINE wide_ints zip_words(vword a, vword b) {
    return (wide_ints){(vint)vzip1q_u16(a, b), (vint)vzip2q_u16(a, b)};
}

/* Arm's cores notice a run of whole lines being written, and stream it by themselves. */
SF_INLINE void store_past_cache(void *to, vint v) {
    store_ints(to, v);
}

static inline void end_streaming(void) {
}
