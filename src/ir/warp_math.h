/* The arithmetic of warps, as one source for C, CUDA and OpenCL C, so that all get the same bits.
 *
 * A float cannot place a point finely in a large picture, and a device need not have doubles. So
 * the result is cut into tiles, and each gets a frame: a small matrix of floats that leads from the
 * tile's centre to a whole pixel nearby in the input. Only frames need more precision, which pairs
 * of floats give them. */
#ifndef SF_WARP_MATH_H
#define SF_WARP_MATH_H

#ifdef THREADS /* a GPU kernel */
#define SF_MATH INLINE
#define SF_FMA FUSED
#define SF_F32(function) function
#define SF_NAN as_float(0x7fc00000u)
#define SF_DIVIDE_EXACTLY divide_exactly
#else
#include <math.h>
#define SF_MATH static inline
#define SF_FMA fmaf
#define SF_F32(function) function##f
#define SF_NAN NAN
#define SF_DIVIDE_EXACTLY(a, b) ((a) / (b))
#endif

#define SF_WARP_TILE 64
#define SF_WARP_FAR 0x1p29f /* positions are clamped to this, so that ints hold them */

/* A linear warp of bytes mixes them as words. It rounds positions to so many steps in a pixel, and
 * keeps sums in so many parts of a level. */
#define SF_WARP_STEPS 32768
#define SF_WARP_UNIT 64

/* ---- Pairs: 48 bits, as the sum of two floats ---- */

typedef struct sf_pair {
    float high, low;
} sf_pair;

SF_MATH sf_pair sf_pair_of(float high, float low) {
    float sum = high + low, part = sum - high;
    sf_pair pair = {sum, (high - (sum - part)) + (low - part)};
    return pair;
}

SF_MATH sf_pair sf_single(float value) {
    sf_pair pair = {value, 0};
    return pair;
}

SF_MATH sf_pair sf_minus(sf_pair a) {
    sf_pair pair = {-a.high, -a.low};
    return pair;
}

/* a * b + c */
SF_MATH sf_pair sf_pair_fma(sf_pair a, sf_pair b, sf_pair c) {
    float product = a.high * b.high, rest = SF_FMA(a.high, b.high, -product);
    sf_pair sum = sf_pair_of(product, c.high);
    rest = SF_FMA(a.high, b.low, SF_FMA(a.low, b.high, rest));
    return sf_pair_of(sum.high, sum.low + (rest + c.low));
}

SF_MATH sf_pair sf_pair_quotient(sf_pair a, sf_pair b) {
    float first = SF_DIVIDE_EXACTLY(a.high, b.high);
    return sf_pair_of(first, SF_DIVIDE_EXACTLY(sf_pair_fma(sf_single(-first), b, a).high, b.high));
}

/* ---- Matrices ---- */

/* From a pixel of the result to one of the input. It is NaN if there is no such matrix. */
typedef struct sf_matrix {
    sf_pair at[9];
} sf_matrix;

typedef struct sf_warp_sides {
    int in_width, in_height, out_width, out_height;
} sf_warp_sides;

SF_MATH sf_pair sf_row_at(const sf_pair *row, float x, float y) {
    return sf_pair_fma(row[0], sf_single(x), sf_pair_fma(row[1], sf_single(y), row[2]));
}

/* Divides by the largest of the last row, which leaves an affine matrix with exactly 0 0 1. */
SF_MATH sf_matrix sf_normalised(sf_matrix m) {
    sf_pair largest = m.at[8];
    for (int i = 6; i < 8; i++)
        largest = SF_F32(fabs)(m.at[i].high) > SF_F32(fabs)(largest.high) ? m.at[i] : largest;
    for (int i = 0; i < 9 && (largest.high != 1 || largest.low != 0); i++)
        m.at[i] = sf_pair_quotient(m.at[i], largest);
    return m;
}

SF_MATH sf_matrix sf_adjugate(sf_matrix m) {
    sf_matrix result;
    for (int i = 0; i < 9; i++) {
        int x1 = (i / 3 + 1) % 3, x2 = (i / 3 + 2) % 3, y1 = (i + 1) % 3 * 3, y2 = (i + 2) % 3 * 3;
        result.at[i] =
            sf_pair_fma(m.at[y1 + x1], m.at[y2 + x2],
                        sf_pair_fma(sf_minus(m.at[y1 + x2]), m.at[y2 + x1], sf_single(0)));
    }
    return result;
}

