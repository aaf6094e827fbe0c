/* Plain loops on doubles, which compilers vectorise. */
#include "cpu/doubles.h"

#include "cpu/simd/zip.h"

#define DEFINE_ROW_MOVES(name, type, rounded)                                                      \
    typedef __typeof__(type) __attribute__((aligned(1), may_alias)) any_##name;                    \
    SF_INLINE void load_all_##name(double *out, ptrdiff_t step, const char *in, ptrdiff_t stride,  \
                                   int count) {                                                    \
        for (ptrdiff_t x = 0; x < count; x++)                                                      \
            out[x * step] = *(const any_##name *)(in + x * stride);                                \
    }                                                                                              \
    SF_INLINE void store_all_##name(char *out, ptrdiff_t stride, const double *in, ptrdiff_t step, \
                                    int count) {                                                   \
        for (ptrdiff_t x = 0; x < count; x++) {                                                    \
            double value = in[x * step];                                                           \
            *(any_##name *)(out + x * stride) = (type)(rounded);                                   \
        }                                                                                          \
    }

SF_INLINE int32_t whole_within(double value, double low, double high) {
    value = isnan(value) ? 0 : value;
    return (int32_t)rint(SF_MIN(SF_MAX(value, low), high));
}

DEFINE_ROW_MOVES(u8, uint8_t, whole_within(value, 0, UINT8_MAX))
DEFINE_ROW_MOVES(u16, uint16_t, whole_within(value, 0, UINT16_MAX))
DEFINE_ROW_MOVES(s32, int32_t, whole_within(value, INT32_MIN, INT32_MAX))
DEFINE_ROW_MOVES(f32, float, value)
DEFINE_ROW_MOVES(f64, double, value)

/* Packed samples get a loop of their own. */
#define LOAD(name)                                              \
    if (step == 1 && stride == sizeof(any_##name))              \
        load_all_##name(out, 1, in, sizeof(any_##name), count); \
    else                                                        \
        load_all_##name(out, step, in, stride, count)
#define STORE(name)                                              \
    if (step == 1 && stride == sizeof(any_##name))               \
        store_all_##name(out, sizeof(any_##name), in, 1, count); \
    else                                                         \
        store_all_##name(out, stride, in, step, count)

static void load(double *out, ptrdiff_t step, sfumo_type type, const char *in, ptrdiff_t stride,
                 int count) {
    switch (type) {
    case SFUMO_U8: LOAD(u8); break;
    case SFUMO_U16: LOAD(u16); break;
    case SFUMO_S32: LOAD(s32); break;
    case SFUMO_F32: LOAD(f32); break;
    case SFUMO_F64: LOAD(f64); break;
    default:
        for (ptrdiff_t x = 0; x < count; x++)
            out[x * step] = sf_load(type, in + x * stride);
    }
}

static void store(sfumo_type type, char *out, ptrdiff_t stride, const double *in, ptrdiff_t step,
                  int count) {
    switch (type) {
    case SFUMO_U8: STORE(u8); break;
    case SFUMO_U16: STORE(u16); break;
    case SFUMO_S32: STORE(s32); break;
    case SFUMO_F32: STORE(f32); break;
    case SFUMO_F64: STORE(f64); break;
    default:
        for (ptrdiff_t x = 0; x < count; x++)
            sf_store(type, out + x * stride, in[x * step]);
    }
}

/* multiply_add() may round twice. */
SF_INLINE vdouble fused_doubles(vdouble a, vdouble b, vdouble c) {
#if defined(__FMA__) || defined(__aarch64__)
    return multiply_add_doubles(a, b, c);
#else
    return (vdouble){fma(a[0], b[0], c[0]), fma(a[1], b[1], c[1])};
#endif
}

static void weigh(double *sums, const double *start, const double *const *rows, const double *taps,
                  int tap_count, int count) {
    enum { VECTORS = 8, EACH = LANES / 2, ROUND = VECTORS * EACH };
    ptrdiff_t x = 0;
    for (; x + ROUND <= count; x += ROUND) {
        vdouble sum[VECTORS];
        REPEAT(v, VECTORS)
            sum[v] = start ? doubles_of(*start) : load_doubles(sums + x + (ptrdiff_t)v * EACH);
        for (int k = 0; k < tap_count; k++)
            REPEAT(v, VECTORS)
                sum[v] = fused_doubles(doubles_of(taps[k]),
                                       load_doubles(rows[k] + x + (ptrdiff_t)v * EACH), sum[v]);
        REPEAT(v, VECTORS)
            store_doubles(sums + x + (ptrdiff_t)v * EACH, sum[v]);
    }
    for (; x + EACH <= count; x += EACH) {
        vdouble sum = start ? doubles_of(*start) : load_doubles(sums + x);
        for (int k = 0; k < tap_count; k++)
            sum = fused_doubles(doubles_of(taps[k]), load_doubles(rows[k] + x), sum);
        store_doubles(sums + x, sum);
    }
    for (; x < count; x++) {
        double sum = start ? *start : sums[x];
        for (int k = 0; k < tap_count; k++)
            sum = fma(taps[k], rows[k][x], sum);
        sums[x] = sum;
    }
}

SF_INLINE void resample_pixels(double *out, const double *line, const sf_axis *axis, sf_span pixels,
                               int channels) {
    for (ptrdiff_t x = pixels.first; x < pixels.first + pixels.count; x++) {
        const double *weights = axis->wide_weights + x * axis->taps;
        ptrdiff_t skipped = axis->spans[x].first - axis->spans[pixels.first].first;
        for (int c = 0; c < channels; c++) {
            double sum = -0.0;
            for (ptrdiff_t i = 0; i < axis->spans[x].count; i++)
                sum = fma(weights[i], line[(skipped + i) * channels + c], sum);
            *out++ = sum;
        }
    }
}

static void resample(double *out, const double *line, const sf_axis *axis, sf_span pixels,
                     int channels) {
    if (channels == 1)
        resample_pixels(out, line, axis, pixels, 1);
    else
        resample_pixels(out, line, axis, pixels, channels);
}

/* The lanes of floats that hold the first double of each two, and the second. */
#define EVEN_DOUBLES(i) ((i) / 2 * 4 + (i) % 2)
#define ODD_DOUBLES(i) (EVEN_DOUBLES(i) + 2)

static void halve(double *out, const double *upper, const double *lower, ptrdiff_t ahead,
                  int count) {
    enum { EACH = LANES / 2 };
    const vdouble half = doubles_of(0.5);
    for (ptrdiff_t x = 0; x < count; x += EACH) {
        x = SF_MIN(x, count - EACH);
        vfloat columns[2];
        REPEAT(v, 2) {
            const ptrdiff_t at = 2 * x + v * EACH;
            __builtin_prefetch((const char *)(upper + at) + ahead, 0, 2);
            __builtin_prefetch((const char *)(lower + at) + ahead, 0, 2);
            columns[v] = (vfloat)fused_doubles(half, load_doubles(lower + at),
                                               half * load_doubles(upper + at));
        }
        store_doubles(out + x,
                      fused_doubles(half, (vdouble)ZIP(columns[0], columns[1], ODD_DOUBLES),
                                    half * (vdouble)ZIP(columns[0], columns[1], EVEN_DOUBLES)));
    }
}

#define OPERATE(opcode)             \
    for (int x = 0; x < count; x++) \
    out[x].bits = sf_evaluate_doubles(opcode, each.immediate, a[x].bits, b[x].bits, c[x].bits)
#define CASE(name) \
    case SF_OP_##name: OPERATE(SF_OP_##name); break

static void operate(sf_double_word *values, ptrdiff_t pitch, const sf_instruction *code, int index,
                    int count) {
    const sf_instruction each = code[index];
    const sf_double_word *a = values + each.a * pitch, *b = values + each.b * pitch,
                         *c = values + each.c * pitch;
    sf_double_word *restrict out = values + index * pitch;
    switch (each.opcode) {
        CASE(ADD);
        CASE(SUBTRACT);
        CASE(MULTIPLY);
        CASE(DIVIDE);
        CASE(FMA);
        CASE(SQRT);
        CASE(FLOOR);
        CASE(ROUND);
        CASE(MIN);
        CASE(MAX);
        CASE(LESS);
        CASE(LESS_EQUAL);
        CASE(EQUAL);
        CASE(SELECT);
        CASE(AND);
        CASE(OR);
        CASE(XOR);
    default: OPERATE(each.opcode);
    }
}

const sf_double_kernels FOR_ISA(sf_double_kernels) = {load, store, weigh, resample, halve, operate};
