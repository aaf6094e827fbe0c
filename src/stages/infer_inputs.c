#include "stages/infer_inputs.h"

#include <string.h>

#include "stages/infer_picture.h"

enum { LONGEST_NAME = 63 };

static bool allows(const sf_model *model, int axis, int64_t length) {
    return model->input_shape[axis] ? model->input_shape[axis] == length
                                    : length <= SF_RGBA_CHANNELS;
}

/* Finds the model's axis for each of the input's, and returns the model's rank. */
static int match_axes(const sf_model *model, const sfumo_tensor *input, int axes[SFUMO_MAX_RANK]) {
    int rank = model->input_rank != SF_ABSENT         ? model->input_rank
               : input->rank == 2 || input->rank == 3 ? SF_AXES
                                                      : input->rank;
    int missing = rank - input->rank, channel = sf_channel_axis(model);
    for (int axis = 0; axis < input->rank; axis++)
        axes[axis] = axis + missing;
    if (rank != SF_AXES || input->rank < 2 || missing < 0)
        return rank;
    bool last_fits = input->rank == 2 || allows(model, channel, input->shape[input->rank - 1]);
    bool as_given = input->rank > 2 && allows(model, channel, input->shape[channel - missing]);
    if (!missing && (as_given || !model->input_shape[channel]))
        return rank;
    if (last_fits || !as_given) { /* one picture, or a batch of them */
        int *picture = axes + !missing;
        picture[0] = channel == SF_C ? SF_Y : 1;
        picture[1] = picture[0] + 1;
        picture[2] = channel;
    }
    return rank;
}

sfumo_status sf_refuse_shape(const sf_model *model, const sf_net_tensor *given) {
    sf_net_tensor declared = {model->input_rank};
    memcpy(declared.shape, model->input_shape, sizeof declared.shape);
    bool needs_resize =
        given->rank == SF_AXES && model->input_rank == SF_AXES && allows(model, SF_N, 1) &&
        allows(model, sf_channel_axis(model), given->shape[sf_channel_axis(model)]) &&
        *given->shape == 1;
    sf_shape_text text = sf_describe_net_tensor(&declared);
    for (char *at = text.text; *at; at++)
        if (*at == '0' && (at == text.text || at[-1] == 'x'))
            *at = '?';
    return SF_FAIL(SFUMO_BAD_DATA, "takes %s, but gets %s%s", text.text,
                   sf_describe_net_tensor(given).text, needs_resize ? ": resize it first" : "");
}

static sfumo_status load_input(sf_program *program, sf_net_builder *builder, const sf_model *model,
                               int64_t channels, sf_node *node, sf_net_tensor *x) {
    SF_TRY(sf_match_channels(program, channels));
    SF_TRY(sf_match_bytes(program));
    const sfumo_tensor *input = &program->output->tensor;
    if (input->type > SFUMO_F64 && input->type != SFUMO_F16 &&
        (!node->input_count || (input->type != SFUMO_S32 && input->type != SFUMO_BOOL)))
        return SF_FAIL(SFUMO_BAD_DATA, "cannot take %s: it must be %su8, u16, s16, f16, f32 or f64",
                       sf_describe(input).text, node->input_count ? "bool, s32, " : "");
    int axes[SFUMO_MAX_RANK];
    *x = (sf_net_tensor){match_axes(model, input, axes)};
    if (x->rank > SF_AXES)
        return SF_FAIL(SFUMO_BAD_DATA, "inputs of more than 4 axes are not supported");
    if (x->rank < input->rank || (x->rank > input->rank + 1 && input->rank != 2)) {
        x->rank = input->rank;
        memcpy(x->shape, input->shape, sizeof x->shape);
        return sf_refuse_shape(model, x);
    }
    sf_layout layout = model->channels_last && x->rank == SF_AXES
                           ? (const int[]){SF_N, SF_Y, SF_X, SF_C}
                           : sf_plain_layout(x->rank);
    for (int axis = 0; axis < x->rank; axis++)
        x->shape[axis] = 1;
    for (int axis = 0; axis < input->rank; axis++) {
        x->shape[axes[axis]] = input->shape[axis];
        axes[axis] = layout[axes[axis]];
    }
    SF_TRY(
        sf_net_load(builder, layout, (sf_load_spec){1, .scale = 1, .input = node->input_count}, x));
    return (node->inputs[node->input_count++] = sf_network_view(program, program->output, axes))
               ? SFUMO_OK
               : SF_OUT_OF_MEMORY();
}

