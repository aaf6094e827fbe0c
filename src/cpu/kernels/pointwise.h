/* Conversions, and grey. */
#pragma once

#include <math.h>

#include "cpu/kernels/narrow.h"
#include "cpu/kernels/other_types.h"

SF_INLINE vfloat load_as_floats(sfumo_type type, const char *in, ptrdiff_t x) {
    if (type == SFUMO_F16 || type == SFUMO_S32)
        return load_other(type, in, x);
    return type == SFUMO_F32 ? load_floats(in + 4 * x) : to_floats(load_integers(type, in, x));
}

/* The last vector overlaps the one before, rather than pass the end. */
SF_INLINE void widen(float *out, sfumo_type type, const void *in, int count,
                     const sf_convert *map) {
    ptrdiff_t last = count - LANES;
    if (map) {
        vfloat scale = floats_of(map->scale), offset = floats_of(map->offset);
        for (ptrdiff_t x = 0; x < last; x += LANES)
            store_floats(out + x, fused(load_as_floats(type, in, x), scale, offset));
        store_floats(out + last, fused(load_as_floats(type, in, last), scale, offset));
    } else {
#pragma GCC unroll 4
        for (ptrdiff_t x = 0; x < last; x += LANES)
            store_floats(out + x, load_as_floats(type, in, x));
        store_floats(out + last, load_as_floats(type, in, last));
    }
}

static void to_f32(float *out, sfumo_type type, const void *in, int count, const sf_convert *map) {
    if (count < LANES || type == SFUMO_F64) {
        for (ptrdiff_t x = 0; x < count; x++) {
            float sample = (float)sf_load(type, (const char *)in + x * sf_size_of(type));
            sample = map ? fmaf(sample, map->scale, map->offset) : sample;
            memcpy(out + x, &sample, sizeof sample); /* a caller's picture may be unaligned */
        }
    } else if (type == SFUMO_F32) {
        widen(out, SFUMO_F32, in, count, map);
    } else if (type == SFUMO_F16) {
        widen(out, SFUMO_F16, in, count, map);
    } else if (type == SFUMO_S32) {
        widen(out, SFUMO_S32, in, count, map);
    } else {
        WITH_INTEGER_TYPE(type == SFUMO_BOOL ? SFUMO_U8 : type, widen(out, TYPE, in, count, map));
    }
}

SF_INLINE void narrow_vector(sfumo_type type, char *out, const float *in, ptrdiff_t x) {
    vfloat floats[4];
    REPEAT(i, type == SFUMO_U8 ? 4 : 2)
        floats[i] = load_floats(in + x + i * LANES);
    store_ints(out + (type == SFUMO_U8 ? x : 2 * x), narrowed(type, floats));
}

SF_INLINE void narrow(sfumo_type type, void *out, const float *in, int count) {
    ptrdiff_t step = type == SFUMO_U8 ? VECTOR_BYTES : VECTOR_BYTES / 2, last = count - step;
    for (ptrdiff_t x = 0; x < last; x += step)
        narrow_vector(type, out, in, x);
    narrow_vector(type, out, in, last);
}

static void from_f32(sfumo_type type, void *out, const float *in, int count) {
    ptrdiff_t size = sf_size_of(type);
    if (type == SFUMO_F32)
        memcpy(out, in, (size_t)count * sizeof *in);
    else if (count * size < VECTOR_BYTES || type == SFUMO_F64)
        for (int x = 0; x < count; x++)
            sf_store(type, (char *)out + x * size, in[x]);
    else if (type == SFUMO_F16)
        narrow_other(SFUMO_F16, 2, out, in, count);
    else if (type == SFUMO_S32)
        narrow_other(SFUMO_S32, 4, out, in, count);
    else if (type == SFUMO_BOOL)
        narrow_other(SFUMO_BOOL, 1, out, in, count);
    else
        WITH_INTEGER_TYPE(type, narrow(TYPE, out, in, count));
}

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

/* Returns how many pixels it did: all but those that fill no vector. */
SF_INLINE ptrdiff_t gray_vectors(uint8_t *out, const uint8_t *in, ptrdiff_t channels, int pixels) {
    ptrdiff_t x = 0;
    for (; x + VECTOR_BYTES <= pixels; x += VECTOR_BYTES) {
        vint grey[4];
        REPEAT(v, 4) {
            const uint8_t *from = in + (x + v * LANES) * channels;
            vint rgb = channels == 3 ? load_rgb(from) : load_ints(from);
            grey[v] = SF_GRAY_ROUND(dot_halves(rgb & 0xff00ff, SF_RED | SF_BLUE << 16) +
                                    dot_halves((vint)((vword)rgb >> 8), SF_GREEN));
        }
        store_u8(out + x, grey);
    }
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
