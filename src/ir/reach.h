/* How far a network's layers look. */
#pragma once

#include "ir/network.h"

/* Whether one pixel of a layer, other than a mean, depends on most rows or columns of a large
 * operand. */
bool sf_sees_far(const sf_network *network);
