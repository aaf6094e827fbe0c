/* The activations, to about a millionth. NaN passes through all of them. */
#pragma once

#include <math.h>

#include "cpu/kernels/common.h"

#define LOG2_E 1.44269504f

SF_INLINE vfloat clamp_between(vfloat v, float low, float high) {
    return at_most(floats_of(high), at_least(floats_of(low), v));
}

SF_INLINE vfloat leak(vfloat v, vfloat slope) {
    return multiply_add(at_most((vfloat){0}, v), slope, at_least((vfloat){0}, v));
}

SF_INLINE vfloat magnitude(vfloat v) {
    return (vfloat)((vint)v & INT32_MAX);
}

SF_INLINE vfloat either(vint condition, vfloat yes, vfloat no) {
    return (vfloat)blend(condition, (vint)yes, (vint)no);
}

/* The terms start with the highest. */
#define POLYNOMIAL(x, ...) \
    polynomial(x, (const float[]){__VA_ARGS__}, SF_COUNT(((const float[]){__VA_ARGS__})))

SF_INLINE vfloat polynomial(vfloat x, const float *terms, int count) {
    vfloat sum = floats_of(*terms);
    REPEAT(i, count - 1)
        sum = multiply_add(sum, x, floats_of(terms[i + 1]));
    return sum;
}

/* 2^x is whole * (1 + fraction * slope). */
typedef struct split_power {
    vfloat whole, fraction, slope;
} split_power;

/* For x from -127 to 128, where `whole` becomes 0 and infinite. */
SF_INLINE split_power split_exp2(vfloat x) {
    const float rounder = 0x1.8p23f + 127; /* leaves the exponent in the low bits */
    const vfloat rounded = x + rounder, fraction = x - (rounded - rounder);
    return (split_power){(vfloat)((vuint)rounded << 23), fraction,
                         POLYNOMIAL(fraction, 0.001326475f, 0.00967152065f, 0.0555073376f,
                                    0.24022242f, 0.693146978f)};
}

SF_INLINE vfloat exp2_within(vfloat x) {
#if LANES == 16 /* which has instructions for x - floor(x), and to multiply by 2^floor(x) */
    const vfloat fraction = _mm512_reduce_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
    return _mm512_scalef_ps(POLYNOMIAL(fraction, 0.00186715392f, 0.00901697971f, 0.0557999494f,
                                       0.24016444f, 0.693151313f, 1),
                            x);
#else
    const split_power power = split_exp2(x);
    return power.whole * multiply_add(power.fraction, power.slope, floats_of(1));
#endif
}

/* For a divisor from 1 to 2^100. AVX-512 divides more slowly than it refines an estimate. */
SF_INLINE vfloat quotient(vfloat dividend, vfloat divisor) {
#if LANES == 16
    const vfloat estimate = _mm512_rcp14_ps(divisor);
    return dividend * estimate * multiply_add(-divisor, estimate, floats_of(2));
#else
    return dividend / divisor;
#endif
}

/* exp(x * factor), kept far from the denormals, on which CPUs are slow. */
SF_INLINE vfloat bounded_exp(vfloat x, float factor, float highest_power) {
    return exp2_within(clamp_between(x * (factor * LOG2_E), -100, highest_power));
}

SF_INLINE vfloat exponential(vfloat x) {
    return keep_if(~(x < -87.3f), exp2_within(clamp_between(x * LOG2_E, -126, 128)));
}

SF_INLINE vfloat exp_minus_one(vfloat x) {
    const split_power power = split_exp2(clamp_between(x * LOG2_E, -100, 100));
    return multiply_add(power.whole, power.fraction * power.slope, power.whole - 1);
}

/* For x from -0.5 to 1, by the series of 2 atanh(s). */
SF_INLINE vfloat log_one_plus(vfloat x) {
    const vfloat s = x / (x + 2);
    return s * POLYNOMIAL(s * s, 2 / 13.0f, 2 / 11.0f, 2 / 9.0f, 2 / 7.0f, 2 / 5.0f, 2 / 3.0f, 2);
}

SF_INLINE vfloat logarithm(vfloat x) {
    const vint is_tiny = x < 0x1p-100f;
    const vint bits = (vint)either(is_tiny, x * 0x1p64f, x) & INT32_MAX;
    const vint exponent = (bits - 0x3f3504f3) >> 23; /* leaves from sqrt(1 / 2) to sqrt(2) */
    const vfloat rest = (vfloat)(bits - exponent * (1 << 23));
    const vfloat result = multiply_add(to_floats(exponent - (is_tiny & 64)),
                                       floats_of(0.693147181f), log_one_plus(rest - 1));
    return either((x > 0) & (x < INFINITY), result,
                  either(x == 0, floats_of(-INFINITY), either(x < 0, floats_of(NAN), x)));
}

/* x * sigmoid(gate). */
SF_INLINE vfloat gated(vfloat x, vfloat gate) {
    return quotient(x, bounded_exp(gate, -1, 100) + 1);
}

SF_INLINE vfloat hyperbolic_tangent(vfloat x) {
    const vfloat grown = exp_minus_one(x + x);
    return grown / (grown + 2);
}

SF_INLINE vfloat softplus(vfloat x) {
    return at_least((vfloat){0}, x) + log_one_plus(bounded_exp(magnitude(x), -1, 0));
}

/* With e = exp(x) and n = e (e + 2), tanh(softplus(x)) is n / (n + 2). */
SF_INLINE vfloat mish(vfloat x) {
    const vfloat e = bounded_exp(x, 1, 30), n = e * (e + 2);
    return x * quotient(n, n + 2);
}

/* The polynomial is fitted to the logarithm of erfc(a / sqrt(2)), over a. */
SF_INLINE vfloat tail_slope(vfloat a) {
    return POLYNOMIAL(a, -0.000502870916f, 0.00730068025f, -0.0523880656f, -0.459368184f,
                      -1.15107016f);
}

/* The magnitude, up to where the normal distribution has nothing left. */
SF_INLINE vfloat deviations(vfloat x) {
    return at_most(floats_of(8), magnitude(x));
}

SF_INLINE vfloat normal_tail(vfloat a) {
    return exp2_within(multiply_add(a, tail_slope(a), floats_of(-1)));
}

SF_INLINE vfloat normal(vfloat x) {
    const vfloat tail = normal_tail(deviations(x));
    return either(x < 0, tail, 1 - tail);
}

SF_INLINE vfloat gelu(vfloat x) {
    const vfloat a = deviations(x);
    return multiply_add(-a, normal_tail(a), at_least((vfloat){0}, x));
}

SF_INLINE vfloat error_function(vfloat x) {
    const vfloat a = deviations(x * 1.41421356f);
    const vfloat size = magnitude(exp_minus_one(a * tail_slope(a) * (1 / LOG2_E)));
    return (vfloat)((vint)size | ((vint)x & INT32_MIN));
}
