/* The kinds of node that stages lower to, and their parameters. kinds.h has a row for each.
 * src/reference defines their results; the other backends must give the same bytes. */
#pragma once

#include "base/tensor.h"
#include "ir/expression.h"

enum { SF_MAX_TAPS = 4095, SF_MAX_DENSE_SIDE = 127 };

typedef enum sf_kind {
    SF_EXPRESSION,        /* .expression, on any number of inputs */
    SF_CONVERT,           /* .convert */
    SF_GRAY,              /* RGB or RGBA to one channel */
    SF_SEPARABLE,         /* .window, .separable */
    SF_INTEGER_SEPARABLE, /* .window, .integer_taps */
    SF_DENSE,             /* .window, .dense */
    SF_BOX,               /* .window: the rounded mean of integers */
    SF_SUSAN,             /* .window, .susan */
    SF_FAST,              /* .window, .fast */
    SF_PEAKS,             /* .window, .peaks */
    SF_RESAMPLE,          /* .resample */
    SF_INTEGER_RESAMPLE,  /* .resample: see resample.h */
    SF_RANK,              /* .window, .rank: see rank.h */
    SF_BILATERAL,         /* .window, .bilateral: see bilateral.h */
    SF_WARP,              /* .warp: see warp.h */
    SF_PAD,               /* .pad: see warp.h */
    SF_LOOKUP,            /* .lookup: see lookup.h */
    SF_REDUCE,            /* .reduce: see reduce.h */
    SF_LABEL,             /* .labelling: see label.h */
    SF_LABEL_STATS,       /* .labelling, where the result is a table */
    SF_TOP,               /* see top.h */
    SF_COPY,              /* any rank and type */
    SF_NETWORK,           /* .network, between views as images x channels x rows x columns */
} sf_kind;

/* The input pixels that one output pixel reads, and what lies outside the picture. */
typedef struct sf_window {
    int width, height;
    int anchor_x, anchor_y;
    sfumo_border border;
    float outside;       /* for SFUMO_BORDER_CONSTANT */
    double wide_outside; /* the same, for a node in f64 */
} sf_window;

/* The window of a filter that reads through the planes of a stack, or zeros. See depth.h. */
typedef struct sf_depth {
    int taps, anchor;
    int rows; /* of a plane, once its views are turned */
} sf_depth;

/* What a map or a filter that computes in f64 has in place of its kind's floats. See doubles.h. */
typedef struct sf_doubles {
    bool are_used;
    const double *column, *row; /* the second holds all of a dense filter's taps */
    double delta, gain;         /* a map's offset and scale, or a filter's delta and sharpening */
} sf_doubles;

/* fma(x, scale, offset) */
typedef struct sf_convert {
    float scale, offset;
} sf_convert;

/* Float sums take their taps in order, one fused multiply-add each: down each column from 0, then
 * along the row from `delta`. With `sharpen`, the result is fma(sharpen, x - sum, x). */
typedef struct sf_separable {
    const float *column, *row;
    float delta, sharpen;
} sf_separable;

/* The exact (sum + bias) >> shift. Column sums fit 32 bits, and whole sums 53. */
typedef struct sf_integer_taps {
    const int32_t *column, *row;
    int64_t bias;
    int shift;
    bool gaussian; /* no tap is negative, and each axis sums to 2^(shift / 2) */
} sf_integer_taps;

/* One float sum from `delta`, row by row. */
typedef struct sf_dense {
    const float *taps;
    float delta;
} sf_dense;

/* max(geom - the summed weights, 0), or 0 at a pixel that is not finite. See arithmetic.h. */
typedef struct sf_susan {
    int radius;
    float reciprocal, geom;
    float
        close; /* a pixel with `enough` neighbours that differ by less than this has no response */
    int enough;
} sf_susan;

/* A pixel's contrast is the most by which nine in a row of its ring (arithmetic.h) are all
 * brighter, or all darker. The result is the contrast less `step` where it exceeds the threshold
 * and all 17 samples are finite and in the picture, and otherwise 0. Bytes give bytes, with a step
 * of 1. */
typedef struct sf_fast {
    float threshold, step;
} sf_fast;

/* Pixels `margin` or more from every side that exceed all eight neighbours, as rows of
 * (x, y, value): by falling value, then y, then x, as many as the output holds. The input is u8 or
 * f32, and never negative or NaN. */
typedef struct sf_peaks {
    int margin;
    int64_t capacity;
    int64_t spacing; /* drops those whose squared distance from an earlier row is less */
    float quality;   /* each exceeds this times the largest value from `margin` - 1 inwards */
    bool takes_ties; /* a peak may equal the four neighbours before it */
} sf_peaks;

/* No two peaks touch. */
static inline int64_t sf_most_peaks(const sfumo_tensor *picture) {
    return sf_ceil_div(sf_width(picture), 2) * sf_ceil_div(sf_height(picture), 2);
}

typedef struct sf_span {
    int32_t first, count;
} sf_span;

/* Rows, then columns. */
typedef struct sf_spans {
    sf_span along[2];
} sf_spans;

/* Output i is the sum, from -0, of weights[i * taps + n] times input spans[i].first + n.
 * Spans lie inside the input. */
typedef struct sf_axis {
    int taps;
    const sf_span *spans;
    const float *weights;
    const double *wide_weights; /* the same, for a node in f64; otherwise NULL */
} sf_axis;

/* Columns first, then rows. Neither end of the spans ever moves back. */
typedef struct sf_resample {
    sf_axis x, y;
    int width, height; /* of the result */
} sf_resample;

/* The index that position `at` reads on an axis of `length`, or -1 for the constant. */
static inline int sf_border_index(int at, int length, sfumo_border border) {
    if (at >= 0 && at < length)
        return at;
    if (border == SFUMO_BORDER_CONSTANT)
        return -1;
    if (border == SFUMO_BORDER_REPLICATE || length == 1)
        return at < 0 ? 0 : length - 1;
    if (border == SFUMO_BORDER_WRAP)
        return (int)sf_mod(at, length);
    int repeats_edge = border == SFUMO_BORDER_REFLECT, period = 2 * (length - 1 + repeats_edge);
    int phase = (int)sf_mod(at, period);
    return phase < length ? phase : period - repeats_edge - phase;
}
