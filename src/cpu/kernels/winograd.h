/* Winograd's transforms along one axis, for patches whose `side` is the constant 4, 6 or 8. */
#pragma once

#include "cpu/kernels/common.h"

enum { MAX_SIDE = 8 };

/* Runs `call` with SIDE as a constant. */
#define WITH_SIDE(side, call)     \
    do {                          \
        if ((side) == 4) {        \
            const int SIDE = 4;   \
            call;                 \
        } else if ((side) == 6) { \
            const int SIDE = 6;   \
            call;                 \
        } else {                  \
            const int SIDE = 8;   \
            call;                 \
        }                         \
    } while (0)

SF_INLINE vfloat add_times(vfloat sum, float factor, vfloat v) {
    return multiply_add(floats_of(factor), v, sum);
}

SF_INLINE void transform_inputs(vfloat *out, const vfloat *d, int side) {
    if (side == 4) {
        out[0] = d[0] - d[2];
        out[1] = d[1] + d[2];
        out[2] = d[2] - d[1];
        out[3] = d[3] - d[1];
        return;
    }
    if (side == 6) {
        vfloat even = add_times(d[4], -4, d[2]), odd = add_times(d[3], -4, d[1]);
        vfloat outer = d[4] - d[2], inner = d[3] - d[1];
        out[0] = add_times(add_times(d[4], -5, d[2]), 4, d[0]);
        out[1] = even + odd;
        out[2] = even - odd;
        out[3] = add_times(outer, 2, inner);
        out[4] = add_times(outer, -2, inner);
        out[5] = add_times(add_times(d[5], -5, d[3]), 4, d[1]);
        return;
    }
    out[0] = add_times(d[0] - d[6], 5.25f, d[4] - d[2]);
    out[7] = add_times(d[7] - d[1], 5.25f, d[3] - d[5]);
    vfloat even = add_times(d[2] + d[6], -4.25f, d[4]), odd = add_times(d[1] + d[5], -4.25f, d[3]);
    out[1] = even + odd;
    out[2] = even - odd;
    even = add_times(d[6], 0.25f, add_times(d[2], -5, d[4]));
    odd = add_times(add_times(d[1], -5, d[3]), 4, d[5]);
    out[3] = add_times(even, 0.5f, odd);
    out[4] = add_times(even, -0.5f, odd);
    even = add_times(add_times(d[6], -5, d[4]), 4, d[2]);
    odd = add_times(add_times(d[5], -5, d[3]), 4, d[1]);
    out[5] = add_times(even, 0.5f, odd);
    out[6] = add_times(even, -0.5f, odd);
}

SF_INLINE void transform_outputs(vfloat *out, const vfloat *m, int side) {
    if (side == 4) {
        out[0] = m[0] + m[1] + m[2];
        out[1] = m[1] - m[2] + m[3];
        return;
    }
    vfloat sum1 = m[1] + m[2], difference1 = m[1] - m[2], sum2 = m[3] + m[4],
           difference2 = m[3] - m[4];
    if (side == 6) {
        out[0] = m[0] + sum1 + sum2;
        out[1] = add_times(difference1, 2, difference2);
        out[2] = add_times(sum1, 4, sum2);
        out[3] = add_times(difference1 + m[5], 8, difference2);
        return;
    }
    vfloat sum3 = m[5] + m[6], difference3 = m[5] - m[6];
    out[0] = m[0] + sum1 + (sum2 + sum3);
    out[1] = add_times(add_times(difference1, 2, difference2), 1 / 2.0f, difference3);
    out[2] = add_times(add_times(sum1, 4, sum2), 1 / 4.0f, sum3);
    out[3] = add_times(add_times(difference1, 8, difference2), 1 / 8.0f, difference3);
    out[4] = add_times(add_times(sum1, 16, sum2), 1 / 16.0f, sum3);
    out[5] = add_times(add_times(difference1 + m[7], 32, difference2), 1 / 32.0f, difference3);
}

/* Each point but the last evaluates the taps as a polynomial: at 0, then at pairs of -x and x. */
SF_INLINE void transform_taps(vfloat *out, const vfloat *g, int side) {
    static const struct {
        float at_zero, x[3], scale[3];
    } of_side[] = {{1, {1}, {0.5f}},
                   {1 / 4.0f, {1, 2}, {-1 / 6.0f, 1 / 24.0f}},
                   {1, {1, 2, 0.5f}, {-2 / 9.0f, 1 / 90.0f, 32 / 45.0f}}};
    out[0] = g[0] * of_side[side / 2 - 2].at_zero;
    REPEAT(i, side / 2 - 1) {
        const float x = of_side[side / 2 - 2].x[i], scale = of_side[side / 2 - 2].scale[i];
        const vfloat even = add_times(g[0], x * x, g[2]);
        out[2 * i + 1] = add_times(even, x, g[1]) * scale;
        out[2 * i + 2] = add_times(even, -x, g[1]) * scale;
    }
    out[side - 1] = g[2];
}
