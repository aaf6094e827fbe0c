/* From the sums of a box's windows to their rounded means. */
#pragma once

#include "cpu/kernels/common.h"

typedef struct box_divisor {
    int32_t area;
    float reciprocal, nudge; /* the second sends ties up */
    bool is_clear; /* no mean is so near to a tie that floats could round it the wrong way */
} box_divisor;

SF_INLINE box_divisor divisor_of(const sf_node *node) {
    const sfumo_type type = node->input->tensor.type;
    const int32_t area = node->window.width * node->window.height;
    const bool ties_go_up = type == SFUMO_U8 && area <= SF_BOX_TIES_UP_AREA;
    return (box_divisor){area, 1 / (float)area, ties_go_up ? 0.25f / (float)area : 0,
                         ties_go_up || (area % 2 && area * sf_types[type].high < 0x1p21)};
}

/* A float estimate is within 1 of the mean, and the exact remainder settles it. */
SF_INLINE void divide_sums(vint *sums, int count, box_divisor by) {
    if (by.is_clear) {
        REPEAT(v, count)
            sums[v] = nearest(
                multiply_add(to_floats(sums[v]), floats_of(by.reciprocal), floats_of(by.nudge)));
        return;
    }
    REPEAT(v, count) {
        vint mean = nearest(to_floats(sums[v]) * by.reciprocal), odd = mean & 1;
        vint rest = subtract_ints(sums[v], multiply_ints(mean, ints_of(by.area)));
        vint twice = add_ints(rest, rest);
        sums[v] = add_ints(mean, (twice < odd - by.area) - (twice > by.area - odd));
    }
}
