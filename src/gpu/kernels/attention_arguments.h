/* The arguments of attention and layer normalisation, laid out alike in C, CUDA and OpenCL C. */
#ifndef SF_ATTENTION_ARGUMENTS_H
#define SF_ATTENTION_ARGUMENTS_H

#define SF_KEY_CHUNK 64 /* the keys that the tensor cores' kernel takes at once */

/* What a launch of a channel attention does: all, or for large windows one half. */
#define SF_SUM_AND_MIX 0
#define SF_SUM_PARTS 1
#define SF_MIX_PARTS 2

/* As sf_windows, with the run of them that a launch covers. */
typedef struct sf_gpu_windows {
    int length, step, lead, end, first, count;
} sf_gpu_windows;

typedef struct sf_attention_arguments {
    sf_block first_block;
    sf_gpu_patch in[3], out;
    sf_gpu_windows down, across;
    int64_t sums;     /* their offset in the scratch buffer */
    int64_t per_part; /* pixels in a channel attention, and heads in a window attention */
    int parts, phase;
    float scale, epsilon;
} sf_attention_arguments;

#endif
