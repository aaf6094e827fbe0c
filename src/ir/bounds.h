/* How far the values of an expression can reach, so that a device may leave out its care for NaNs,
 * zeros and extremes. */
#pragma once

#include "ir/program.h"

typedef struct sf_value_bounds {
    bool is_finite; /* nothing else is known without this */
    bool is_whole, may_be_minus_zero;
    float low, high;
} sf_value_bounds;

/* Fills in one for each instruction of a node's expression, which is not in doubles. */
void sf_find_bounds(const sf_node *node, sf_value_bounds *bounds);

static inline bool sf_lies_within(sf_value_bounds bounds, float low, float high) {
    return bounds.is_finite && bounds.low >= low && bounds.high <= high;
}

static inline bool sf_is_never_zero(sf_value_bounds bounds) {
    return bounds.is_finite && (bounds.low > 0 || bounds.high < 0);
}
