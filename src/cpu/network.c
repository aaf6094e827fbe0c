/* A network's steps. All threads work on one tile, a few rows each. */
#include <string.h>

#include "base/text.h"
#include "cpu/cpu.h"

enum { ROWS_PER_TASK = 4 };

typedef struct job {
    const sf_cpu *cpu;
    const sf_step *step;
    const sf_launch *launch;
} job;

static int64_t group_count(const sf_cpu *cpu, const sf_layer *layer) {
    return sf_ceil_div(layer->outputs, (int64_t)SF_CONV_GROUP * cpu->kernels->lanes);
}

static void pack_weights(void *bytes, const void *source) {
    const job *job = source;
    const sf_layer *layer = job->step->nodes->layer;
    int lanes = job->cpu->kernels->lanes, group = SF_CONV_GROUP * lanes;
    float *out = bytes;
    for (int outputs = 0; outputs < layer->outputs; outputs += group) {
        for (int o = outputs; o < outputs + group; o++)
            *out++ = o < layer->outputs ? layer->bias[o] : 0;
        for (int inputs = 0; inputs < layer->inputs; inputs += lanes)
            for (int tap = 0; tap < SF_CONV_AREA; tap++)
                for (int i = inputs; i < SF_MIN(inputs + lanes, layer->inputs); i++)
                    for (int o = outputs; o < outputs + group; o++)
                        *out++ = sf_weight(layer, o, i, tap);
    }
}

sfumo_status sf_prepare_network_step(sf_cpu *cpu, sf_step *step) {
    const sf_node *node = step->nodes;
    sf_format(step->name, sizeof step->name, "%s", sf_primitive_name(node->kind));
    if (node->kind != SF_CONV)
        return SFUMO_OK;
    const sf_layer *layer = node->layer;
    sf_format(step->name, sizeof step->name, "conv_%dto%d_%s", layer->inputs, layer->outputs,
              cpu->kernels->isa);
    int64_t floats = group_count(cpu, layer) * SF_CONV_GROUP * cpu->kernels->lanes *
                     (layer->inputs * SF_CONV_AREA + 1);
    return sf_use_constant(&cpu->device, step, layer->digest, floats * (int64_t)sizeof(float),
                           pack_weights, &(job){cpu, step, NULL});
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

/* Every group takes the same rows in turn, while those are in the cache. */
static void convolve_rows(void *context, int64_t task, int worker) {
    (void)worker;
    const job *job = context;
    sf_conv_part part = {&job->launch->input, &job->launch->output, job->step->nodes->layer,
                         job->step->constant->bytes.data, .first_row = (int)task * ROWS_PER_TASK};
    part.end_row = (int)SF_MIN(part.first_row + ROWS_PER_TASK, part.output->shape[1]);
    for (; part.group < group_count(job->cpu, part.layer); part.group++)
        job->cpu->kernels->conv(&part);
}

void sf_launch_network_step(sf_cpu *cpu, const sf_step *step, const sf_launch *launch) {
    job job = {cpu, step, launch};
    const sfumo_tensor *in = &launch->input, *out = &launch->output;
    if (step->nodes->kind == SF_TILE_LOAD)
        sf_pool_run(cpu->pool, out->shape[1], load_row, &job);
    else if (step->nodes->kind == SF_CONV)
        sf_pool_run(cpu->pool, sf_ceil_div(out->shape[1], ROWS_PER_TASK), convolve_rows, &job);
    else
        sf_pool_run(cpu->pool, SF_MIN(in->shape[1], sf_height(out) - launch->tile_y), store_row,
                    &job);
}
