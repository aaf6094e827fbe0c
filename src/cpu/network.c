/* A network's steps. All threads work on one tile, a few rows or patches each. */
#include <string.h>

#include "base/text.h"
#include "cpu/cpu.h"

enum { ROWS_PER_TASK = 4, MIN_WINOGRAD_INPUTS = 16 };

typedef struct job {
    const sf_cpu *cpu;
    const sf_step *step;
    const sf_launch *launch;
    int64_t units, per_task; /* of a convolution: rows or patches */
} job;

/* With few inputs, the transforms would cost more than they save. */
static bool uses_winograd(const sf_layer *layer) {
    return layer->inputs >= MIN_WINOGRAD_INPUTS;
}

static float winograd_weight(const sf_layer *layer, int output, int input, int point) {
    static const double transform[6][SF_CONV_SIDE] = {{1 / 4.0, 0, 0},
                                                      {-1 / 6.0, -1 / 6.0, -1 / 6.0},
                                                      {-1 / 6.0, 1 / 6.0, -1 / 6.0},
                                                      {1 / 24.0, 1 / 12.0, 1 / 6.0},
                                                      {1 / 24.0, -1 / 12.0, 1 / 6.0},
                                                      {0, 0, 1}};
    double sum = 0;
    for (int tap = 0; tap < SF_CONV_AREA; tap++)
        sum += transform[point / 6][tap / 3] * transform[point % 6][tap % 3] *
               sf_weight(layer, output, input, tap);
    return (float)sum;
}

static float *pack_for_winograd(float *out, const sf_layer *layer, int first, int lanes) {
    for (int point = 0; point < SF_POINTS; point++)
        for (int i = 0; i < sf_round_up(layer->inputs, lanes); i++)
            for (int o = first; o < first + SF_CONV_GROUP * lanes; o++)
                *out++ = winograd_weight(layer, o, i, point);
    return out;
}

static float *pack_for_direct(float *out, const sf_layer *layer, int first, int lanes) {
    for (int plane = 0; plane < layer->inputs; plane += lanes)
        for (int tap = 0; tap < SF_CONV_AREA; tap++)
            for (int i = plane; i < SF_MIN(plane + lanes, layer->inputs); i++)
                for (int o = first; o < first + SF_CONV_GROUP * lanes; o++)
                    *out++ = sf_weight(layer, o, i, tap);
    return out;
}

static void pack_weights(void *bytes, const void *source) {
    const job *job = source;
    const sf_layer *layer = job->step->nodes->layer;
    int lanes = job->cpu->kernels->lanes, group = SF_CONV_GROUP * lanes;
    float *out = bytes;
    for (int first = 0; first < layer->outputs; first += group) {
        for (int o = first; o < first + group; o++)
            *out++ = o < layer->outputs ? layer->bias[o] : 0;
        out =
            (uses_winograd(layer) ? pack_for_winograd : pack_for_direct)(out, layer, first, lanes);
    }
}

sfumo_status sf_prepare_network_step(sf_cpu *cpu, sf_step *step) {
    const sf_node *node = step->nodes;
    sf_format(step->name, sizeof step->name, "%s", sf_primitive_name(node->kind));
    if (node->kind != SF_CONV)
        return SFUMO_OK;
    const sf_layer *layer = node->layer;
    int64_t lanes = cpu->kernels->lanes, per_output = (int64_t)layer->inputs * SF_CONV_AREA;
    if (uses_winograd(layer)) {
        per_output = sf_round_up(layer->inputs, lanes) * SF_POINTS;
        step->scratch = cpu->device.options.threads * sf_winograd_bytes(cpu->kernels, layer);
    }
    sf_format(step->name, sizeof step->name, "conv_%dto%d_%s", layer->inputs, layer->outputs,
              uses_winograd(layer) ? "winograd" : "direct");
    int64_t floats = sf_round_up(layer->outputs, SF_CONV_GROUP * lanes) * (per_output + 1);
    return sf_use_constant(&cpu->device, step, layer->digest, floats * (int64_t)sizeof(float),
                           pack_weights, &(job){cpu, step});
}

