/* More for sums of products of bytes:
 *
 *   shift_to_words  shifts two vectors of sums, and clamps them to words as zip_words() took them
 *   pack_bytes      clamps four vectors to bytes, which keep their order
 *   zip_in_order    zip_words() for two results of dot_bytes(), as their samples lay
 *   lanes_up        moves the lanes up by a constant, and fills in zeros
 *   SIGNS_COST      whether dot_signed() is slower than dot_bytes()
 *
 * on x86:
 *
 *   dot_neighbours  multiplies the two bytes of each word by a pair of weights, and adds them
 *
 * and where HAS_QUADS, for processors that also have VNNI:
 *
 *   add_dot_quads   adds the products of each lane's four bytes with four signed ones
 *   add_dot_halves  adds dot_halves()
 *   join_low_words  each lane takes the low words of both vectors
 */
#pragma once

#include "cpu/kernels/common.h"

#define HAS_QUADS (LANES == 16)

#if defined(__aarch64__)
enum { SIGNS_COST = true };
#else
enum { SIGNS_COST = false };
#endif

/* As held(), but without its change of type, for which GCC copies the sums of a loop. */
#if defined(MM)
#define HOLD(v) __asm__("" : "+v"(v))
#else
#define HOLD(v) (void)(v)
#endif

SF_INLINE vword shift_to_words(const vint v[2], int shift) {
#if defined(MM)
    const vint shifts = (vint)held((vfloat)ints_of(shift)); /* one for each lane is quicker */
    return (vword)pack_signed(v[0] >> shifts, v[1] >> shifts);
#elif defined(__aarch64__)
    return (vword)vqmovn_high_s32(vqmovn_s32(v[0] >> shift), v[1] >> shift);
#else
    vuint both[] = {(vuint)(v[0] >> shift), (vuint)(v[1] >> shift)};
    REPEAT(i, 2) {
        const vuint fits = (vuint)((both[i] + 0x8000) >> 16 == 0);
        both[i] = (both[i] & fits) | (((both[i] >> 31) + INT16_MAX) & ~fits);
    }
    return (vword)((both[0] & 0xffff) | both[1] << 16);
#endif
}

SF_INLINE vint pack_bytes(const vint v[4]) {
#if defined(MM)
    return (vint)order_after_two_packs((native)pack_groups(v));
#elif defined(__aarch64__)
    return pack_groups(v);
#else
    vint lanes[4];
    vuint bytes = {0};
    memcpy(lanes, v, sizeof lanes);
    transpose_groups(lanes);
    REPEAT(i, 4)
        bytes |= (vuint)((lanes[i] | (lanes[i] > UINT8_MAX)) & (lanes[i] > 0) & UINT8_MAX) << 8 * i;
    return (vint)bytes;
#endif
}

SF_INLINE void zip_in_order(vint pairs[4], wide_words a, wide_words b) {
    const wide_ints low = zip_words(a.low, b.low), high = zip_words(a.high, b.high);
#if defined(MM)
    /* Group g of vector v belongs in group v of vector g. Each round zips the groups of two. */
    pairs[0] = low.low, pairs[1] = low.high, pairs[2] = high.low, pairs[3] = high.high;
    REPEAT(round, GROUPS / 2) {
        const int far = GROUPS == 4 ? 2 : 1, other = 3 - far;
        const wide_words x = in_order((wide_words){(vword)pairs[0], (vword)pairs[far]}),
                         y = in_order((wide_words){(vword)pairs[other], (vword)pairs[3]});
        pairs[0] = (vint)x.low, pairs[other] = (vint)x.high;
        pairs[far] = (vint)y.low, pairs[3] = (vint)y.high;
    }
#elif defined(__aarch64__)
    pairs[0] = low.low, pairs[1] = low.high, pairs[2] = high.low, pairs[3] = high.high;
#else
    pairs[0] = low.low, pairs[1] = high.low, pairs[2] = low.high, pairs[3] = high.high;
    transpose_groups(pairs);
#endif
}

SF_INLINE vint lanes_up(vint v, int by) {
    vint from = {0};
    REPEAT(i, LANES)
        from[i] = i - by;
#if LANES == 16
    return (vint)_mm512_maskz_permutexvar_epi32((__mmask16)(0xffff << by), (native)from, (native)v);
#else
    return shuffle(v, from & (LANES - 1)) & (from >= 0);
#endif
}

#if defined(MM)
SF_INLINE vword dot_neighbours(vint v, int32_t weights) {
    return (vword)MM(maddubs_epi16)((native)v, (native)ints_of(weights));
}
#endif

#if HAS_QUADS
/* In assembly, so that the compiler uses VNNI nowhere else. */
SF_INLINE vint add_dot_quads(vint sums, vint v, int32_t weights) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(v), "v"(ints_of(weights)));
    return sums;
}

SF_INLINE vint add_dot_halves(vint sums, vint v, int32_t weights) {
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(v), "v"(ints_of(weights)));
    return sums;
}

SF_INLINE vint join_low_words(vint a, vint b) {
    const vint up = (vint){0, 4, 8, 12, 0, 4, 8, 12, 0, 4, 8, 12, 0, 4, 8, 12} * 0x01010000;
    return (vint)_mm512_mask_shuffle_epi8((native)a, 0xcccccccccccccccc, (native)b,
                                          (native)(up + 0x01000000));
}
#endif
