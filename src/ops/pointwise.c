/* gray and convert. */
#include "ops/ops.h"

sfumo_status sf_emit_gray(sf_program *program) {
    sfumo_tensor shape = program->output->tensor;
    int channels = sf_channels(&shape);
    shape.rank = 2;
    if (channels >= 3)
        return sf_emit_to(program, (sf_node){.kind = SF_GRAY}, sf_new_value(program, &shape));
    /* Already grey: only its alpha goes. */
    program->output = sf_channel_view(program, program->output, 0, 1);
    if (!program->output)
        return SF_OUT_OF_MEMORY();
    if (channels == 2)
        program->output->tensor.rank = 2;
    return SFUMO_OK;
}

static sfumo_status lower_gray(sf_program *program, const void *options) {
    (void)options;
    return sf_emit_gray(program);
}

static sfumo_status lower_convert(sf_program *program, const void *options) {
    const sfumo_convert_options *convert = options;
    /* Adding -0 changes nothing, where adding 0 would turn -0 into 0. */
    sf_convert map = {convert->scale ? (float)convert->scale : 1,
                      convert->offset ? (float)convert->offset : -0.0f};
    return sf_emit(program, (sf_node){SF_CONVERT, .convert = map}, convert->type);
}

static const sf_option no_options[] = {{0}};

static const sf_option convert_options[] = {
    SF_TYPE_OPTION(sfumo_convert_options),
    {"scale", "S", "multiplies each sample, such as 1/255 (default: 1)", SF_OPTION_NUMBER,
     offsetof(sfumo_convert_options, scale), .zero_is_meant = true},
    {"offset", "O", "added after scaling", SF_OPTION_NUMBER,
     .offset = offsetof(sfumo_convert_options, offset)},
    {0},
};

const sf_op sf_op_gray = {
    .name = "gray",
    .summary = "RGB to grey; drops alpha",
    .options = no_options,
    .lower = lower_gray,
};

const sf_op sf_op_convert = {
    .name = "convert",
    .summary = "scale, offset and change the type of each sample",
    .options = convert_options,
    .size = sizeof(sfumo_convert_options),
    .lower = lower_convert,
};

sfumo_status sfumo_add_gray(sfumo_graph *graph) {
    return sf_graph_add(graph, &sf_op_gray, NULL, 0);
}

SF_DEFINE_ADD(convert, sfumo_convert_options)
