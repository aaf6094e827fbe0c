/* Which of its kernels the CPU has chosen for a linear filter. */
#pragma once

#include "sfumo.h"

typedef enum filter_kernel {
    STENCIL,
    BYTE_PASSES,
    BYTE_DENSE,
    RUNNING_SUMS,
    DENSE_3X3,
    DENSE,
    SLIDE,
    WEAVE,
    TWO_PASSES,
    OTHER,
} filter_kernel;

/* For a plan of one filter. */
filter_kernel kernel_of(const sfumo_plan *plan);
