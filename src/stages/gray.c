#include "stages/no_data.h"
#include "stages/stages.h"

sfumo_status sf_require_colours(const sf_program *program) {
    int channels = sf_channels(&program->output->tensor);
    if (channels <= SF_RGBA_CHANNELS)
        return SFUMO_OK;
    return SF_FAIL(SFUMO_BAD_DATA,
                   "takes grey or colours, not %d bands: pick some first, as with "
                   "slice --index ':, :, :3'",
                   channels);
}

sfumo_status sf_emit_gray(sf_program *program) {
    SF_TRY(sf_require_colours(program));
    sfumo_tensor shape = program->output->tensor;
    int channels = sf_channels(&shape);
    shape.rank = 2;
    program->meaning.opaque = 0;
    if (channels >= 3)
        return sf_emit_to(program, (sf_node){.kind = SF_GRAY}, sf_new_value(program, &shape));
    /* Already grey: only its second channel goes. */
    program->output = sf_channel_view(program, program->output, 0, 1);
    if (!program->output)
        return SF_OUT_OF_MEMORY();
    if (channels == 2)
        program->output->tensor.rank = 2;
    return SFUMO_OK;
}

static sfumo_status emit(sf_program *program) {
    sf_value *input = program->output;
    if (!program->meaning.opaque)
        return sf_emit_gray(program);
    if (sf_channels(&input->tensor) == 2)
        return SFUMO_OK;
    sfumo_tensor shape = input->tensor;
    shape.shape[2] = 2;
    sf_value *output = sf_new_value(program, &shape);
    if (!output)
        return SF_OUT_OF_MEMORY();
    SF_TRY(sf_emit_to(program, (sf_node){.kind = SF_GRAY}, sf_channel_view(program, output, 0, 1)));
    program->output = output;
    return sf_carry_alpha(program, input, program->meaning.opaque);
}

static sfumo_status lower(sf_program *program, const void *options) {
    (void)options;
    sf_value *input = program->output;
    SF_TRY(emit(program));
    return sf_channels(&input->tensor) < 3 ? SFUMO_OK : sf_carry_no_data(program, input);
}

static const sf_option no_options[] = {{0}};

const sf_op sf_op_gray = {
    .name = "gray",
    .summary = "RGB to grey",
    .options = no_options,
    .lower = lower,
};

sfumo_status sfumo_add_gray(sfumo_graph *graph) {
    return sf_graph_add(graph, &sf_op_gray, NULL, 0);
}
