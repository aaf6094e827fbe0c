/* What AVX2 and AVX-512 spell alike but for the width: MM(name) is the intrinsic, and `native` its
 * integer type. Their packs and unpacks work within 128-bit lanes, so stores put those in order. */
#pragma once

#include "cpu/simd/vector.h"

SF_INLINE vfloat held(vfloat v) {
    __asm__("" : "+v"(v));
    return v;
}

SF_INLINE vfloat fused(vfloat a, vfloat b, vfloat c) {
    return MM(fmadd_ps)(a, b, c);
}

SF_INLINE quad fused_quads(quad a, quad b, quad c) {
    return _mm_fmadd_ps(a, b, c);
}

SF_INLINE vfloat multiply_add(vfloat a, vfloat b, vfloat c) {
    return fused(a, b, c);
}

SF_INLINE vdouble multiply_add_doubles(vdouble a, vdouble b, vdouble c) {
    return MM(fmadd_pd)(a, b, c);
}

SF_INLINE vfloat at_least(vfloat v, vfloat low) {
    return MM(max_ps)(v, low);
}

SF_INLINE vfloat at_most(vfloat v, vfloat high) {
    return MM(min_ps)(v, high);
}

SF_INLINE vfloat square_root(vfloat v) {
    return MM(sqrt_ps)(v);
}

SF_INLINE vfloat round_down(vfloat v) {
    return ROUND_FLOATS(v, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

SF_INLINE vfloat round_to_even(vfloat v) {
    return ROUND_FLOATS(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

SF_INLINE vint nearest(vfloat v) {
    return (vint)MM(cvtps_epi32)(v);
}

SF_INLINE vint shuffle_groups(vint v, vint from) {
    return (vint)MM(shuffle_epi8)((native)v, (native)from);
}

SF_INLINE vword add_bytes(vint v) {
    return (vword)MM(maddubs_epi16)((native)v, MM(set1_epi8)(1));
}

SF_INLINE vint dot_halves(vint v, int32_t weights) {
    return (vint)MM(madd_epi16)((native)v, MM(set1_epi32)(weights));
}

SF_INLINE wide_words dot_bytes(vint a, vint b, int32_t weights) {
    __asm__("" : "+v"(a), "+v"(b));
    native w = MM(set1_epi32)(weights);
    return (wide_words){(vword)MM(maddubs_epi16)(MM(unpacklo_epi8)((native)a, (native)b), w),
                        (vword)MM(maddubs_epi16)(MM(unpackhi_epi8)((native)a, (native)b), w)};
}

#define dot_signed dot_bytes

SF_INLINE vint clamp_to_bytes(wide_words v) {
    return (vint)MM(packus_epi16)((native)v.low, (native)v.high);
}

SF_INLINE vword multiply_high(vword v, uint16_t factor) {
    return (vword)MM(mulhi_epu16)((native)v, MM(set1_epi16)((short)factor));
}

SF_INLINE wide_ints zip_words(vword a, vword b) {
    return (wide_ints){(vint)MM(unpacklo_epi16)((native)a, (native)b),
                       (vint)MM(unpackhi_epi16)((native)a, (native)b)};
}

SF_INLINE native pack_signed(vint a, vint b) {
    return MM(packs_epi32)((native)a, (native)b);
}

SF_INLINE void transpose_groups(vint v[4]) {
    native a = MM(unpacklo_epi32)((native)v[0], (native)v[1]),
           b = MM(unpackhi_epi32)((native)v[0], (native)v[1]),
           c = MM(unpacklo_epi32)((native)v[2], (native)v[3]),
           d = MM(unpackhi_epi32)((native)v[2], (native)v[3]);
    v[0] = (vint)MM(unpacklo_epi64)(a, c), v[1] = (vint)MM(unpackhi_epi64)(a, c);
    v[2] = (vint)MM(unpacklo_epi64)(b, d), v[3] = (vint)MM(unpackhi_epi64)(b, d);
}

SF_INLINE vint pack_groups(const vint v[4]) {
    return (vint)MM(packus_epi16)(pack_signed(v[0], v[1]), pack_signed(v[2], v[3]));
}

SF_INLINE void store_u8(void *to, const vint *v) {
    store_ints(to, (vint)order_after_two_packs((native)pack_groups(v)));
}

SF_INLINE void store_u16(void *to, const vint *v) {
    store_ints(to, (vint)order_after_pack(MM(packus_epi32)((native)v[0], (native)v[1])));
}

SF_INLINE void store_s16(void *to, const vint *v) {
    store_ints(to, (vint)order_after_pack(pack_signed(v[0], v[1])));
}

static inline void end_streaming(void) {
    _mm_sfence();
}
