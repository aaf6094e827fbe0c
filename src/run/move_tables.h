/* The constant of a rearrangement, which the CPU and the GPUs lay out alike. */
#pragma once

#include "plan/tiling.h"

/* How far a position along an axis of the result moves along each axis of the operand. */
typedef struct sf_move {
    int by[SF_AXES];
} sf_move;

/* The table has a move for each position along each axis in turn, and those of the images include
 * the start. Without an operand, the constant is the map itself, as planes of floats. */
sfumo_status sf_use_move_tables(sfumo_device *device, sf_step *step);

/* Where the table's entries for an axis begin. */
static inline int sf_first_move(const sf_layer *layer, int axis) {
    int first = 0;
    while (axis--)
        first += layer->size[axis];
    return first;
}
