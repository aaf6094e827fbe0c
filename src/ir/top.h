/* SF_TOP reads f32 scores, as rows x classes. For each row it gives a table of (class, score): by
 * falling score, then by class, as many as the output holds. NaN is above all numbers, so that it
 * shows. A single table lacks the first axis. */
#pragma once

#include "base/tensor.h"

enum { SF_MAX_TOP = 1000, SF_MAX_CLASSES = 1 << 20 };

/* The output with all three axes. */
static inline sfumo_tensor sf_top_tables(sfumo_tensor output) {
    if (output.rank == 3)
        return output;
    for (int axis = output.rank++; axis; axis--)
        output.shape[axis] = output.shape[axis - 1],
        output.strides[axis] = output.strides[axis - 1];
    output.shape[0] = 1;
    return output;
}
