/* Which of its kernels the CPU has chosen for a linear filter. */
#pragma once

#include <stdbool.h>

#include "sfumo.h"

typedef enum filter_kernel {
    STENCIL,
    ANY_PAIRS, /* this and the next three are the row passes on bytes */
    THREE_PAIRS,
    NEIGHBOURS,
    QUADS,
    BYTE_DENSE,
    RUNNING_SUMS,
    DENSE_3X3,
    DENSE,
    TALL_DENSE,
    SLIDE,
    WEAVE,
    TWO_PASSES,
    OTHER,
} filter_kernel;

/* Whether QUADS stands in for THREE_PAIRS and NEIGHBOURS on this device. */
bool has_quads(const sfumo_device *device);

/* For a plan of one filter. */
filter_kernel kernel_of(const sfumo_plan *plan);
