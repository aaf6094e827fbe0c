/* A network's steps: tiles in and out, and convolutions in f32 or on the tensor cores. */
#include <math.h>
#include <string.h>

#include "gpu/gpu.h"

/* Both convolution kernels give a block this many pixels. */
enum { BLOCK_WIDTH = 32, BLOCK_HEIGHT = 8, MAX_PLANES = 8, PLANE = 8 };

typedef struct packing {
    const sf_layer *layer;
    int planes, groups; /* output planes in a block, and blocks to cover them all */
} packing;

static bool uses_half(const sf_gpu *gpu) {
    return gpu->device.feature_type == SFUMO_F16;
}

static sfumo_status launch_tile(sf_gpu *gpu, const sf_step *step, const sf_launch *launch) {
    const sf_gpu_step *state = step->state;
    const sfumo_tensor *features =
        step->nodes->kind == SF_TILE_LOAD ? &launch->output : &launch->input;
    sf_arguments arguments = state->arguments;
    arguments.u.tile.x = launch->tile_x;
    arguments.u.tile.y = launch->tile_y;
    sf_dispatch dispatch = {state->kernels[0], &launch->input, &launch->output,
                            sf_ceil_div(features->shape[2], state->kernels[0]->threads),
                            features->shape[1]};
    return sf_dispatch_kernel(gpu, step, launch, dispatch, &arguments);
}

sfumo_status sf_prepare_tile(sf_gpu *gpu, sf_step *step, sf_gpu_step *state) {
    static const char *const sources[] = {"features.h", "tile.cl", NULL};
    const sf_node *node = step->nodes;
    bool load = node->kind == SF_TILE_LOAD;
    const sfumo_tensor *picture = load ? &node->input->tensor : &node->output->tensor;
    sf_recipe recipe = {sources, .threads = sf_block_threads(gpu, 128)};
    sf_format(recipe.name, sizeof recipe.name, "%s_%sc%d", sf_primitive_name(node->kind),
              sf_types[picture->type].name, sf_channels(picture));
    sf_define(&recipe, "HALF", uses_half(gpu));
    sf_define(&recipe, "LOAD", load);
    sf_define(&recipe, "TYPE", (int)picture->type);
    sf_define(&recipe, "CHANNELS", sf_channels(picture));
    sf_define(&recipe, "FEATURES", load ? node->output->features : node->input->features);
    state->launch = launch_tile;
    state->arguments.u.tile.enlarge = node->tile.enlarge;
    state->arguments.u.tile.pad = node->tile.pad;
    state->arguments.u.tile.scale = node->tile.scale;
    return sf_build(gpu, &recipe, &state->kernels[0]);
}

static float *pack_bias(float *out, const packing *packing, int group) {
    int outputs = packing->planes * PLANE;
    for (int o = group * outputs; o < (group + 1) * outputs; o++)
        *out++ = o < packing->layer->outputs ? packing->layer->bias[o] : 0;
    return out;
}

/* As conv.cl says. */
static void pack_floats(void *bytes, const void *source) {
    const packing *packing = source;
    int outputs = packing->planes * PLANE;
    float *out = bytes;
    for (int group = 0; group < packing->groups; group++) {
        out = pack_bias(out, packing, group);
        for (int i = 0; i < sf_round_up(packing->layer->inputs, PLANE); i++)
            for (int tap = 0; tap < SF_CONV_AREA; tap++)
                for (int o = 0; o < outputs; o++)
                    *out++ = sf_weight(packing->layer, group * outputs + o, i, tap);
    }
}

/* Rounds to nearest; a value too large becomes infinite. */
static uint16_t to_half(float value) {
    int exponent;
    frexpf(value, &exponent);
    exponent =
        value == 0 ? -13 : SF_MAX(exponent, -13); /* denormals share the lowest binade's step */
    long bits = lrintf(ldexpf(fabsf(value), 11 - exponent)) + (exponent + 13) * 1024L;
    return (uint16_t)(SF_MIN(bits, 0x7c00) | (signbit(value) ? 0x8000 : 0));
}

