/* Running a formula on a batch of vectors, one call after another. */
#pragma once

#include "cpu/formula.h"
#include "cpu/kernels/curves.h"

/* Vectors that lie `step` bytes apart. */
typedef struct stream {
    char *data;
    ptrdiff_t step;
} stream;

/* The rare functions, by their definition. */
static __attribute__((noinline)) vfloat call_on_lanes(sf_function function, vfloat a, vfloat b) {
    for (int lane = 0; lane < LANES; lane++)
        a[lane] = (float)sf_function_value(function, (double[SF_MAX_ARGUMENTS]){a[lane], b[lane]});
    return a;
}

SF_INLINE void run_call(sf_function function, stream out, const stream *arguments, int count) {
    const vfloat zero = {0}, one = floats_of(1);
    stream x = arguments[0], y = arguments[1], z = arguments[2];
#define EACH(result)                                                                            \
    for (; count;                                                                               \
         count--, out.data += out.step, x.data += x.step, y.data += y.step, z.data += z.step) { \
        const vfloat a = load_floats(x.data), b = load_floats(y.data), c = load_floats(z.data); \
        (void)b, (void)c;                                                                       \
        store_floats(out.data, result);                                                         \
    }                                                                                           \
    break
    switch (function) {
    case SF_ABS: EACH(magnitude(a));
    case SF_SIGN: EACH(either(a > 0, one, either(a < 0, -one, a)));
    case SF_FLOOR: EACH(round_down(a));
    case SF_CEIL: EACH(-round_down(-a));
    case SF_ROUND: EACH(round_to_even(a));
    case SF_SQRT: EACH(square_root(a));
    case SF_EXP: EACH(exponential(a));
    case SF_LOG: EACH(logarithm(a));
    case SF_SIGMOID: EACH(gated(one, a));
    case SF_TANH: EACH(hyperbolic_tangent(a));
    case SF_ERF: EACH(error_function(a));
    case SF_NORMAL: EACH(normal(a));
    case SF_SOFTPLUS: EACH(softplus(a));
    case SF_SWISH: EACH(gated(a, a));
    case SF_HARD_SWISH: EACH(a * clamp_between(POLYNOMIAL(a, 1 / 6.0f, 0.5f), 0, 1));
    case SF_MISH: EACH(mish(a));
    case SF_GELU: EACH(gelu(a));
    case SF_ADD: EACH(a + b);
    case SF_SUBTRACT: EACH(a - b);
    case SF_MULTIPLY: EACH((a * b));
    case SF_DIVIDE: EACH(a / b);
    case SF_PRELU: EACH(leak(a, b));
    case SF_ELU: EACH(multiply_add(exp_minus_one(at_most(zero, a)), b, at_least(zero, a)));
    case SF_LARGER: EACH(at_least(a, b));
    case SF_SMALLER: EACH(at_most(a, b));
    case SF_LESS: EACH(keep_if(a < b, one));
    case SF_LESS_EQUAL: EACH(keep_if(a <= b, one));
    case SF_EQUAL: EACH(keep_if(a == b, one));
    case SF_MULTIPLY_ADD: EACH(multiply_add(a, b, c));
    case SF_CLIP: EACH(at_most(c, at_least(b, a)));
    case SF_SELECT: EACH(either(a != 0, b, c));
    default: EACH(call_on_lanes(function, a, b));
    }
#undef EACH
}

/* `out` may be the same as an operand. Uses up the operands' streams. */
static void run_formula(const sf_vector_formula *formula, const float *constants, stream *operands,
                        stream out, int count) {
    enum { ROOM = 128 };
    vfloat slots[ROOM];
    const int most = formula->slot_count <= 2 ? ROOM / 2 : ROOM / formula->slot_count;
    for (int part; (part = SF_MIN(count, most)); count -= part, out.data += part * out.step) {
        const sf_vector_call *last = &formula->calls[formula->call_count - 1];
        for (const sf_vector_call *call = formula->calls; call <= last; call++) {
            stream arguments[SF_MAX_ARGUMENTS];
            REPEAT(k, SF_MAX_ARGUMENTS) {
                const int place = (int)call->of[k], slot = place - SF_MAX_OPERANDS;
                arguments[k] = place < 0  ? (stream){(char *)(constants + ~place * LANES)}
                               : slot < 0 ? operands[place]
                                          : (stream){(char *)&slots[slot * most], VECTOR_BYTES};
            }
            run_call((sf_function)call->function,
                     call == last ? out : (stream){(char *)&slots[call->slot * most], VECTOR_BYTES},
                     arguments, part);
        }
        for (int k = 0; k < SF_MAX_OPERANDS && count > part; k++)
            if (operands[k].step)
                operands[k].data += part * operands[k].step;
    }
}