/* The model, as if that input were its first. */
static sf_model with_first(const sf_model *model, const sf_model_input *input) {
    sf_model made = {.input_rank = input->rank};
    const int64_t *shape = memcpy(made.input_shape, input->shape, sizeof input->shape);
    made.channels_last = model->channels_last && shape[SF_X] && shape[SF_X] <= SF_RGBA_CHANNELS;
    return made;
}

/* As with the first input, a batch and a picture may have other sizes than the model declares. */
static sfumo_status check_shape(const sf_model *model, const sf_net_tensor *x) {
    for (int axis = 1; axis < model->input_rank; axis++)
        if (model->input_shape[axis] && model->input_shape[axis] != x->shape[axis] &&
            (model->input_rank != SF_AXES || axis == sf_channel_axis(model)))
            return sf_refuse_shape(model, x);
    return SFUMO_OK;
}

sfumo_status sf_load_model_inputs(sf_program *program, sf_net_builder *builder,
                                  const sf_infer_stage *infer, int64_t channels, sf_node *node,
                                  sf_net_tensor loaded[SF_MAX_PORTS]) {
    const sf_model *model = &infer->model;
    SF_TRY(load_input(program, builder, model, channels, node, loaded));
    for (int i = 0; i < model->further_input_count; i++) {
        const sf_model one = with_first(model, &model->further_inputs[i]);
        sf_resume_from(program, sf_result_of(program, infer->further_inputs[i]));
        sfumo_status status =
            load_input(program, builder, &one,
                       one.input_rank == SF_AXES ? one.input_shape[sf_channel_axis(&one)] : 0, node,
                       &loaded[1 + i]);
        if (status || (status = check_shape(&one, &loaded[1 + i])))
            return SF_BLAME(status, "its input '%s'",
                            model->wires[model->further_inputs[i].wire].name);
    }
    builder->further_inputs = loaded + 1;
    return SFUMO_OK;
}

/* Any character that a name cannot have becomes '_'. One more goes before a name that starts with a
 * digit, or that the command or Python has a use for. */
static void spell(const char *wire, char name[LONGEST_NAME + 1]) {
    static const char taken[] = " x " SF_FIRST_INPUT " array out progress full model top labels "
                                "device threads batch ";
    char word[LONGEST_NAME + 3];
    sf_format(word, sizeof word, " %s ", wire);
    const bool is_free = sf_name_length(wire) && !strstr(taken, word) && !sf_find_op(wire);
    sf_format(name, LONGEST_NAME + 1, "%s%s", is_free ? "" : "_", wire);
    while (name[sf_name_length(name)])
        name[sf_name_length(name)] = '_';
}

sfumo_status sf_bind_model_inputs(sf_infer_stage *infer, sfumo_graph *graph, sf_stage *stage) {
    const sf_model *model = &infer->model;
    for (int i = 0; i < model->further_input_count; i++) {
        char name[LONGEST_NAME + 1];
        spell(model->wires[model->further_inputs[i].wire].name, name);
        const sf_ref *ref = sf_find_name(graph, name, strlen(name));
        if (!ref && !(ref = sf_imply_input(graph, name, strlen(name))))
            return SF_FAIL(SFUMO_BAD_ARGUMENT, "%s has a further input: give --with %s=FILE",
                           infer->options.model, name);
        if (sf_has_counted_rows(graph, *ref))
            return SF_FAIL(SFUMO_BAD_ARGUMENT, "'%s' is a table of %s, which no stage can read",
                           name, sf_op_of(graph, *ref)->name);
        infer->further_inputs[i] = *ref;
        stage->reads_names = true;
    }
    return SFUMO_OK;
}