/* The sign of the determinant, or NaN if that is no more than the rounding of its terms. */
SF_MATH float sf_orientation(sf_matrix m, sf_matrix adjugate) {
    sf_pair sum = sf_single(0);
    float terms = 0;
    for (int i = 0; i < 3; i++) {
        int x1 = (i + 1) % 3, x2 = (i + 2) % 3;
        sum = sf_pair_fma(m.at[6 + i], adjugate.at[3 * i + 2], sum);
        terms += SF_F32(fabs)(m.at[6 + i].high) * (SF_F32(fabs)(m.at[x1].high * m.at[3 + x2].high) +
                                                   SF_F32(fabs)(m.at[x2].high * m.at[3 + x1].high));
    }
    return SF_F32(fabs)(sum.high) > terms * 0x1p-44f ? (sum.high > 0 ? 1.0f : -1.0f) : SF_NAN;
}

/* 1 or -1 if a matrix's last row has that sign all over a picture; 0 if the horizon crosses it. */
SF_MATH float sf_side_of_horizon(sf_matrix m, int width, int height) {
    float across = m.at[6].high * (float)(width - 1), down = m.at[7].high * (float)(height - 1);
    float least = m.at[8].high + SF_F32(fmin)(across, 0.0f) + SF_F32(fmin)(down, 0.0f);
    float most = m.at[8].high + SF_F32(fmax)(across, 0.0f) + SF_F32(fmax)(down, 0.0f);
    return least > 0 ? 1.0f : most < 0 ? -1.0f : 0.0f;
}

/* A matrix means the same as its negative, so the pictures must tell which side of the horizon is
 * in front, where the last row is to be positive. It is the side on which all of the result lies;
 * failing that, all of the input; and failing that, the one that is not mirrored. */
SF_MATH sf_matrix sf_warp_by(sf_matrix given, int is_inverse, sf_warp_sides sides) {
    sf_matrix m = sf_normalised(given), adjugate = sf_adjugate(m);
    float orientation = sf_orientation(m, adjugate);
    sf_matrix back = is_inverse ? m : adjugate, forth = is_inverse ? adjugate : m;
    float front = sf_side_of_horizon(back, sides.out_width, sides.out_height);
    if (front == 0)
        front = orientation * sf_side_of_horizon(forth, sides.in_width, sides.in_height);
    if (front == 0)
        front = is_inverse ? orientation : 1.0f;
    sf_matrix result = sf_normalised(back);
    float kept = 0;
    for (int i = 6; i < 9; i++)
        kept += result.at[i].high * back.at[i].high;
    front *= (kept < 0 ? -1.0f : 1.0f) * orientation * orientation;
    for (int i = 0; i < 9; i++)
        result.at[i].high *= front, result.at[i].low *= front;
    return result;
}

/* Turns the picture anticlockwise, centre onto centre. Whole quarter turns are exact. */
SF_MATH sf_matrix sf_warp_by_angle(sf_pair degrees, sf_warp_sides sides) {
    const sf_pair zero = sf_single(0), one = sf_single(1),
                  radian = {0x1.1df46ap-6f, 0x1.294e9cp-33f};
    float quarters =
        SF_F32(fabs)(degrees.high) <= 1e9f ? SF_F32(rint)(degrees.high * (1.0f / 90)) : SF_NAN;
    sf_pair angle =
        sf_pair_fma(sf_pair_fma(sf_single(quarters), sf_single(-90), degrees), radian, zero);
    sf_pair square = sf_pair_fma(sf_minus(angle), angle, zero), c = one, s = one;
    for (int n = 14; n; n -= 2) { /* Taylor's series */
        c = sf_pair_fma(sf_pair_quotient(square, sf_single((float)(n * (n - 1)))), c, one);
        s = sf_pair_fma(sf_pair_quotient(square, sf_single((float)(n * (n + 1)))), s, one);
    }
    s = sf_pair_fma(s, angle, zero);
    for (int left = quarters == quarters ? (int)quarters & 3 : 0; left; left--) {
        sf_pair turned = sf_minus(s);
        s = c, c = turned;
    }
    sf_matrix m = {{c, sf_minus(s), sf_single(0.5f * (float)(sides.in_width - 1)), s, c,
                    sf_single(0.5f * (float)(sides.in_height - 1)), zero, zero, one}};
    for (int row = 0; row < 6; row += 3)
        m.at[row + 2] = sf_row_at(m.at + row, 0.5f * (float)(1 - sides.out_width),
                                  0.5f * (float)(1 - sides.out_height));
    return m;
}

/* ---- Frames ---- */

/* The pixel (i, j) from the tile's centre comes from origin + (X, Y) * (1 / W) if W > 0, where X is
 * fma(m[0], i, fma(m[1], j, m[2])), and Y and W follow likewise. */
typedef struct sf_frame {
    float m[9];
    int origin[2];

    /* From the origin, every position of the tile lies well inside these bounds, if it `has_box`.
     */
    int has_box, low[2], high[2];
} sf_frame;

