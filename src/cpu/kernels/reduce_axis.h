/* Reductions and softmaxes along one axis. A line is a list of vectors. Along the channels they
 * are the planes of one pixel, and their lanes are then combined too. */
#pragma once

#include <math.h>

#include "cpu/kernels/stretch.h"

typedef struct line {
    const char *in;
    ptrdiff_t stride;
    int count;
    bool is_channels, takes_last;
    vint last_lanes; /* those that count in the last vector */
} line;

/* Of a number that is at most 0, or NaN. With x = n ln 2 + r, it is 2^n exp(r). */
SF_INLINE vfloat small_exp(vfloat given) {
    const vfloat x = at_least(floats_of(-87), given);
    const vint n = nearest(x * 1.44269504f);
    const vfloat r = multiply_add(to_floats(n), floats_of(2.12194440e-4f),
                                  multiply_add(to_floats(n), floats_of(-0.693359375f), x));
    static const float terms[] = {1 / 120.0f, 1 / 24.0f, 1 / 6.0f, 0.5f, 1, 1};
    vfloat series = floats_of(1 / 720.0f);
    REPEAT(i, SF_COUNT(terms))
        series = multiply_add(series, r, floats_of(terms[i]));
    return keep_if(~(given < -87), series * (vfloat)(((vuint)n + 127) << 23));
}

/* An SF_AXIS_ARGMAX finds the least key among the elements that equal `pivot`. */
SF_INLINE vfloat term_of(sf_axis_summary how, const line *line, int i, vfloat pivot) {
    const vfloat v = load_floats(line->in + i * line->stride);
    const vfloat place = to_floats(line->is_channels ? lane_numbers() + i * LANES : ints_of(i));
    switch (how) {
    case SF_AXIS_L1: return (vfloat)((vint)v & INT32_MAX);
    case SF_AXIS_SQUARES: return v * v;
    case SF_AXIS_LOG_SUM_EXP: return small_exp(at_most((vfloat){0}, v - pivot));
    case SF_AXIS_ARGMAX:
        return choose(v == pivot, line->takes_last ? -place : place, floats_of(INFINITY));
    default: return v;
    }
}

SF_INLINE vfloat merge(sf_axis_summary how, vfloat total, vfloat v) {
    return how == SF_AXIS_PRODUCT                        ? total * v
           : how == SF_AXIS_MAX                          ? at_least(v, total)
           : how == SF_AXIS_MIN || how == SF_AXIS_ARGMAX ? at_most(v, total)
                                                         : total + v;
}

/* Long sums go in blocks, which keeps their rounding small. */
SF_INLINE vfloat fold(sf_axis_summary how, const line *line, vfloat pivot) {
    enum { BLOCK = 256 };
    const vfloat none = floats_of(how == SF_AXIS_PRODUCT                        ? 1
                                  : how == SF_AXIS_MAX                          ? -INFINITY
                                  : how == SF_AXIS_MIN || how == SF_AXIS_ARGMAX ? INFINITY
                                                                                : 0);
    const int last = line->count - 1;
    vfloat total =
        merge(how, none, choose(line->last_lanes, term_of(how, line, last, pivot), none));
    for (int first = 0; first < last; first += BLOCK) {
        vfloat part = none;
        for (int i = first; i < SF_MIN(first + BLOCK, last); i++)
            part = merge(how, part, term_of(how, line, i, pivot));
        total = merge(how, total, part);
    }
    if (line->is_channels)
        REPEAT(bit, __builtin_ctz(LANES))
            total = merge(how, total, (vfloat)shuffle((vint)total, lane_numbers() ^ 1 << bit));
    return total;
}

SF_INLINE vfloat logarithms(const line *line, vfloat v) {
    for (int lane = 0; lane < (line->is_channels ? 1 : LANES); lane++)
        v[lane] = logf(v[lane]);
    return line->is_channels ? floats_of(v[0]) : v;
}

