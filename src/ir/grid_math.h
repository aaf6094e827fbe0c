/* The arithmetic that every device shares for sampling at computed places, and for moments. */
#ifndef SF_GRID_MATH_H
#define SF_GRID_MATH_H

#ifndef THREADS
#include <math.h>

#include "ir/portable.h"
#define SF_ROUND_DOWN floorf
#define SF_ROUND_TO_EVEN rintf
#else
#define SF_ROUND_DOWN floor
#define SF_ROUND_TO_EVEN rint
#endif

/* Output i, given `value`, reads at (value + shift) * scale + i * step + origin. */
typedef struct sf_grid_axis {
    float shift, scale, step, origin;
} sf_grid_axis;

/* Sets the weights of 1, 2 or 4 taps, and returns where the first lies. */
SF_PORTABLE int sf_grid_taps(sf_grid_axis axis, int taps, int i, float value, float *weights) {
    const float farthest = 0x1p28f, a = -0.75f;
    float at = (value + axis.shift) * axis.scale + ((float)i * axis.step + axis.origin);
    at = at > -farthest ? (at < farthest ? at : farthest) : -farthest;
    const float first = taps == 1 ? SF_ROUND_TO_EVEN(at) : SF_ROUND_DOWN(at), t = at - first,
                u = 1 - t;
    weights[0] = taps == 1 ? 1 : taps == 2 ? u : a * t * u * u;
    weights[1] = taps == 2 ? t : ((a + 2) * t - (a + 3)) * t * t + 1;
    weights[2] = ((a + 2) * u - (a + 3)) * u * u + 1;
    weights[3] = a * u * t * t;
    return (int)first - (taps == 4);
}

/* A group's moments are kept in parts, each for a share of the pixels of one plane: the mean of
 * each channel, its sum of squared deviations, and then the count of pixels. */
#define SF_MOMENT_PARTS 28
#define SF_MOMENT_FLOATS(block) (2 * (block) + 1)

/* Adds `added` numbers to a part's `count`. The sums are of their distances from `pivot`. */
SF_PORTABLE void sf_add_to_part(float *mean, float *squares, float count, float added, float pivot,
                                float sum, float sum_of_squares) {
    const float shift = sum / added, gap = pivot + shift - *mean, share = added / (count + added);
    const float spread = sum_of_squares - sum * shift;
    *mean += gap * share;
    *squares += (spread < 0 ? 0 : spread) + gap * count * share * gap;
}

#endif
