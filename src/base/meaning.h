/* What a picture's samples stand for, and where its pixels lie. Files say so; arrays do not. */
#pragma once

#include "base/tensor.h"

/* All zero for a plain array. */
typedef struct sf_meaning {
    /* The values that show as black and as white. Both are 0 where only the type or the samples
     * can tell. */
    double black, white;

    /* The last channel is straight alpha, and this value of it is opaque. 0 without alpha. */
    double opaque;
    bool all_opaque; /* no pixel has another alpha, which saves the work of weighing them */

    /* A colour or band of this value, which may be NaN, is missing. */
    bool has_no_data;
    double no_data;

    /* The samples are a mask, labels or another space's numbers, which no profile describes. */
    bool is_coded;
} sf_meaning;

static inline bool sf_has_levels(const sf_meaning *meaning) {
    return meaning->black != meaning->white;
}

/* Whether some samples must not count, as they are missing or may lie under an alpha of 0. */
static inline bool sf_hides_samples(const sf_meaning *meaning) {
    return meaning->has_no_data || (meaning->opaque && !meaning->all_opaque);
}

/* Nothing says how to show such samples, and their range is no clue. */
static inline bool sf_lacks_look(const sf_meaning *meaning, sfumo_type type) {
    return meaning->is_coded && !sf_has_levels(meaning) && (sf_is_float(type) || type == SFUMO_S32);
}

bool sf_same_meaning(const sf_meaning *a, const sf_meaning *b);

/* The value of white that a type implies: an integer's maximum, or 1. */
static inline double sf_natural_white(sfumo_type type) {
    return sf_is_float(type) ? 1 : sf_types[type].high;
}

/* Tells white from the finite samples of floats in host memory: 1, 255 or 65535, whichever range
 * they fill, with some overshoot. If they fit none, it returns false, and `white` is their largest
 * magnitude. Leave alpha out of `floats`. */
bool sf_find_white(const sfumo_tensor *floats, double *white);

/* How far finite samples reach. It always includes 0. */
typedef struct sf_range {
    double lowest, highest;
    bool has_holes; /* some samples are NaN or infinite */
} sf_range;

/* The two halves of sf_find_white(), which also take s16. */
sf_range sf_find_range(const sfumo_tensor *samples);
bool sf_white_of_range(sf_range range, double *white);

/* As sf_find_range(), of a picture's colours: without its alpha, and without missing samples. */
sf_range sf_find_colour_range(const sfumo_tensor *picture, const sf_meaning *meaning);

/* Whether the last channel of a picture in host memory has that value throughout. */
bool sf_is_all_opaque(const sfumo_tensor *picture, double opaque);

/* Where a result lies in its input. On each axis, rows first, position p of the result is
 * origin + p * step of the input. Positions count pixel edges, so the first centre is at 0.5. */
typedef struct sf_placement {
    double origin[2], step[2];
    bool lost;   /* the result's axes are no longer the input's rows and columns */
    bool turned; /* they are at an angle to those, so that only the size of a pixel is known */
} sf_placement;
