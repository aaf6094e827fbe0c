/* The arguments of warp.cl and pad.cl, laid out alike in C, CUDA and OpenCL C. */
#ifndef SF_WARP_ARGUMENTS_H
#define SF_WARP_ARGUMENTS_H

#define SF_WARP_MOST_TILES 4 /* that a block takes, side by side */

typedef struct sf_warp_arguments {
    sf_block first_block;
    sf_view in, out, guide; /* the last lies in the buffer of the constants */
    int strips, border;
    uint64_t fill[4]; /* the bits of each sample */
    int left, top;    /* of a pad */
    int tiles, is_inverse;
    sf_matrix matrix;
} sf_warp_arguments;

#endif
