#include "stages/canvas.h"

#include "stages/stencil.h"

static sfumo_border border_of(const sf_outside_options *outside) {
    return outside->border ? (sfumo_border)(outside->border - 1) : SFUMO_BORDER_CONSTANT;
}

sfumo_status sf_check_outside(const sf_outside_options *outside) {
    return sf_check_border(border_of(outside), sf_is_given(&outside->value));
}

/* A colour that is given without its alpha is opaque. */
static double fill_of(const sf_meaning *meaning, const sf_values *given, int c, bool is_alpha) {
    int count = sf_count_values(given);
    if (!count)
        return meaning->has_no_data && !is_alpha ? meaning->no_data : 0;
    return count == 1 ? *given->numbers.taps : c < count ? given->numbers.taps[c] : meaning->opaque;
}

sfumo_status sf_make_canvas(sf_program *program, const sf_outside_options *outside, double width,
                            double height, sf_canvas *canvas) {
    sfumo_tensor shape = program->output->tensor;
    const int channels = sf_channels(&shape), colours = channels - (program->meaning.opaque != 0);
    const int count = sf_count_values(&outside->value);
    if (count > 1 && count != channels && count != colours)
        return SF_FAIL(SFUMO_BAD_DATA,
                       "--border-value has %d numbers, but the picture is %s: give one, or one for "
                       "each of up to 4 channels",
                       count, sf_describe(&shape).text);
    if (width > SF_MAX_SIDE || height > SF_MAX_SIDE)
        return SF_FAIL(SFUMO_BAD_DATA, "%.0fx%.0f has a side longer than %d pixels", width, height,
                       SF_MAX_SIDE);
    *canvas = (sf_canvas){(int)width, (int)height, border_of(outside)};
    for (int c = 0; c < SF_RGBA_CHANNELS; c++)
        canvas->fill[c] = sf_representable(
            shape.type, fill_of(&program->meaning, &outside->value, c, c == colours));
    shape.shape[0] = canvas->height;
    shape.shape[1] = canvas->width;
    return sf_check_result_size(program, &shape);
}

void sf_show_fill(sf_program *program, const sf_canvas *canvas) {
    sf_meaning *meaning = &program->meaning;
    if (meaning->opaque &&
        canvas->fill[sf_channels(&program->output->tensor) - 1] != meaning->opaque)
        meaning->all_opaque = false;
}
