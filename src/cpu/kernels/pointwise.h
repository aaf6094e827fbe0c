/* Conversions. */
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
