/* RGB and RGBA to grey. */
#pragma once

#include <math.h>

#include "cpu/simd/gather.h"

/* Plain loops: compilers know the shuffles that take interleaved channels apart. */
#define DEFINE_GRAY(name, type, formula)                                                         \
    SF_INLINE void name(char *restrict out, const char *restrict in, int channels, int pixels) { \
        typedef __typeof__(type) __attribute__((aligned(1), may_alias)) sample;                  \
        const sample *rgb = (const sample *)in;                                                  \
        for (ptrdiff_t x = 0; x < pixels; x++, rgb += channels)                                  \
            ((sample *)out)[x] = (type)formula(rgb[0], rgb[1], rgb[2]);                          \
    }
#define GRAY_FLOAT(r, g, b) SF_GRAY_FLOAT(fmaf, r, g, b)

DEFINE_GRAY(gray_u8, uint8_t, SF_GRAY_FIXED)
DEFINE_GRAY(gray_u16, uint16_t, SF_GRAY_FIXED)
DEFINE_GRAY(gray_s16, int16_t, SF_GRAY_FIXED)
DEFINE_GRAY(gray_f32, float, GRAY_FLOAT)

/* The weighted sums of LANES pixels of bytes. */
SF_INLINE vint weigh_colours(const uint8_t *from, ptrdiff_t channels) {
#if defined(MM)
    /* The weights factor, so that two instructions apply them to red, green, green and blue. */
    enum { R = 23, G1 = 66, G2 = -107, B = 45, FIRST = 426, SECOND = 83 };
    _Static_assert(R * FIRST == SF_RED && G1 * FIRST + G2 * SECOND == SF_GREEN &&
                       B * SECOND == SF_BLUE,
                   "the factors must give the weights");
    vint pixels, places = lane_numbers() % 4 * (int)channels;
    if (channels == 4) {
        pixels = load_ints(from);
    } else {
#if LANES == 8
        pixels = load_groups(from, 8); /* which reads no byte beyond the pixels */
        places += lane_numbers() & 4;
#else
        pixels = shuffle((vint)_mm512_maskz_loadu_epi32(0xfff, from),
                         lane_numbers() - lane_numbers() / 4);
#endif
    }
    const vint spread = shuffle_groups(pixels, places * 0x01010101 + 0x02010100);
    const native factors = (native)ints_of(R | G1 << 8 | (G2 & 0xff) << 16 | B << 24);
    return dot_halves((vint)MM(maddubs_epi16)((native)spread, factors), FIRST | SECOND << 16);
#else
    const vint rgb = channels == 3 ? load_rgb(from) : load_ints(from);
    return dot_halves(rgb & 0xff00ff, SF_RED | SF_BLUE << 16) +
           dot_halves((vint)((vword)rgb >> 8), SF_GREEN);
#endif
}

SF_INLINE void gray_vector(uint8_t *out, const uint8_t *in, ptrdiff_t channels) {
    vint grey[4];
    REPEAT(v, 4)
        grey[v] = SF_GRAY_ROUND(weigh_colours(in + v * LANES * channels, channels));
    store_u8(out, grey);
}

/* Returns how many pixels it did: all but those that fill no vector. */
SF_INLINE ptrdiff_t gray_vectors(uint8_t *out, const uint8_t *in, ptrdiff_t channels, int pixels) {
    ptrdiff_t x = 0;
    for (; x + VECTOR_BYTES <= pixels; x += VECTOR_BYTES)
        gray_vector(out + x, in + x * channels, channels);
    return x;
}

SF_INLINE void gray_of(sfumo_type type, void *out, const void *in, int channels, int pixels) {
    ptrdiff_t done = type == SFUMO_U8 ? gray_vectors(out, in, channels, pixels) : 0;
    switch (type) {
    case SFUMO_U8:
        gray_u8((char *)out + done, (const char *)in + done * channels, channels,
                pixels - (int)done);
        break;
    case SFUMO_U16: gray_u16(out, in, channels, pixels); break;
    case SFUMO_S16: gray_s16(out, in, channels, pixels); break;
    default: gray_f32(out, in, channels, pixels);
    }
}

static void gray(sfumo_type type, void *out, const void *in, int channels, int pixels) {
    if (channels == 3)
        gray_of(type, out, in, 3, pixels);
    else
        gray_of(type, out, in, 4, pixels);
}