SF_MATH float sf_frame_row(const float *row, float i, float j) {
    return SF_FMA(row[0], i, SF_FMA(row[1], j, row[2]));
}

SF_MATH void sf_find_box(sf_frame *frame) {
    const float reach = 0.5f * SF_WARP_TILE;
    float low[2] = {0, 0}, high[2] = {0, 0};
    for (int corner = 0; corner < 4; corner++) {
        float i = corner & 1 ? reach - 1 : -reach, j = corner & 2 ? reach - 1 : -reach;
        float scale = 1 / sf_frame_row(frame->m + 6, i, j);
        for (int axis = 0; axis < 2; axis++) {
            float at = sf_frame_row(frame->m + 3 * axis, i, j) * scale;
            frame->has_box &= SF_F32(fabs)(at) < 4096;
            low[axis] = at < low[axis] || !corner ? at : low[axis];
            high[axis] = at > high[axis] || !corner ? at : high[axis];
        }
    }
    for (int axis = 0; axis < 2; axis++) {
        frame->low[axis] = frame->has_box ? (int)SF_F32(floor)(low[axis] - 0.0625f) : 0;
        frame->high[axis] = frame->has_box ? (int)SF_F32(floor)(high[axis] + 0.0625f) + 1 : 0;
    }
}

/* For the tile whose first pixel is (left, top). Origins are even, so that ties round as they would
 * without them. Next to the horizon, a tile reaches too far for one to help. */
SF_MATH sf_frame sf_frame_at(const sf_matrix *matrix, int left, int top) {
    const sf_pair *m = matrix->at;
    const float reach = 0.5f * SF_WARP_TILE, x = (float)left + reach, y = (float)top + reach;
    const sf_pair w = sf_row_at(m + 6, x, y);
    const float change = reach * (SF_F32(fabs)(m[6].high) + SF_F32(fabs)(m[7].high));
    const int is_tame = w.high > 2 * change && w.high > 0x1p-60f;
    sf_frame frame;
    frame.m[6] = m[6].high, frame.m[7] = m[7].high, frame.m[8] = w.high;
    frame.has_box = is_tame;
    for (int axis = 0; axis < 2; axis++) {
        sf_pair centre = sf_row_at(m + 3 * axis, x, y);
        float origin = 2 * SF_F32(rint)(0.5f * SF_DIVIDE_EXACTLY(centre.high, w.high));
        origin = is_tame && SF_F32(fabs)(origin) < SF_WARP_FAR ? origin : 0;
        frame.origin[axis] = (int)origin;
        for (int i = 0; i < 3; i++)
            frame.m[3 * axis + i] = sf_pair_fma(sf_single(-origin), i < 2 ? m[6 + i] : w,
                                                i < 2 ? m[3 * axis + i] : centre)
                                        .high;
    }
    sf_find_box(&frame);
    return frame;
}

/* ---- Weights ---- */

#ifndef SF_REAL
#define SF_REAL float /* or a vector of them */
#endif

/* The taps before the one at or just below a position. */
#define SF_TAPS_BEFORE(taps) (((taps)-1) / 2)

/* sin(pi d / 4) / (pi d / 4) for d from -4 to 4, within 2e-7. */
SF_MATH SF_REAL sf_lanczos_window(SF_REAL d) {
    SF_REAL z = d * d * 0.0625f;
    return (1 - z) *
           (1 + z * (-0.64493401f +
                     z * (0.16680735f +
                          z * (-0.023937688f + z * (0.0021901168f + z * -0.00012582565f)))));
}

/* OpenCV's cubic for 4 taps, or its Lanczos for 8, at the fraction `t` past a pixel. In the second,
 * the taps share the size of their sines, so dividing by their sum takes its place. */
SF_MATH void sf_warp_weights(SF_REAL *weights, int taps, SF_REAL t) {
    const SF_REAL s = 1 - t, both = s * t;
    if (taps == 4) {
        weights[0] = -0.75f * both * s;
        weights[1] = (1.25f * t - 2.25f) * (t * t) + 1;
        weights[2] = (1.25f * s - 2.25f) * (s * s) + 1;
        weights[3] = -0.75f * both * t;
        return;
    }
    const SF_REAL zero = t * 0;
    SF_REAL sum = zero;
    for (int i = 0; i < taps; i++) {
        SF_REAL d = t + (float)(3 - i);
        weights[i] = sf_lanczos_window(d) * (i == 3   ? s
                                             : i == 4 ? t
                                                      : SF_DIVIDE_EXACTLY(i % 2 ? both : -both, d));
        sum += weights[i];
    }
    sum = SF_DIVIDE_EXACTLY(zero + 1, sum);
    for (int i = 0; i < taps; i++)
        weights[i] *= sum;
}

#endif