static vfloat summarise(sf_axis_summary how, const line *line, int length) {
    vfloat v = {0};
    switch (how) {
    case SF_AXIS_SUM: return fold(SF_AXIS_SUM, line, v);
    case SF_AXIS_MEAN: return fold(SF_AXIS_SUM, line, v) / (float)length;
    case SF_AXIS_PRODUCT: return fold(SF_AXIS_PRODUCT, line, v);
    case SF_AXIS_L1: return fold(SF_AXIS_L1, line, v);
    case SF_AXIS_L2: return square_root(fold(SF_AXIS_SQUARES, line, v));
    case SF_AXIS_SQUARES: return fold(SF_AXIS_SQUARES, line, v);
    case SF_AXIS_MIN:
    case SF_AXIS_ARGMIN: v = fold(SF_AXIS_MIN, line, v); break;
    default: v = fold(SF_AXIS_MAX, line, v);
    }
    if (how == SF_AXIS_LOG_SUM_EXP)
        return choose(v * 0 == 0 /* finite */,
                      v + logarithms(line, fold(SF_AXIS_LOG_SUM_EXP, line, v)), v);
    if (how != SF_AXIS_ARGMAX && how != SF_AXIS_ARGMIN)
        return v;
    v = (vfloat)((vint)fold(SF_AXIS_ARGMAX, line, v) & INT32_MAX);
    return keep_if(v < INFINITY, v);
}

/* Writes `count` vectors of the line's softmax, from vector `first` on. */
static void soften(sf_axis_summary how, const line *line, int first, int count, vint real,
                   char *out, ptrdiff_t stride) {
    const vfloat largest = fold(SF_AXIS_MAX, line, (vfloat){0});
    const bool keeps_powers = how == SF_AXIS_SOFTMAX && count == line->count;
    struct line source = *line;
    if (keeps_powers) {
        for (int i = 0; i < count; i++)
            store_floats(out + i * stride, term_of(SF_AXIS_LOG_SUM_EXP, line, i, largest));
        source.in = out, source.stride = stride;
    }
    const vfloat sum = keeps_powers ? fold(SF_AXIS_SUM, &source, largest)
                                    : fold(SF_AXIS_LOG_SUM_EXP, line, largest);
    const vfloat term = how == SF_AXIS_SOFTMAX ? 1 / sum : logarithms(line, sum);
    for (int i = first; i < first + count; i++, out += stride) {
        vfloat v = load_floats(source.in + i * source.stride);
        v = keeps_powers             ? v * term
            : how == SF_AXIS_SOFTMAX ? small_exp(v - largest) * term
                                     : v - largest - term;
        store_floats(out, keep_if(i == line->count - 1 ? real & line->last_lanes : real, v));
    }
}

static void reduce_axis(const sf_stretch_of_row *row) {
    const sf_patch *in = row->launch->in, *out = &row->launch->out;
    const sf_axis_reduction *how = &row->layer->reduction;
    const int axis = how->axis, length = in->size[axis], each = axis == SF_C ? LANES : 1;
    int at[SF_AXES];
    memcpy(at, row->at, sizeof at);
    at[axis] = 0;
    line line = {(const char *)plane_at(in, at[SF_N], at[SF_C], at[SF_Y], at[SF_X]),
                 in->stride[axis],
                 (int)sf_ceil_div(length, each),
                 axis == SF_C,
                 how->takes_last,
                 lane_numbers() <= (axis == SF_C ? (length - 1) % LANES : LANES)};
    const vint real = real_lanes(row);
    const int count = (int)sf_ceil_div(out->size[axis], each);
    vfloat *to = start_of(row, out);
    for (int x = 0; x < (axis == SF_X ? 1 : row->width); x++, line.in += VECTOR_BYTES) {
        if (how->summary < SF_AXIS_SOFTMAX)
            to[x] = keep_if(real, summarise(how->summary, &line, length));
        else
            soften(how->summary, &line, row->at[axis], count, real, (char *)&to[x],
                   out->stride[axis]);
    }
}
