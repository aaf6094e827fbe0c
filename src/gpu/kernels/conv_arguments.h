/* The arguments of conv_wgmma.cu and conv_rows.cu. */
#ifndef SF_CONV_ARGUMENTS_H
#define SF_CONV_ARGUMENTS_H

typedef struct sf_box_arguments {
    int64_t input_map[16] __attribute__((aligned(64))); /* the driver's description of the input */
    sf_gpu_layer layer;
} sf_box_arguments;

#define SF_MAX_SLOTS 8 /* in a ring of rows */

/* A link that passes its map on. The launch's first position needs that map from `first` on. */
typedef struct sf_gpu_link {
    int first[4], size[4];
    float numbers[24]; /* of its formula */
} sf_gpu_link;

typedef struct sf_rows_arguments {
    int64_t input_map[16] __attribute__((aligned(64)));
    sf_gpu_layer layer;
    unsigned all_rows, share;
    sf_gpu_link links[5];
} sf_rows_arguments;

#endif
