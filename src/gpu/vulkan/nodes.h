/* The nodes on pictures that shaders run. */
#pragma once

#include "gpu/gpu.h"

/* expression.c: an SF_EXPRESSION or an SF_CONVERT. The first says why not, or gives NULL. */
const char *sf_vulkan_declines_expression(const sf_node *node);
sf_gpu_prepare sf_prepare_vulkan_expression;

/* passes.c: an SF_RESAMPLE, or an SF_SEPARABLE that does not sharpen. */
sf_gpu_prepare sf_prepare_vulkan_passes;
