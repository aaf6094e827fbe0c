/* Separable filters of two or three axes, whose sums are rounded once. */
#pragma once

#include "stages/stencil.h"

typedef struct sf_volume_filter {
    sf_window window;           /* in a plane */
    int depth;                  /* 1 for a filter within each plane */
    const double *row, *column; /* as in sf_emit_separable() */
    const double *through;      /* the stack */
    double gain;                /* the sum of the last, by which a constant border grows */
} sf_volume_filter;

/* Sums through the stack first, so that the rest can fuse with the stages after it. */
sfumo_status sf_emit_volume_filter(sf_program *program, const sf_volume_filter *filter,
                                   sfumo_type type);
