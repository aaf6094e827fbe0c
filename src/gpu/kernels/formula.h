/* A layer's formula (ir/formula.h). The host prints its steps as FORMULA.
 *
 * With HALF, the functions need be only as exact as the f16 that will hold their result. */
#define LOG2_E 1.44269504f

#if PTX
#define APPROXIMATION(name, instruction)                \
    INLINE float name(float x) {                        \
        float y;                                        \
        asm(instruction " %0, %1;" : "=f"(y) : "f"(x)); \
        return y;                                       \
    }
APPROXIMATION(quick_exp2, "ex2.approx.ftz.f32")
APPROXIMATION(quick_reciprocal, "rcp.approx.ftz.f32")
#else
#define quick_exp2 exp2
#define quick_reciprocal(x) (1.0f / (x))
#endif

#if HALF && PTX >= 75

APPROXIMATION(quick_tanh, "tanh.approx.f32")

INLINE float sigmoid(float x) {
    return MULTIPLY_ADD(quick_tanh(0.5f * x), 0.5f, 0.5f);
}

INLINE float swish(float x) {
    return MULTIPLY_ADD(quick_tanh(0.5f * x), 0.5f * x, 0.5f * x);
}

#else

#define quick_tanh tanh

INLINE float sigmoid(float x) {
    return quick_reciprocal(1 + quick_exp2(x * -LOG2_E));
}

INLINE float swish(float x) {
    return x * sigmoid(x);
}

#endif

/* With e = exp(x), tanh(softplus(x)) is 1 - 2 / (e^2 + 2 e + 2). */
INLINE float mish(float x) {
    const float e = quick_exp2(x * LOG2_E);
    return x * MULTIPLY_ADD(quick_reciprocal(MULTIPLY_ADD(e, e + 2, 2.0f)), -2.0f, 1.0f);
}

/* normal(-a) for a >= 0, by a polynomial fitted to its logarithm. It errs by 1e-4, or by 1e-6. */
INLINE float normal_tail(float a) {
#if HALF
    float q = MULTIPLY_ADD(a, -0.0299841686f, -0.481291775f);
    q = MULTIPLY_ADD(a, q, -1.14541664f);
#else
    float q = MULTIPLY_ADD(a, -0.000502870916f, 0.00730068025f);
    q = MULTIPLY_ADD(a, q, -0.0523880656f);
    q = MULTIPLY_ADD(a, q, -0.459368184f);
    q = MULTIPLY_ADD(a, q, -1.15107016f);
#endif
    return quick_exp2(MULTIPLY_ADD(a, q, -1.0f));
}

INLINE float normal(float x) {
    const float tail = normal_tail(fabs(x));
    return x < 0 ? tail : 1 - tail;
}

INLINE float gelu(float x) {
    return MULTIPLY_ADD(-fabs(x), normal_tail(fabs(x)), fmax(x, 0.0f));
}

INLINE float softplus(float x) {
    return fmax(x, 0.0f) + log1p(exp(-fabs(x)));
}

INLINE float hard_swish(float x) {
    return x * fmin(fmax(MULTIPLY_ADD(x, 1 / 6.0f, 0.5f), 0.0f), 1.0f);
}

INLINE float modulo(float a, float b) {
    const float rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

#define signum(x) ((x) > 0 ? 1.0f : (x) < 0 ? -1.0f : (x))
#define plus(a, b) ((a) + (b))
#define minus(a, b) ((a) - (b))
#define times(a, b) ((a) * (b))
#define over(a, b) ((a) / (b))
#define prelu(x, slope) ((x) < 0 ? (x) * (slope) : (x))
#define gentle_prelu(x, slope) fmax(x, (x) * (slope))
#define elu(x, slope) ((x) < 0 ? expm1(x) * (slope) : (x))
#define is_less(a, b) ((a) < (b) ? 1.0f : 0.0f)
#define is_at_most(a, b) ((a) <= (b) ? 1.0f : 0.0f)
#define is_equal(a, b) ((a) == (b) ? 1.0f : 0.0f)
#define clip(x, low, high) ((x) != (x) ? (x) : fmin(fmax(x, low), high))
#define choose(condition, yes, no) ((condition) != 0 ? (yes) : (no))

/* ---- Applying it ---- */

/* A run of channels of each operand but the first, as they lie in memory. So the loads can be in
 * flight for long before anything waits for them. */
typedef struct operands {
    uint words[OPERANDS ? OPERANDS : 1][8] ALIGNED;
} operands;

/* A convolution that SCATTERS has runs of sums that go to several pixels. */
#ifndef SCATTERS
#define SCATTERS 0
#endif
#define HAS_ONE_CHANNEL(k) (ONE_CHANNEL_OPERANDS >> (k)&1)

/* Clamping repeats an operand along its axes of length 1, and spares a branch at the edges. */
INLINE long operand_at(const sf_gpu_patch *patch, int k, int n, int channel, int y, int x) {
    return feature_at(patch, (int)min((uint)n, (uint)patch->size[N] - 1),
                      HAS_ONE_CHANNEL(k) ? 0 : channel, (int)min((uint)y, (uint)patch->size[Y] - 1),
                      (int)min((uint)x, (uint)patch->size[X] - 1));
}

/* `count` channels, which are 4 or 8, at a position that counts from the corner of the patches. */
INLINE void fetch_run(operands *got, GLOBAL const uchar *arena, const sf_gpu_layer *layer, int n,
                      int channel, int y, int x, int count) {
    REPEAT(k, OPERANDS) {
        GLOBAL const uchar *from = arena + operand_at(&layer->others[k], k + 1, n, channel, y, x);
        if (count * FEATURE_BYTES == 8)
            *(uint2 *)got->words[k] = READ(uint2, from);
        REPEAT(i, count * FEATURE_BYTES / 16)
            ((uint4 *)got->words[k])[i] = READ(uint4, from + 16 * i);
    }
}

INLINE float operand_value(const operands *got, int k, int i) {
    i = HAS_ONE_CHANNEL(k) && !SCATTERS ? 0 : i;
#if HALF
    return from_half(SCATTERS ? got->words[k - 1][i] : got->words[k - 1][i / 2] >> 16 * (i % 2));
#else
    return as_float(got->words[k - 1][i]);
#endif
}

/* `v` is operand 0, and becomes the result. `terms` is the run's place in the first row of terms,
 * and the rows have `sums` floats. */
INLINE void apply_formula(GLOBAL const uchar *terms, int sums, GLOBAL int *alarms,
                          const sf_gpu_layer *layer, float *v, const operands *got, int count) {
    float values[1 + OPERANDS][8], rows[TERM_ROWS ? TERM_ROWS : 1][8];
    REPEAT(row, TERM_ROWS)
        read_floats(terms + 4 * row * sums, rows[row], count);
    REPEAT(k, 1 + OPERANDS) {
        REPEAT(i, count)
            values[k][i] = k ? operand_value(got, k, i) : v[i];
        if (HIDDEN_OPERANDS >> k & 1)
            watch(alarms, values[k], count);
    }
#define OPERAND(k) values[k][i]
#define NUMBER(step) layer->numbers[step]
#define TERM(row) rows[row][i]
#define RESULT v[i]
    REPEAT(i, count) {
        FORMULA
    }
#undef OPERAND
#undef NUMBER
#undef TERM
#undef RESULT
}
