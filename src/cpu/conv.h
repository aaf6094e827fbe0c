/* Layers that sum under a window: what their methods share with each other and with the kernels. */
#pragma once

#include "cpu/network.h"
#include "cpu/outlet.h"

enum {
    SF_CONV_GROUP = 2,   /* planes of sums that are computed together, at most */
    SF_BLOCK_TILES = 16, /* in a block of the direct method, at most */
    SF_WEIGHT_COST = 20, /* fetching a weight from the shared cache takes as long as so many uses */
    SF_WINOGRAD_TILES = 3,  /* and of Winograd's */
    SF_WINOGRAD_CHUNK = 64, /* channels that it transforms at a time, if not all */
    SF_FEW_INPUTS = 4,      /* up to here, the pixels under a row of taps are packed side by side */
};

#define SF_MOST_FOLD(lanes) ((lanes) / 4)

/* Planes of sums, and the inputs for which they have weights other than zero. */
typedef struct sf_conv_group {
    int first_plane, planes, first_input, inputs;
    ptrdiff_t offset; /* in floats, of its weights: [tap or point][input][sum] */

    /* If the sums fill at most half or a quarter of a plane, a vector of weights has them for 2 or
     * 4 inputs, as [sum][input]. Otherwise this is 1. */
    int fold;
    ptrdiff_t sums; /* weights for each input */
} sf_conv_group;

/* A small matrix that a kernel applies to vectors. Entries lie as features would: the columns are
 * channels, and the rows positions. */
typedef struct sf_transform {
    float *entries;
    int rows, columns;
} sf_transform;

/* For conv_fourier.c: rows of sums that a thread computes at a time, and a patch's largest side. */
enum { SF_FOURIER_ROWS = 28, SF_LONGEST_FOURIER = 63 };

/* What a convolution's step keeps. A launch works on a copy. */
typedef struct sf_conv_plan {
    sf_conv conv;
    const float *packed;
    sf_conv_group *groups; /* and one more, whose offset is the end of the weights */
    int group_count;
    int side;                        /* of a transform's patch, or 0 */
    sf_transform inputs, taps, sums; /* into Fourier's points, and back */
    int uses;                        /* of each weight, for one position or patch */
    int chunk;       /* planes of inputs that Winograd's method transforms at a time */
    int block;       /* positions or patches that a thread works on at a time, at most */
    int64_t scratch; /* bytes for each thread */
} sf_conv_plan;

/* A block of positions or patches in reading order, for some of the groups. */
typedef struct sf_conv_part {
    int64_t first;
    int count, first_group, end_group;
    void *scratch;
    int following; /* the count of the next block, if the same thread takes it */
} sf_conv_part;

typedef void sf_conv_kernel(const sf_conv_plan *plan, sf_conv_part part);

typedef struct sf_conv_kernels {
    int tile; /* positions whose sums stay in registers together, at most */
    sf_conv_kernel *direct, *winograd, *fourier;
    /* From consecutive vectors to ones that lie `pitch` floats apart. */
    void (*transform)(float *out, ptrdiff_t pitch, const sf_transform *matrix, const float *in);
    /* From [3][3][count] vectors to [side][side][count], whose points lie `pitch` floats apart. */
    void (*winograd_weights)(float *points, ptrdiff_t pitch, const float *taps, int count,
                             int side);
    /* Some rows of one plane. Its weights are [turn][tap]. */
    void (*depthwise)(const sf_conv *conv, const float *weights, int turns, int n, int plane,
                      sf_span rows);
} sf_conv_kernels;

/* For the group that starts with that plane of sums. */
int sf_fold_at(const sf_layer *layer, int lanes, int plane);

/* Makes the step's plan, with weights for `points` taps or points. */
sfumo_status sf_plan_conv(const sf_cpu *cpu, sf_step *step, sf_heap *heap, int points,
                          bool may_fold, const char *method);

/* Fills in one group's weights. */
typedef void sf_group_packer(const sf_cpu *cpu, const sf_conv_plan *plan,
                             const sf_conv_group *group, float *weights);

/* Gives the step its weights, packed by all the threads, and its scratch. */
sfumo_status sf_pack_conv(sf_cpu *cpu, sf_step *step, sf_group_packer *pack);

/* Runs a kernel on all the units, each of `height` x `width` positions. Getting a unit's
 * inputs ready costs about `unit_input` cycles. Returns as a method's launch does. */
bool sf_run_conv(const sf_cpu *cpu, const sf_step *step, const sf_layer_launch *launch,
                 sf_conv_kernel *kernel, int height, int width, double unit_input);

/* The taps across that a convolution with few inputs reads as one run of floats. */
static inline int sf_packed_taps(const sf_layer *layer) {
    const sf_slide *across = &layer->slide[SF_X];
    return sf_inputs(layer) <= SF_FEW_INPUTS && across->dilation == 1 ? across->taps : 1;
}
