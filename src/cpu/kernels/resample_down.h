/* The column pass of a resampling, which reads the picture in its own type. */
#pragma once

#include <math.h>

#include "cpu/kernels/common.h"
#include "cpu/resample.h"

/* Unlike sf_size_of(), a constant where the type is. */
SF_INLINE int input_size(sfumo_type type) {
    return type == SFUMO_U8 ? 1 : type == SFUMO_F32 ? 4 : 2;
}

SF_INLINE vfloat load_input(sfumo_type type, const char *in, ptrdiff_t x) {
    return type == SFUMO_F32 ? load_floats(in + 4 * x) : to_floats(load_integers(type, in, x));
}

SF_INLINE void prefetch_vectors(const char *from, sfumo_type type, int vectors) {
    REPEAT(line, (vectors * LANES * input_size(type) + SF_CACHE_LINE - 1) / SF_CACHE_LINE)
        __builtin_prefetch(from + line * SF_CACHE_LINE, 0, 2);
}

SF_INLINE void weigh_vectors(float *out, sfumo_type type, const void *const *rows, ptrdiff_t x,
                             const float *weights, int taps, int vectors, bool onto,
                             ptrdiff_t ahead) {
    vfloat total[8];
    REPEAT(v, vectors)
        total[v] = onto ? load_floats(out + v * LANES) : floats_of(-0.0f);
    for (int j = 0; j < taps; j++) {
        const char *in = (const char *)rows[j] + x * input_size(type);
        if (!onto)
            prefetch_vectors(in + ahead, type, vectors);
        REPEAT(v, vectors)
            total[v] = fused(floats_of(weights[j]), load_input(type, in, v * LANES), total[v]);
    }
    REPEAT(v, vectors)
        store_floats(out + v * LANES, total[v]);
}

/* The last vector overlaps the one before, rather than pass the end. */
SF_INLINE void weigh_rows(float *out, sfumo_type type, sf_source_rows in, const float *weights,
                          int taps, int count) {
    ptrdiff_t x = 0;
    for (; x + 8 * LANES <= count; x += 8 * LANES)
        weigh_vectors(out + x, type, in.rows, in.x + x, weights, taps, 8, false, in.ahead);
    for (; x < count; x += LANES) {
        x = SF_MIN(x, count - LANES);
        weigh_vectors(out + x, type, in.rows, in.x + x, weights, taps, 1, false, in.ahead);
    }
}

SF_INLINE float weigh_sample(float sum, sfumo_type type, const void *const *rows, ptrdiff_t x,
                             const float *weights, int taps) {
    for (int j = 0; j < taps; j++)
        sum = fmaf(weights[j], (float)sf_load(type, (const char *)rows[j] + x * input_size(type)),
                   sum);
    return sum;
}

static void resample_down(float *out, const sf_source_rows *in, const float *weights, int taps,
                          int count) {
    if (count < LANES) {
        for (ptrdiff_t x = 0; x < count; x++)
            out[x] = weigh_sample(-0.0f, in->type, in->rows, in->x + x, weights, taps);
    } else if (in->type == SFUMO_F32) {
        weigh_rows(out, SFUMO_F32, *in, weights, taps, count);
    } else {
        WITH_INTEGER_TYPE(in->type, weigh_rows(out, TYPE, *in, weights, taps, count));
    }
}

enum { PAIR_VECTORS = REGISTERS == 32 ? 8 : 6, PAIR_ROUND = PAIR_VECTORS * LANES };

/* Adds the input rows `from` to `to` to the sums of the output rows `first` to `last`. */
SF_INLINE void weigh_shared(vfloat total[2][PAIR_VECTORS], sfumo_type type, sf_source_rows in,
                            const float *const weights[2], int from, int to, int first, int last) {
    for (ptrdiff_t j = from; j < to; j++) {
        const char *row = (const char *)in.rows[j] + in.x * input_size(type);
        prefetch_vectors(row + in.ahead, type, PAIR_VECTORS);
        REPEAT(v, PAIR_VECTORS) {
            const vfloat samples = load_input(type, row, v * LANES);
            REPEAT(r, 2)
                if (r >= first && r <= last)
                    total[r][v] = fused(floats_of(weights[r][j]), samples, total[r][v]);
        }
    }
}

/* Converts each input once, for both rows. */
SF_INLINE void weigh_pair(target out, sfumo_type type, sf_source_rows in, sf_axis axis, int count) {
    const int later = axis.spans[1].first - axis.spans[0].first, end = axis.spans[0].count,
              height = later + axis.spans[1].count;
    const float *const weights[2] = {axis.weights, axis.weights + axis.taps - later};
    for (ptrdiff_t x = 0, left = in.x; x < count; x += PAIR_ROUND) {
        x = SF_MIN(x, count - PAIR_ROUND);
        in.x = left + x;
        vfloat total[2][PAIR_VECTORS];
        REPEAT(n, 2 * PAIR_VECTORS)
            total[n % 2][n / 2] = floats_of(-0.0f);
        weigh_shared(total, type, in, weights, 0, later, 0, 0);
        weigh_shared(total, type, in, weights, later, end, 0, 1);
        weigh_shared(total, type, in, weights, end, height, 1, 1);
        REPEAT(r, 2)
            REPEAT(v, PAIR_VECTORS)
                store_floats(out.data + r * out.stride + 4 * (x + v * LANES), total[r][v]);
    }
}

static void resample_pair_down(sf_rows out, const sf_source_rows *in, const sf_axis *axis,
                               int count) {
    _Static_assert((int)PAIR_ROUND <= SF_LEAST_SHARED, "a round must fit");
    WITH_INTEGER_TYPE(in->type, weigh_pair(target_of(out), TYPE, *in, *axis, count));
}

/* The last vector is summed aside, so that where it overlaps, no tap is added twice. */
SF_INLINE void weigh_rows_onto(float *out, sfumo_type type, const void *const *rows,
                               const float *weights, int taps, int count) {
    float last[LANES];
    memcpy(last, out + count - LANES, sizeof last);
    ptrdiff_t x = 0;
    for (; x + 8 * LANES <= count; x += 8 * LANES)
        weigh_vectors(out + x, type, rows, x, weights, taps, 8, true, 0);
    for (; x + LANES <= count; x += LANES)
        weigh_vectors(out + x, type, rows, x, weights, taps, 1, true, 0);
    if (x == count)
        return;
    weigh_vectors(last, type, rows, count - LANES, weights, taps, 1, true, 0);
    memcpy(out + count - LANES, last, sizeof last);
}

static void resample_down_onto(float *out, sfumo_type type, const void *const *rows,
                               const float *weights, int taps, int count) {
    if (count < LANES) {
        for (ptrdiff_t x = 0; x < count; x++)
            out[x] = weigh_sample(out[x], type, rows, x, weights, taps);
    } else if (type == SFUMO_F32) {
        weigh_rows_onto(out, SFUMO_F32, rows, weights, taps, count);
    } else {
        WITH_INTEGER_TYPE(type, weigh_rows_onto(out, TYPE, rows, weights, taps, count));
    }
}
