/* The arguments of conv_wgmma.cu. */
#ifndef SF_CONV_ARGUMENTS_H
#define SF_CONV_ARGUMENTS_H

typedef struct sf_box_arguments {
    long input_map[16] __attribute__((aligned(64))); /* the driver's description of the input */
    sf_gpu_layer layer;
} sf_box_arguments;

#endif
