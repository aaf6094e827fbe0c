/* The bilateral filter: a mean in which a neighbour counts less the further and the less alike it
 * is. It has up to four channels, and a square window of which it reads the inscribed disc.
 *
 * All is in f32, on samples that are first bounded. A neighbour's differences are its samples less
 * the centre's, and its distance is the sum of their magnitudes, from the first channel on. It
 * weighs sf_likeness(distance) * nearness[dx * dx + dy * dy], which is the same from both pixels.
 * Row by row, the weights are added to 1, and their products with the differences to 0, one fused
 * multiply-add each. The result is fma(sum, 1 / weights, the centre as it is stored). */
#pragma once

#include <math.h>

#include "ir/arithmetic.h"
#include "ir/program.h"

enum { SF_MAX_BILATERAL_RADIUS = 63 };

typedef struct sf_bilateral {
    float reciprocal; /* of the distance at which the likeness is a half */
    float nearness[]; /* up to the radius squared */
} sf_bilateral;

/* How far a disc reaches to each side, `dy` rows from its centre. */
static inline int sf_disc_reach(int radius, int dy) {
    return (int)sqrtf((float)(radius * radius - dy * dy));
}

static inline float sf_bounded(float sample) {
    return sample > -SF_BOUND ? SF_MIN(sample, SF_BOUND) : -SF_BOUND;
}

/* See arithmetic.h. */
static inline float sf_likeness(const sf_bilateral *bilateral, float distance) {
    float u = distance * bilateral->reciprocal, z = SF_MIN(u * u, SF_UNLIKE), whole = rintf(z);
    return fmaf(SF_ROUGH_EXP2(fmaf, , whole - z), ldexpf(1, -(int)whole), -SF_LEAST_LIKENESS);
}
