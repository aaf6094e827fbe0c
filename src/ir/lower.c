/* From a graph and the shapes of its inputs to a program. */
#include <math.h>

#include "base/float_mode.h"
#include "ir/batch.h"
#include "ir/graph.h"
#include "ir/kinds.h"
#include "ir/levels.h"
#include "ir/resample.h"

sf_result sf_latest_result(const sf_program *program) {
    return (sf_result){program->output, program->meaning, program->tones, program->placement};
}

void sf_resume_from(sf_program *program, const sf_result *result) {
    program->output = result->value;
    program->meaning = result->meaning;
    program->tones = result->tones;
    program->placement = result->placement;
}

sf_result *sf_result_of(const sf_program *program, sf_ref ref) {
    return &program->results[ref.stage + 1][ref.port];
}

/* A plain array of such a shape is far more likely to be the planes of one picture. */
static bool has_channels_first(const sf_program *program) {
    const int64_t *shape = program->output->tensor.shape;
    return program->output == program->input && !program->usage.from_picture &&
           !program->usage.batch && shape[0] <= SF_RGBA_CHANNELS &&
           SF_MIN(shape[1], shape[2]) > 4 * (int64_t)SF_RGBA_CHANNELS;
}

sfumo_status sf_require_picture(sf_program *program) {
    return sf_require_samples(program, 0);
}

sfumo_status sf_require_samples(sf_program *program, unsigned further_types) {
    program->output = program->output->picture ? program->output->picture : program->output;
    const sfumo_tensor *input = &program->output->tensor;
    const char *fault = NULL;
    bool is_taken = further_types >> input->type & 1;
    if (input->rank < 2 || input->rank > 3)
        fault = "a picture is height x width, or height x width x channels";
    else if (!sf_elements(input))
        fault = "it is empty";
    else if (input->rank == 3 && input->shape[2] > SF_MAX_CHANNELS)
        fault = "a picture has 1 to 256 channels, on its last axis";
    else if (input->rank == 3 && has_channels_first(program))
        fault = "a picture has its channels on its last axis; a batch may be NCHW or NHWC";
    else if (SF_MAX(input->shape[0], input->shape[1]) > SF_MAX_SIDE)
        fault = "a side is longer than 16777216 pixels";
    else if (input->type > SFUMO_F64 && !is_taken)
        fault = SF_FURTHER_TYPES >> input->type & 1
                    ? "this stage takes u8, u16, s16, f32 or f64, which 'convert --type' gives"
                    : "a picture is u8, u16, s16, f32 or f64; convert and calc also take s32, f16 "
                      "and bool";
    if (fault)
        return SF_FAIL(SFUMO_BAD_DATA, "cannot take %s: %s", sf_describe(input).text, fault);
    if (input->type != SFUMO_F64 || is_taken)
        return SFUMO_OK;
    program->meaning.no_data = (float)program->meaning.no_data;
    return sf_emit(program, (sf_node){SF_CONVERT, .convert = {1, -0.0f}}, SFUMO_F32);
}

static bool can_have_alpha(const sfumo_tensor *picture) {
    return picture->rank == 3 && (picture->shape[2] == 2 || picture->shape[2] == 4);
}

static sfumo_status add_input(sf_program *program, const sfumo_tensor *inputs, int index) {
    sfumo_batch layout = program->usage.batch;
    const sfumo_tensor *given = &inputs[index];
    SF_TRY(sf_check_shape(given));
    bool is_batched = layout && (!index || sf_follows_batch(given, inputs, layout));
    if (is_batched && (given->rank < 3 || given->rank > 4 || !given->shape[0]))
        return SF_FAIL(SFUMO_BAD_DATA,
                       "cannot take %s as a batch, which has one or more pictures, "
                       "and 4 axes or for grey 3",
                       sf_describe(given).text);
    if (is_batched && given->shape[0] != inputs->shape[0])
        return SF_FAIL(SFUMO_BAD_DATA, "%s is a batch of another length than %s",
                       sf_describe(given).text, sf_describe(inputs).text);
    sfumo_tensor item = is_batched ? sf_unstack(given, layout).item : *given;
    if (!(program->output = program->inputs[program->input_count++] = sf_new_value(program, &item)))
        return SF_OUT_OF_MEMORY();
    program->output->is_batched = is_batched;
    program->placement = (sf_placement){.step = {1, 1}, .lost = index};
    sf_start_levels(program, index);
    if (program->meaning.opaque && !can_have_alpha(&item))
        return SF_FAIL(SFUMO_BAD_DATA, "%s cannot have alpha, which is the last of 2 or 4 channels",
                       sf_describe(&item).text);
    program->results[0][index] = sf_latest_result(program);
    return SFUMO_OK;
}

