/* What the host code of a network's layers shares. */
#pragma once

#include "gpu/gpu.h"
#include "plan/tiling.h"

enum { SF_PLANE = 8 }; /* channels */

/* What a layer's step keeps. */
typedef struct sf_gpu_layer_step {
    const sf_gpu_kernel *kernels[2];
    sf_gpu_layer arguments;              /* those that are the same for every tile */
    const struct sf_conv_design *design; /* of a convolution */
    int groups;                          /* into which another layer's kernel divides its threads */
} sf_gpu_layer_step;

sfumo_status sf_prepare_gpu_layer(sf_gpu *gpu, sf_step *step, sf_heap *heap);
sfumo_status sf_launch_gpu_layer(sf_gpu *gpu, const sf_step *step, const sf_layer_launch *launch);

sfumo_status sf_prepare_gpu_attention(sf_gpu *gpu, sf_step *step, sf_heap *heap);
sfumo_status sf_launch_gpu_attention(sf_gpu *gpu, const sf_step *step,
                                     const sf_layer_launch *launch);

sf_gpu_patch sf_gpu_patch_of(const sf_patch *patch);

/* Defines what features.h needs. */
void sf_define_features(sf_recipe *recipe, const sf_step *step);

/* Defines what matrices.glsl needs. */
void sf_define_matrices(sf_recipe *recipe, const sf_gpu *gpu);

/* As in sf_backend. */
int sf_longest_cascade(const sfumo_device *device, const sf_layer *layers, int count);
bool sf_takes_gate(sf_tiling *tiling, const sf_layer *conv);

/* The arena must have these bytes for each multiprocessor. */
enum { SF_SPIN_BYTES = 96 << 10 };
sfumo_status sf_measure_gpu_flops(sf_gpu *gpu, bool half, double *per_second);

/* For an SF_CONV, an SF_CASCADE or a weighted SF_POOL. The second completes the arguments. */
sfumo_status sf_prepare_gpu_conv(sf_gpu *gpu, sf_step *step, sf_heap *heap);
sfumo_status sf_launch_gpu_conv(sf_gpu *gpu, const sf_step *step, const sf_layer_launch *launch,
                                sf_layer_arguments *arguments, void *const *buffers);
