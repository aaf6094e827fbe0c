#include "stages/stencil.h"

static sfumo_status prepare(void *options, sf_heap *heap) {
    (void)heap;
    const sfumo_box_options *box = options;
    return sf_check_border(box->border, box->border_value);
}

static sfumo_status emit(sf_program *program, const sfumo_box_options *box) {
    int width = box->width ? box->width : 3, height = box->height ? box->height : width;
    sf_window window = sf_centred_window(program, width, height, box->border, box->border_value);
    if (!sf_is_float(program->output->tensor.type))
        return sf_emit(program, (sf_node){SF_BOX, .window = window}, SFUMO_SAME_TYPE);

    /* A running sum of floats would carry a NaN, or a large value's rounding, past its window. */
    double *taps = sf_new_taps(program, height + width);
    if (!taps)
        return SF_OUT_OF_MEMORY();
    for (int i = 0; i < height + width; i++)
        taps[i] = 1.0 / (i < height ? height : width);
    return sf_emit_separable(program, window, taps, taps + height, (sf_separable){0},
                             SFUMO_SAME_TYPE);
}

static sfumo_status lower(sf_program *program, const void *options) {
    sf_mixing mixing = sf_start_mixing(program);
    SF_TRY(emit(program, options));
    return sf_average_visible(program, mixing);
}

static const sf_option options[] = {
    {"size", "W[xH]", "the window (default: 3)", SF_OPTION_SIZE, offsetof(sfumo_box_options, width),
     .low = 1, .high = SF_MAX_TAPS},
    SF_BORDER_OPTIONS(sfumo_box_options),
    SF_ALPHA_OPTION(sfumo_box_options),
    {0},
};

const sf_op sf_op_box = {
    .name = "box",
    .summary = "the mean of a window",
    .options = options,
    .size = sizeof(sfumo_box_options),
    .further_types = SF_TYPE_BIT(F64),
    .prepare = prepare,
    .lower = lower,
};

SF_DEFINE_ADD(box, sfumo_box_options)
