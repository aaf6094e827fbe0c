/* upscale: a network over the colour channels, and interpolation for alpha. */
#include <string.h>

#include "base/file.h"
#include "ops/ops.h"

typedef struct upscale_stage {
    sfumo_upscale_options options;
    sf_model model;
} upscale_stage;

/* A vgg_7 file does not say whether it doubles or denoises, but its customary name does. */
static sfumo_status scale_from_name(const char *path, int *scale) {
    const char *name = sf_base_name(path);
    *scale = strstr(name, "scale2")                                                       ? 2
             : strstr(name, "noise") && !strstr(name, "scale") && !strcasestr(name, "2x") ? 1
                                                                                          : 0;
    if (!*scale)
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "%s does not say whether it doubles or denoises: give --model-scale 2 or 1",
                       path);
    return SFUMO_OK;
}

static sfumo_status prepare(void *options, sf_region *region) {
    upscale_stage *stage = options;
    const char *path = stage->options.model;
    if (!path)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "give --model");
    sfumo_status status = sf_read_waifu2x(path, region, &stage->model);
    if (status)
        return SF_BLAME(status, "%s", path);
    int inputs = stage->model.layers->inputs;
    int outputs = stage->model.layers[stage->model.layer_count - 1].outputs;
    if (inputs != 3 || outputs != 3)
        return SF_FAIL(SFUMO_BAD_DATA,
                       "%s: maps %d channels to %d, but only RGB models are supported", path,
                       inputs, outputs);
    return stage->options.model_scale ? SFUMO_OK
                                      : scale_from_name(path, &stage->options.model_scale);
}

/* Appends a node that yields `channels` features for `output` and `rim` pixels around it. */
static sfumo_status emit_features(sf_program *program, sf_node node, const sf_value *output,
                                  int channels, int64_t rim) {
    const int64_t *sides = output->tensor.shape;
    sfumo_tensor shape = {
        .type = SFUMO_F32, .rank = 2, .shape = {sides[0] + 2 * rim, sides[1] + 2 * rim}};
    SF_TRY(sf_emit_to(program, node, sf_new_value(program, &shape)));
    program->output->features = channels;
    return SFUMO_OK;
}

/* Networks work on 0 to 1. */
static float white_of(const sf_value *picture) {
    return picture->tensor.type == SFUMO_F32 ? 1 : (float)sf_types[picture->tensor.type].high;
}

static sfumo_status emit_network(sf_program *program, const upscale_stage *stage, int layers,
                                 sf_value *input, sf_value *output) {
    if (!input || !output)
        return SF_OUT_OF_MEMORY();
    int enlarge = stage->options.model_scale;
    sf_tile load = {enlarge, layers, 1 / white_of(input), .side = stage->options.tile * enlarge};
    program->output = input;
    SF_TRY(emit_features(program, (sf_node){SF_TILE_LOAD, .tile = load}, output,
                         stage->model.layers->inputs, layers));
    for (int i = 0; i < layers; i++) {
        const sf_layer *layer = &stage->model.layers[i];
        sf_node conv = {SF_CONV, .label = layer->name, .layer = layer};
        SF_TRY(emit_features(program, conv, output, layer->outputs, layers - 1 - i));
    }
    return sf_emit_to(program, (sf_node){SF_TILE_STORE, .tile = {.scale = white_of(output)}},
                      output);
}

static sfumo_status lower(sf_program *program, const void *options) {
    const upscale_stage *stage = options;
    sf_value *input = program->output;
    sfumo_tensor shape = input->tensor;
    shape.shape[0] *= stage->options.model_scale;
    shape.shape[1] *= stage->options.model_scale;
    if (SF_MAX(shape.shape[0], shape.shape[1]) > SF_MAX_SIDE)
        return SF_FAIL(SFUMO_BAD_DATA, "%s has a side longer than %d pixels",
                       sf_describe(&shape).text, SF_MAX_SIDE);
    int channels = sf_channels(&shape), colours = channels >= 3 ? 3 : 1;
    sf_value *colour = sf_channel_view(program, input, 0, colours);
    if (program->layer_limit) {
        shape.type = SFUMO_F32;
        shape.rank = 3;
        shape.shape[2] = stage->model.layers[program->layer_limit - 1].outputs;
        return emit_network(program, stage, program->layer_limit, colour,
                            sf_new_value(program, &shape));
    }

    sf_value *output = sf_new_value(program, &shape);
    if (!output)
        return SF_OUT_OF_MEMORY();
    SF_TRY(emit_network(program, stage, stage->model.layer_count, colour,
                        sf_channel_view(program, output, 0, colours)));
    if (channels > colours) {
        if (!(program->output = sf_channel_view(program, input, colours, 1)))
            return SF_OUT_OF_MEMORY();
        SF_TRY(
            sf_emit_resample(program, SFUMO_CUBIC, sf_channel_view(program, output, colours, 1)));
    }
    program->output = output;
    return SFUMO_OK;
}

static void measure(const void *options, int *layers, int *reach) {
    const upscale_stage *stage = options;
    enum { CUBIC_REACH = 2 };
    *layers = stage->model.layer_count;
    *reach = SF_MAX((int)sf_ceil_div(*layers, stage->options.model_scale), CUBIC_REACH);
}

static const sf_option options[] = {
    {"model", "FILE", "a waifu2x vgg_7 model, such as scale2.0x_model.json", SF_OPTION_TEXT,
     .offset = offsetof(sfumo_upscale_options, model)},
    {"model-scale", "N", "2 if the model doubles, 1 if it denoises (default: from its name)",
     SF_OPTION_INTEGER, offsetof(sfumo_upscale_options, model_scale), .low = 1, .high = 2},
    {"tile", "N", "the largest side of a tile, in input pixels (default: from --memory)",
     SF_OPTION_INTEGER, offsetof(sfumo_upscale_options, tile), .high = SF_MAX_SIDE},
    {0},
};

const sf_op sf_op_upscale = {
    .name = "upscale",
    .summary = "enlarge or denoise with a neural network",
    .options = options,
    .size = sizeof(upscale_stage),
    .prepare = prepare,
    .lower = lower,
    .measure = measure,
};

SF_DEFINE_ADD(upscale, sfumo_upscale_options)
