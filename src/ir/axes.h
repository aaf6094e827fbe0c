/* The axes of a network's maps. */
#pragma once

enum { SF_N, SF_C, SF_Y, SF_X, SF_AXES }; /* images, channels, rows, columns */

typedef struct sf_bounds {
    int from[SF_AXES], size[SF_AXES];
} sf_bounds;
