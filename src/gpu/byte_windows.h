/* Large Gaussians and boxes on bytes: on the tensor cores, or as running sums. */
#pragma once

#include "gpu/gpu.h"

/* How to run a node that has no neighbours in its step, or NULL if fused.c or passes.c should. */
sf_gpu_prepare *sf_byte_window_preparer(const sf_gpu *gpu, const sf_node *node);

/* Whether that saves more than sharing a kernel with the maps before the node would, or, if it has
 * none, with those after it. */
bool sf_outruns_fusion(const sf_gpu *gpu, const sf_node *node, bool has_maps_before);

/* Whether kernels may multiply matrices of bytes, as they can from Ampere on. */
static inline bool sf_multiplies_bytes(const sf_gpu *gpu) {
    return gpu->ptx >= 80;
}

/* Whether each kernel can run a Gaussian or a box. */
bool sf_fits_bands(const sf_gpu *gpu, const sf_node *node);
bool sf_fits_running_box(const sf_gpu *gpu, const sf_node *node);
sf_gpu_prepare sf_prepare_banded, sf_prepare_running_box;

/* Gives byte_lines.h the window, and how its sums become bytes. */
void sf_define_byte_window(sf_recipe *recipe, const sf_node *node, sf_arguments *arguments);
