/* Which nodes the shaders run: networks, and what `upscale` and video put around them. */
#include "gpu/vulkan/nodes.h"

#include "gpu/vulkan/device.h"

static const char *declines(const sf_node *node) {
    static const char none[] = "Vulkan has no shader for it";
    switch (node->kind) {
    case SF_NETWORK:
    case SF_RESAMPLE:
    case SF_COPY: return NULL;
    case SF_EXPRESSION:
    case SF_CONVERT: return sf_vulkan_declines_expression(node);
    case SF_SEPARABLE: return node->separable.sharpen != 0 ? none : NULL;
    default: return none;
    }
}

static sfumo_status prepare(sf_gpu *gpu, sf_step *step, sf_gpu_step *state) {
    switch (step->nodes->kind) {
    case SF_COPY: return sf_prepare_copy(gpu, step, state);
    case SF_EXPRESSION:
    case SF_CONVERT: return sf_prepare_vulkan_expression(gpu, step, state);
    default: return sf_prepare_vulkan_passes(gpu, step, state);
    }
}

const sf_gpu_shaders sf_vulkan_shaders = {declines, prepare, sf_digest_shader};