/* A stage with straight alpha sees a plain array. Alpha stays alpha unless its range changes. */
static sfumo_status lower_with_alpha(const sfumo_graph *graph, const sf_stage *stage,
                                     sf_program *program) {
    const sf_option *option = sf_find_option(stage->op->options, "--alpha");
    const sfumo_tensor *input = &program->output->tensor;
    sfumo_alpha own =
        option ? *(const sfumo_alpha *)((const char *)stage->options + option->offset) : 0;
    program->alpha = own || !option ? own : graph->alpha;
    double opaque = program->meaning.opaque;
    if (program->alpha == SFUMO_ALPHA_WEIGHTED && !opaque && can_have_alpha(input) &&
        !stage->op->is_network)
        program->meaning.opaque = sf_natural_white(input->type);
    if (program->alpha != SFUMO_ALPHA_STRAIGHT || stage->op->is_network)
        return stage->op->lower(program, stage->options);
    program->meaning.opaque = 0;
    program->meaning.all_opaque = false;
    SF_TRY(stage->op->lower(program, stage->options));
    if (program->output->tensor.type == input->type && can_have_alpha(&program->output->tensor))
        program->meaning.opaque = opaque;
    return SFUMO_OK;
}

static double number_of(const sf_stage *stage, const sf_option *option) {
    const void *field = (const char *)stage->options + option->offset;
    return option->kind == SF_OPTION_VALUES ? sf_number_or(field, 0) : *(const double *)field;
}

static sfumo_status check_nans(const sf_stage *stage, sfumo_type type) {
    for (const sf_option *option = stage->op->options; option->name; option++)
        if (option->takes_nan && !sf_is_float(type) && isnan(number_of(stage, option)))
            return SF_FAIL(SFUMO_BAD_DATA,
                           "--%s is NaN, which %s cannot hold: start with 'convert --type f32'",
                           option->name, sf_types[type].name);
    return SFUMO_OK;
}

static sfumo_status lower_stage(const sfumo_graph *graph, int index, sf_program *program) {
    const sf_stage *stage = &graph->stages[index];
    bool *wanted = sf_heap_new(program->heap, 1 + (size_t)stage->further_results, sizeof *wanted);
    sf_result *results = program->results[index + 1] =
        sf_heap_new(program->heap, 1 + (size_t)stage->further_results, sizeof *results);
    if (!results || !wanted)
        return SF_OUT_OF_MEMORY();
    for (int i = 0; stage->further_results && i < graph->name_count; i++)
        if (graph->names[i].ref.stage == index)
            wanted[graph->names[i].ref.port] |= graph->names[i].is_read;
    program->wants_further = wanted + 1;
    program->label = stage->op->name;
    program->further_results = results + 1;
    sf_resume_from(program, sf_result_of(program, stage->from));
    SF_TRY(stage->op->takes_any_tensor ? SFUMO_OK
                                       : sf_require_samples(program, stage->op->further_types));
    SF_TRY(check_nans(stage, program->output->tensor.type));
    SF_TRY(lower_with_alpha(graph, stage, program));
    *results = sf_latest_result(program);
    return sf_check_result_size(program, &program->output->tensor);
}

static sfumo_status stop_at_layer(sf_program *program, int count) {
    sf_node *node = sf_main_network(program);
    const int *size = node->network.layers[count - 1].size;
    sf_layer store = {SF_STORE,
                      "output",
                      {size[0], size[1], size[2], size[3]},
                      1,
                      {{count - 1, sf_whole(size)}},
                      .stores = true,
                      .store_scale = 1};
    node->network.count = count;
    SF_TRY(sf_add_layer(&node->network, program->heap, &store, &(sf_operand){0}));
    program->output = node->output =
        sf_new_value(program, &(sfumo_tensor){.type = SFUMO_F32,
                                              .rank = SF_AXES,
                                              .shape = {size[0], size[1], size[2], size[3]}});
    if (!program->output)
        return SF_OUT_OF_MEMORY();
    program->output->is_batched = sf_root(node->input)->is_batched;
    return SFUMO_OK;
}

/* An output has memory of its own, so a view, an input or another output is copied. */
static sfumo_status add_output(sf_program *program) {
    sf_value *value = program->output;
    bool is_shared = value->parent || value->is_output;
    for (int i = 0; i < program->input_count; i++)
        is_shared |= value == program->inputs[i];
    SF_TRY(is_shared ? sf_emit(program, (sf_node){.kind = SF_COPY}, SFUMO_SAME_TYPE) : SFUMO_OK);
    program->output->is_output = true;
    program->outputs[program->output_count++] = sf_latest_result(program);
    return SFUMO_OK;
}

