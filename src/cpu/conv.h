/* Convolutions as matrix products: what conv.c shares with the kernels. */
#pragma once

#include "cpu/outlet.h"

enum { SF_CONV_GROUP = 2 }; /* planes of output computed together */

typedef struct sf_conv_weights {
    int side;            /* of a patch for Winograd's algorithm, or 0 */
    const float *packed; /* [group of planes][tap or point][input][sum] */
    ptrdiff_t group_floats;
} sf_conv_weights;

/* At most a panel of positions, or of Winograd's patches, in reading order. */
typedef struct sf_conv_part {
    const sf_conv_weights *weights;
    int64_t first;
    int count, first_group, end_group;
    void *scratch;
    int following; /* the count of the next panel, if the same thread takes it */
} sf_conv_part;

typedef void sf_conv_kernel(const sf_conv *conv, sf_conv_part part);

typedef struct sf_conv_kernels {
    int panel; /* positions that are summed together */
    sf_conv_kernel *direct, *winograd;
} sf_conv_kernels;