/* As conv_mma.cu says. */
static void pack_halves(void *bytes, const void *source) {
    const packing *packing = source;
    for (int group = 0; group < packing->groups; group++) {
        uint16_t *out = (uint16_t *)pack_bias(bytes, packing, group);
        for (int chunk = 0; chunk < packing->layer->inputs; chunk += 2 * PLANE)
            for (int tap = 0; tap < SF_CONV_AREA; tap++)
                for (int plane = group * packing->planes; plane < (group + 1) * packing->planes;
                     plane++)
                    for (int n = 0; n < 2 * PLANE * PLANE; n++)
                        *out++ = to_half(
                            sf_weight(packing->layer, plane * PLANE + n / PLANE % PLANE,
                                      chunk + n / (PLANE * PLANE) * PLANE + n % PLANE, tap));
        bytes = out;
    }
}

static sfumo_status launch_conv(sf_gpu *gpu, const sf_step *step, const sf_launch *launch) {
    const sf_gpu_step *state = step->state;
    const int64_t *shape = launch->output.shape;
    sf_arguments arguments = state->arguments;
    int64_t groups = sf_ceil_div(shape[0] * PLANE, state->channels);
    sf_dispatch dispatch = {state->kernels[0], &launch->input, &launch->output,
                            groups * sf_ceil_div(shape[2], BLOCK_WIDTH),
                            sf_ceil_div(shape[1], BLOCK_HEIGHT)};
    return sf_dispatch_kernel(gpu, step, launch, dispatch, &arguments);
}

sfumo_status sf_prepare_conv(sf_gpu *gpu, sf_step *step, sf_gpu_step *state) {
    static const char *const in_floats[] = {"features.h", "conv.cl", NULL};
    static const char *const in_halves[] = {"features.h", "tensor_cores.h", "conv_mma.cu", NULL};
    const sf_layer *layer = step->nodes->layer;
    bool half = uses_half(gpu);
    int multiple = gpu->device.feature_multiple;
    int64_t most =
        PLANE * (int64_t)(half ? MAX_PLANES : sf_block_threads(gpu, 32 * MAX_PLANES) / 32);
    int64_t groups = sf_ceil_div(layer->outputs, most);
    int outputs = (int)sf_round_up(sf_ceil_div(layer->outputs, groups), multiple);
    packing packing = {layer, outputs / PLANE, (int)sf_ceil_div(layer->outputs, outputs)};
    int64_t weights = sf_round_up(layer->inputs, multiple) * SF_CONV_AREA;
    int64_t size = (4 + weights * (half ? 2 : 4)) * packing.groups * outputs;
    SF_TRY(sf_use_constant(&gpu->device, step, layer->digest, size,
                           half ? pack_halves : pack_floats, &packing));

    sf_recipe recipe = {half ? in_halves : in_floats, .threads = half ? 128 : 32 * packing.planes};
    sf_format(recipe.name, sizeof recipe.name, "conv_%dto%d_%s", layer->inputs, layer->outputs,
              half ? "mma" : "f32");
    if (half) { /* two stages, each with 16 channels of a patch and their weights */
        int values = (BLOCK_WIDTH + 2) * (BLOCK_HEIGHT + 2) + SF_CONV_AREA * outputs;
        recipe.dynamic_bytes = 2 * values * 16 * (int)sizeof(uint16_t);
    }
    sf_define(&recipe, "HALF", half);
    sf_define(&recipe, "INPUTS", layer->inputs);
    sf_define(&recipe, "PLANES", packing.planes);
    sf_define(&recipe, "GROUPS", packing.groups);
    state->launch = launch_conv;
    state->channels = outputs;
    state->arguments.u.slope = layer->slope;
    return sf_build(gpu, &recipe, &state->kernels[0]);
}
