/* The usual conversions of colours in bytes, in registers from load to store. Each gives the bytes
 * of its expression in stages/colour_spaces.c. */
#pragma once

#include "cpu/kernels/triples.h"
#include "ir/colours.h"

enum { PREFETCH_DISTANCE = 2048 };

/* Quarter k of each group of bytes, which pack_groups() undoes. Indices past a group give 0. */
SF_INLINE vfloat quarter_of(vint bytes, int k) {
    const vint lanes = (vint)byte_offsets() >> 2 & 3;
    return to_floats(shuffle_groups(bytes, (lanes + 4 * k) | ~UINT8_MAX));
}

SF_INLINE vint bytes_of(uint8_t value) {
    return (vint)((vbyte){0} + value);
}

SF_INLINE void to_hue(vint v[3], bool has_lightness) {
    const vbyte r = (vbyte)v[0], g = (vbyte)v[1], b = (vbyte)v[2];
    const vint top = greater_bytes(greater_bytes(v[0], v[1]), v[2]),
               bottom = lesser_bytes(lesser_bytes(v[0], v[1]), v[2]),
               chroma = excess_of_bytes(top, bottom);
    const vint is_red = (vint)((vbyte)top == r), is_green = (vint)((vbyte)top == g);
    const vint ahead = blend(is_red, v[1], blend(is_green, v[2], v[0])),
               behind = blend(is_red, v[2], blend(is_green, v[0], v[1]));
    const vint distance = excess_of_bytes(ahead, behind) | excess_of_bytes(behind, ahead);
    const vint room =
        has_lightness ? lesser_bytes(saturated_bytes(top, bottom), saturated_bytes(~top, ~bottom))
                      : top;
    const vint divisor = greater_bytes(room, bytes_of(1));
    vint turns[4], saturations[4];
    REPEAT(k, 4) {
        const vfloat span = quarter_of(chroma, k);
        turns[k] = nearest(quarter_of(distance, k) * 30 / at_least(span, floats_of(1)));
        saturations[k] = nearest(span * UINT8_MAX / quarter_of(divisor, k));
    }
    const vint turn = pack_groups(turns), saturation = pack_groups(saturations);
    const vbyte base = (vbyte)blend(is_red, (vint)(g < b) & bytes_of(180),
                                    blend(is_green, bytes_of(60), bytes_of(120)));
    const vbyte forward = (vbyte)((vbyte)ahead >= (vbyte)behind),
                hue = base + forward - ((vbyte)turn ^ forward);
    v[0] = (vint)hue & ~(vint)(hue == 180);
    v[1] = has_lightness ? (vint)((vbyte)top - ((vbyte)chroma >> 1)) : saturation;
    v[2] = has_lightness ? saturation : top;
}

SF_INLINE vword to_difference(vword colour, vword luma, double weight) {
    return (vword)scale_words((vint)(colour - luma), (int16_t)(2 * sf_fixed_weight(weight))) + 128;
}

SF_INLINE void to_ycrcb(vint v[3]) {
    const int32_t weights = sf_fixed_weight(SF_LUMA_OF_RED) | sf_fixed_weight(SF_LUMA_OF_BLUE)
                                                                  << 16;
    vword halves[3][2];
    REPEAT(i, 2) {
        const vword r = (vword)unpack_bytes(v[0], i), g = (vword)unpack_bytes(v[1], i),
                    b = (vword)unpack_bytes(v[2], i);
        halves[0][i] = g + (vword)dot_words((vint)(r - g), (vint)(b - g), weights,
                                            1 << (SF_WEIGHT_BITS - 1), SF_WEIGHT_BITS);
        halves[1][i] = to_difference(r, halves[0][i], SF_CR_OF_RED);
        halves[2][i] = to_difference(b, halves[0][i], SF_CB_OF_BLUE);
    }
    REPEAT(c, 3)
        v[c] = clamp_to_bytes((wide_words){halves[c][0], halves[c][1]});
}

