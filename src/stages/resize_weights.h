/* Each method of resizing as a table of weights for an axis. */
#pragma once

#include "ir/program.h"

typedef struct sf_interpolation {
    sfumo_resize_method method;
    bool antialias; /* Pillow's filter of that name, and not OpenCV's */
    bool is_whole;  /* the weights are rounded for SF_INTEGER_RESAMPLE */
    bool enlarging; /* on either axis */
} sf_interpolation;

sfumo_status sf_weigh_axis(sf_program *program, sf_interpolation how, int from, int to,
                           sf_axis *axis);
