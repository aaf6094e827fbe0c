/* Choosing between lanes of integers, which compilers do not find by themselves. Bytes and words
 * are unsigned; chars, shorts and ints are signed. */
#pragma once

/* `mask` has whole bytes of ones or zeros. */
SF_INLINE vint blend(vint mask, vint yes, vint no) {
#if defined(MM) && LANES == 8
    return (vint)_mm256_blendv_epi8((native)no, (native)yes, (native)mask);
#else
    return (mask & yes) | (~mask & no);
#endif
}

#if defined(MM)
#define ON_LANES(name, type, x86, neon, generic)    \
    SF_INLINE vint name(vint a, vint b) {           \
        return (vint)MM(x86)((native)a, (native)b); \
    }
#elif defined(__aarch64__)
#define ON_LANES(name, type, x86, neon, generic) \
    SF_INLINE vint name(vint a, vint b) {        \
        return (vint)neon((type)a, (type)b);     \
    }
#else
#define ON_LANES(name, type, x86, neon, generic) \
    SF_INLINE vint name(vint a, vint b) {        \
        const type x = (type)a, y = (type)b;     \
        return (vint)(generic);                  \
    }
#endif

ON_LANES(lesser_bytes, vbyte, min_epu8, vminq_u8, blend((vint)(x < y), a, b))
ON_LANES(lesser_chars, vchar, min_epi8, vminq_s8, blend((vint)(x < y), a, b))
ON_LANES(lesser_words, vword, min_epu16, vminq_u16, blend((vint)(x < y), a, b))
ON_LANES(lesser_shorts, vshort, min_epi16, vminq_s16, blend((vint)(x < y), a, b))
ON_LANES(lesser_ints, vint, min_epi32, vminq_s32, blend((vint)(x < y), a, b))
ON_LANES(greater_bytes, vbyte, max_epu8, vmaxq_u8, blend((vint)(x > y), a, b))
ON_LANES(greater_chars, vchar, max_epi8, vmaxq_s8, blend((vint)(x > y), a, b))
ON_LANES(greater_words, vword, max_epu16, vmaxq_u16, blend((vint)(x > y), a, b))
ON_LANES(greater_shorts, vshort, max_epi16, vmaxq_s16, blend((vint)(x > y), a, b))
ON_LANES(greater_ints, vint, max_epi32, vmaxq_s32, blend((vint)(x > y), a, b))
ON_LANES(excess_of_bytes, vbyte, subs_epu8, vqsubq_u8, (vint)(x - y) & (vint)(x > y))
ON_LANES(excess_of_words, vword, subs_epu16, vqsubq_u16, (vint)(x - y) & (vint)(x > y))
ON_LANES(saturated_bytes, vbyte, adds_epu8, vqaddq_u8, (vint)(x + y) | (vint)(x > ~y))
ON_LANES(saturated_words, vword, adds_epu16, vqaddq_u16, (vint)(x + y) | (vint)(x > ~y))
#undef ON_LANES

SF_INLINE vshort absolute_shorts(vshort v) {
#if defined(MM)
    return (vshort)MM(abs_epi16)((native)v);
#else
    return (vshort)greater_shorts((vint)v, (vint)-v);
#endif
}
