/* Where a convolution's sums go, whichever kernel made them. */
#pragma once

#include "cpu/cpu.h"

/* Where one plane of a convolution's sums goes during one launch. */
typedef struct sf_outlet {
    const float *biases, *slopes;

    /* For positions in this range, all of its sums lie inside the output, and these serve. */
    int first_y, end_y, first_x, end_x;
    char *out;
    const char *residual;
    ptrdiff_t steps[3], residual_steps[3]; /* between images, rows and columns of positions */

    /* In the network's output, each sum has its own place. */
    int lanes;
    int32_t channels[SF_MAX_LANES], phase_y[SF_MAX_LANES], phase_x[SF_MAX_LANES];
    ptrdiff_t offsets[SF_MAX_LANES];
} sf_outlet;

/* One launch of a layer that sums under a window. */
typedef struct sf_conv {
    const sf_layer *layer;
    const sf_layer_launch *launch;
    sf_sweep down, across;
    int lanes, pitch;        /* of a plane, and as in sf_weight() */
    int in_planes, planes;   /* of inputs, and of sums */
    bool is_plain;           /* a leaky rectifier or none, and then the same place in features */
    sf_outlet *outlets;      /* one for each plane of sums */
    atomic_bool *stored_nan; /* set by any thread that puts one in the network's output */
} sf_conv;

/* Fills in all that is the same in every launch. */
sfumo_status sf_prepare_outlets(const sf_cpu *cpu, const sf_step *step, sf_heap *heap,
                                sf_conv *conv);

/* Fills in the rest, in a copy of what sf_prepare_outlets() made. */
void sf_aim_outlets(sf_conv *conv, const sf_layer_launch *launch, atomic_bool *stored_nan);
