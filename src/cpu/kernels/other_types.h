/* Vectors of f16, s32 and bool, which only expressions read and write. */
#pragma once

#include <math.h>

#include "cpu/kernels/narrow.h"

SF_INLINE vint choose_ints(vint condition, vint yes, vint no) {
    return (condition & yes) | (~condition & no);
}

SF_INLINE vfloat from_halves(vint bits) {
    vint size = bits & 0x7fff;
    vint normal = (size << 13) + 0x38000000 + ((size >= 0x7c00) & 0x38000000);
    vint denormal = (vint)(to_floats(size) * 0x1p-24f);
    return (vfloat)(choose_ints(size < 0x400, denormal, normal) | (vint)((vuint)bits >> 15 << 31));
}

/* As sf_to_half(). Adding 1/2 rounds a small value to the step of the denormals. */
SF_INLINE vint to_halves(vfloat v) {
    vint size = (vint)at_most((vfloat)((vint)v & INT32_MAX), floats_of(0x1p16f));
    vint normal = (size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13;
    vint denormal = (vint)((vfloat)size + 0.5f) - 0x3f000000;
    vint bits = choose_ints(size < 0x38800000, denormal, normal) | ((vint)v >> 16 & 0x8000);
    return choose_ints(v >= -INFINITY, bits, ints_of(0x7e00));
}

/* No float is INT32_MAX, so the low bits are set afterwards. */
SF_INLINE vint to_s32(vfloat v) {
    vfloat held = at_most(at_least(v, floats_of(-0x1p31f)), floats_of(0x1.fffffep30f));
    return (nearest(held) & (v >= -INFINITY)) | ((v >= 0x1p31f) & INT32_MAX);
}

SF_INLINE vfloat load_other(sfumo_type type, const char *in, ptrdiff_t x) {
    return type == SFUMO_F16 ? from_halves(load_u16(in + 2 * x)) : to_floats(load_ints(in + 4 * x));
}

/* One vector of the type, from as many floats as fill it. */
SF_INLINE vint narrowed_other(sfumo_type type, const float *in) {
    vint parts[4], packed;
    if (type == SFUMO_S32)
        return to_s32(load_floats(in));
#ifdef MM
    if (type == SFUMO_F16)
        return pack_halves(load_floats(in), load_floats(in + LANES));
#endif
    REPEAT(i, type == SFUMO_BOOL ? 4 : 2) {
        vfloat v = load_floats(in + (ptrdiff_t)i * LANES);
        parts[i] = type == SFUMO_BOOL ? (v != 0) & 1 : to_halves(v);
    }
    if (type == SFUMO_BOOL)
        store_u8(&packed, parts);
    else
        store_u16(&packed, parts);
    return packed;
}

/* The last vector overlaps the one before, rather than pass the end. */
SF_INLINE void narrow_other(sfumo_type type, ptrdiff_t size, char *out, const float *in,
                            int count) {
    ptrdiff_t step = VECTOR_BYTES / size, last = count - step;
    for (ptrdiff_t x = 0; x < last; x += step)
        store_ints(out + x * size, narrowed_other(type, in + x));
    store_ints(out + last * size, narrowed_other(type, in + last));
}