static float *feature_at(const sfumo_tensor *features, int64_t x, int64_t y, int channel) {
    int block = (int)features->shape[3];
    char *plane = sf_origin(features) + channel / block * features->strides[0];
    return (float *)(plane + y * features->strides[1]) + x * block + channel % block;
}

static void load_row(void *context, int64_t y, int worker) {
    (void)worker;
    const job *job = context;
    const sf_node *node = job->step->nodes;
    const sfumo_tensor *in = &job->launch->input, *out = &job->launch->output;
    int source_y = sf_tile_source(&node->tile, job->launch->tile_y + (int)y, sf_height(in));
    for (int plane = 0; plane < out->shape[0]; plane++)
        memset(feature_at(out, 0, y, plane * (int)out->shape[3]), 0, (size_t)out->strides[1]);
    for (int x = 0; x < out->shape[2]; x++) {
        int source_x = sf_tile_source(&node->tile, job->launch->tile_x + x, sf_width(in));
        for (int c = 0; c < node->output->features; c++) {
            const char *sample = sf_sample_at(in, source_x, source_y, sf_channels(in) > 1 ? c : 0);
            *feature_at(out, x, y, c) = (float)sf_load(in->type, sample) * node->tile.scale;
        }
    }
}

static void store_row(void *context, int64_t y, int worker) {
    (void)worker;
    const job *job = context;
    const sf_launch *launch = job->launch;
    const sfumo_tensor *in = &launch->input, *out = &launch->output;
    int pooled = job->step->nodes->input->features / sf_channels(out);
    float scale = job->step->nodes->tile.scale / (float)pooled;
    for (int64_t x = 0; x < SF_MIN(in->shape[2], sf_width(out) - launch->tile_x); x++) {
        for (int c = 0; c < sf_channels(out); c++) {
            float sum = 0;
            for (int i = 0; i < pooled; i++)
                sum += *feature_at(in, x, y, c + i);
            sf_store(out->type, sf_sample_at(out, launch->tile_x + x, launch->tile_y + y, c),
                     sum * scale);
        }
    }
}

static void convolve_part(void *context, int64_t task, int worker) {
    const job *job = context;
    const sf_kernels *kernels = job->cpu->kernels;
    const sf_layer *layer = job->step->nodes->layer;
    sf_conv_part part = {&job->launch->input,
                         &job->launch->output,
                         layer,
                         job->step->constant->bytes.data,
                         (int)(task * job->per_task),
                         (int)SF_MIN((task + 1) * job->per_task, job->units)};
    if (uses_winograd(layer))
        part.scratch =
            sf_origin(&job->launch->scratch) + worker * sf_winograd_bytes(kernels, layer);
    (part.scratch ? kernels->winograd : kernels->conv)(&part);
}

static void convolve(job *job) {
    const int64_t *shape = job->launch->output.shape;
    bool in_patches = uses_winograd(job->step->nodes->layer);
    job->units = in_patches ? sf_ceil_div(shape[1], SF_PATCH_OUTPUTS) *
                                  sf_ceil_div(shape[2], SF_PATCH_OUTPUTS)
                            : shape[1];
    job->per_task = in_patches ? job->cpu->kernels->patches : ROWS_PER_TASK;
    sf_pool_run(job->cpu->pool, sf_ceil_div(job->units, job->per_task), convolve_part, job);
}

void sf_launch_network_step(sf_cpu *cpu, const sf_step *step, const sf_launch *launch) {
    job job = {cpu, step, launch};
    const sfumo_tensor *in = &launch->input, *out = &launch->output;
    if (step->nodes->kind == SF_TILE_LOAD)
        sf_pool_run(cpu->pool, out->shape[1], load_row, &job);
    else if (step->nodes->kind == SF_CONV)
        convolve(&job);
    else
        sf_pool_run(cpu->pool, SF_MIN(in->shape[1], sf_height(out) - launch->tile_y), store_row,
                    &job);
}
