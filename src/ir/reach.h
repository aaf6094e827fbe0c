/* How far a network's layers look. */
#pragma once

#include "ir/network.h"

/* Whether one pixel of a layer, other than a mean, depends on most rows or columns of a large
 * operand. */
bool sf_sees_far(const sf_network *network);

/* The least multiple of `period` that the sides of all windows of attention divide, within reason.
 */
int sf_window_period(const sf_network *network, int period);

static inline int64_t sf_common_divisor(int64_t a, int64_t b) {
    return b ? sf_common_divisor(b, a % b) : a;
}