static sfumo_status add_outputs(const sfumo_graph *graph, sf_part part, sf_program *program) {
    int end = part.first + part.count;
    bool reaches_end = end == graph->stage_count;
    sf_resume_from(program, sf_result_of(program, reaches_end ? graph->latest : (sf_ref){end - 1}));
    SF_TRY(part.layers ? stop_at_layer(program, part.layers) : SFUMO_OK);
    if (program->usage.shown_as && !part.layers) {
        program->label = "convert";
        SF_TRY(sf_require_samples(program, SF_FURTHER_TYPES));
        if (sf_lacks_look(&program->meaning, program->output->tensor.type))
            return SF_FAIL(SFUMO_BAD_DATA,
                           "a frame cannot show %s, which is not colours and has no white: end "
                           "with 'convert --type u8 --scale S'",
                           sf_describe(&program->output->tensor).text);
        SF_TRY(sf_emit_shown(program, program->usage.shown_as));
    }
    SF_TRY(add_output(program));
    for (int i = 0; reaches_end && !part.first && !part.layers && i < graph->further_count; i++) {
        sf_resume_from(program, sf_result_of(program, graph->further[i].ref));
        SF_TRY(add_output(program));
    }
    sf_resume_from(program, program->outputs);
    return SFUMO_OK;
}

/* Any other node on pictures treats its channels alike. */
static bool has_bands(const sf_node *node) {
    return sf_kind_of(node)->on_pictures && node->kind != SF_EXPRESSION &&
           sf_channels(&node->input->tensor) > SF_KERNEL_CHANNELS;
}

static sfumo_status emit_groups(sf_program *program, const sf_node *node) {
    int channels = sf_channels(&node->input->tensor);
    for (int first = 0; first < channels; first += SF_KERNEL_CHANNELS) {
        int size = SF_MIN(channels - first, SF_KERNEL_CHANNELS);
        sf_node group = *node;
        if (!(group.input = sf_channel_view(program, node->input, first, size)))
            return SF_OUT_OF_MEMORY();
        SF_TRY(sf_emit_to(program, group, sf_channel_view(program, node->output, first, size)));
    }
    return SFUMO_OK;
}

sfumo_status sf_split_bands(sf_program *program) {
    const sf_node *nodes = program->nodes, *end = nodes + program->node_count, *node = nodes;
    while (node < end && !has_bands(node))
        node++;
    if (node == end)
        return SFUMO_OK;
    sf_value *output = program->output;
    program->nodes = NULL;
    program->node_count = 0;
    for (node = nodes; node < end; node++) {
        sf_root(node->output)->writers = 0; /* they are counted again below */
        for (int i = 0; i < node->input_count; i++)
            sf_root(node->inputs[i])->readers = 0;
        SF_TRY(has_bands(node) ? emit_groups(program, node)
                               : sf_emit_to(program, *node, node->output));
    }
    program->output = output;
    sf_settle_program(program);
    return SFUMO_OK;
}

/* The planes of a volume are a batch, whether or not the caller says so. */
static sfumo_status take_as_stack(sf_program *program, const sfumo_tensor *input) {
    if (program->usage.batch || program->usage.is_item)
        return SFUMO_OK;
    if (program->usage.from_picture)
        return SF_FAIL(SFUMO_BAD_DATA, "a third --sigma or --size is for a stack: an array, or all "
                                       "the pages of a TIFF. For a picture, give two");
    if (input->rank < 3 || input->rank > 4)
        return SF_FAIL(SFUMO_BAD_DATA,
                       "a third --sigma or --size is for a stack of Z x Y x X, or Z x Y x X x "
                       "channels, not for %s",
                       sf_describe(input).text);
    program->usage.batch = SFUMO_NHWC;
    program->implies_batch = true;
    return SFUMO_OK;
}

sfumo_status sf_lower(const sfumo_graph *graph, sf_part part, const sfumo_tensor *inputs,
                      sf_program *program) {
    SF_USE_DEFAULT_FLOAT_MODE();
    program->label = "copy";
    program->check_size = graph->check_size;
    program->results =
        sf_heap_new(program->heap, (size_t)graph->stage_count + 1, sizeof(sf_result *));
    if (!program->results || !(*program->results = sf_heap_new(
                                   program->heap, (size_t)graph->input_count, sizeof(sf_result))))
        return SF_OUT_OF_MEMORY();
    SF_TRY(graph->has_depth ? take_as_stack(program, inputs) : SFUMO_OK);
    for (int i = 0; i < graph->input_count; i++) {
        sfumo_status status = add_input(program, inputs, i);
        if (status)
            return i ? SF_BLAME(status, "%s", graph->input_names[i]) : status;
    }
    program->batch = program->usage.batch ? inputs->shape[0] : 1;
    program->results[part.first] =
        *program->results; /* the first input stands for what came before */
    for (int i = part.first; i < part.first + part.count; i++) {
        sfumo_status status = lower_stage(graph, i, program);
        if (status)
            return SF_BLAME(status, "%s", graph->stages[i].op->name);
    }
    SF_TRY(add_outputs(graph, part, program));
    SF_TRY(sf_trim_resamplings(program));
    sf_settle_program(program);
    return SFUMO_OK;
}