/* Of twelve vectors together, as each step waits for the one before. */
SF_INLINE void polynomials(vfloat *sums, const vfloat *x, const float *coefficients, int count) {
    REPEAT(i, 12)
        sums[i] = floats_of(*coefficients);
#pragma GCC unroll 1
    for (int n = 1; n < count; n++)
        REPEAT(i, 12)
            sums[i] = fused(sums[i], x[i], floats_of(coefficients[n]));
}

SF_INLINE void to_lab(vint v[3]) {
    vfloat x[12], light[12], xyz[12], f[12]; /* four of each channel */
    vint feet[3], lab[3][4];
    REPEAT(c, 3) {
        feet[c] = lesser_bytes(v[c], bytes_of(SF_SRGB_FOOT));
        REPEAT(k, 4)
            x[4 * c + k] = quarter_of(excess_of_bytes(v[c], feet[c]), k);
    }
    polynomials(light, x, sf_srgb_fit, SF_COUNT(sf_srgb_fit));
    REPEAT(i, 12)
        light[i] =
            fused(light[i], x[i], quarter_of(feet[i / 4], i % 4) * (float)SF_SRGB_FOOT_SLOPE);
    REPEAT(i, 12) {
        const double *weights = sf_to_xyz[i / 4];
        xyz[i] = light[i % 4] * (float)weights[0];
        xyz[i] = fused(light[4 + i % 4], floats_of((float)weights[1]), xyz[i]);
        xyz[i] = fused(light[8 + i % 4], floats_of((float)weights[2]), xyz[i]);
        x[i] = square_root(at_least(xyz[i], floats_of((float)SF_LAB_KNEE_CUBED)));
    }
    polynomials(f, x, sf_cube_root_fit, SF_COUNT(sf_cube_root_fit));
    const vfloat start = floats_of((float)SF_LAB_FOOT_START), zero = floats_of(128);
    REPEAT(i, 12)
        f[i] = at_most(f[i], fused(xyz[i], floats_of((float)SF_LAB_FOOT_SLOPE), start));
    REPEAT(k, 4) {
        lab[0][k] = nearest((f[4 + k] - start) * (float)(116 * 2.55));
        lab[1][k] = nearest(fused(f[k] - f[4 + k], floats_of(500), zero));
        lab[2][k] = nearest(fused(f[4 + k] - f[8 + k], floats_of(200), zero));
    }
    REPEAT(c, 3)
        v[c] = pack_groups(lab[c]);
}

/* The last vector overlaps the one before, rather than pass the end. */
SF_INLINE void convert_pixels(char *out, const char *in, int pixels, sf_shortcut_kind kind,
                              bool reverses, bool past_cache) {
    for (ptrdiff_t next = 0; next < pixels; next += VECTOR_BYTES) {
        const ptrdiff_t at = 3 * SF_MIN(next, pixels - VECTOR_BYTES);
        vint v[3];
        REPEAT(line, sf_ceil_div(3 * VECTOR_BYTES, SF_CACHE_LINE))
            __builtin_prefetch(in + at + PREFETCH_DISTANCE + line * SF_CACHE_LINE);
        load_three(v, in + at, 1);
        if (reverses) {
            const vint first = v[0];
            v[0] = v[2], v[2] = first;
        }
        if (kind == SF_BYTES_TO_LAB)
            to_lab(v);
        else if (kind == SF_BYTES_TO_YCRCB)
            to_ycrcb(v);
        else if (kind != SF_BYTES_AS_THEY_ARE)
            to_hue(v, kind == SF_BYTES_TO_HLS);
        store_three(out + at, v, 1, past_cache);
    }
}

static void convert_colours(char *out, const char *in, int pixels, sf_shortcut shortcut,
                            bool past_cache) {
#define CONVERT(kind) \
    case kind: convert_pixels(out, in, pixels, kind, shortcut.reverses, past_cache); break
    switch (shortcut.kind) {
        CONVERT(SF_BYTES_TO_HSV);
        CONVERT(SF_BYTES_TO_HLS);
        CONVERT(SF_BYTES_TO_LAB);
        CONVERT(SF_BYTES_TO_YCRCB);
    default: convert_pixels(out, in, pixels, SF_BYTES_AS_THEY_ARE, true, past_cache);
    }
#undef CONVERT
}
