/* The CPU's kernels for the layers of ir/tensor_layers.h. */
#pragma once

#include "cpu/network.h"
#include "run/move_tables.h"

/* Some pixels of a row of one plane. Positions are those in the whole map, and the channel is the
 * plane's first. */
typedef struct sf_stretch_of_row {
    const sf_layer *layer;
    const sf_layer_launch *launch;
    const void *constant;
    int at[SF_AXES], width;
} sf_stretch_of_row;

enum { SF_MATMUL_PLANES = 2 };

typedef void sf_stretch_kernel(const sf_stretch_of_row *row);

typedef struct sf_tensor_kernels {
    sf_stretch_kernel *rearrange, *sample;
    sf_stretch_kernel *multiply; /* takes SF_MATMUL_PLANES at once */
    sf_stretch_kernel *reduce;   /* takes all that the launch has of the reduced axis */

    /* Adds `count` pixels of a plane, from pixel `first` of the operand's patch, to a part. */
    void (*add_moments)(float *part, const sf_patch *in, int n, int plane, int64_t first,
                        int64_t count);
} sf_tensor_kernels;

extern const sf_layer_method sf_computing_tensors;
