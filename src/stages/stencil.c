#include "stages/stencil.h"

sfumo_status sf_check_border(sfumo_border border, double border_value) {
    if (border_value && border != SFUMO_BORDER_CONSTANT)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "--border-value needs --border constant");
    return SFUMO_OK;
}

void sf_set_filtered_levels(sf_program *program, sfumo_type from, bool keeps_flat) {
    sfumo_type to = program->output->tensor.type;
    if (to != from && !sf_hides_white(to))
        sf_reset_levels(program);
    else if (to != from && !keeps_flat)
        sf_set_levels(program, program->tones.black, program->tones.white, false);
}

sf_window sf_centred_window(const sf_program *program, int width, int height, sfumo_border border,
                            double border_value) {
    double outside = sf_representable(program->output->tensor.type, sf_meant(border_value));
    return (sf_window){width, height, width / 2, height / 2, border, (float)outside, outside};
}

static const float *to_floats(sf_program *program, const double *taps, int count) {
    float *floats = sf_heap_new(program->heap, (size_t)count, sizeof *floats);
    for (int i = 0; floats && i < count; i++)
        floats[i] = (float)taps[i];
    return floats;
}

static const int32_t *to_integers(sf_program *program, const double *taps, int count) {
    int32_t *integers = sf_heap_new(program->heap, (size_t)count, sizeof *integers);
    for (int i = 0; integers && i < count; i++)
        integers[i] = (int32_t)taps[i];
    return integers;
}

static const double *keep(sf_program *program, const double *taps, int count) {
    return sf_heap_copy(program->heap, taps, (size_t)count * sizeof *taps);
}

sfumo_status sf_emit_separable_with(sf_program *program, sf_window window, sf_doubles numbers,
                                    sfumo_type type) {
    sf_node node = {SF_SEPARABLE, .window = window, .doubles = numbers,
                    .separable = {to_floats(program, numbers.column, window.height),
                                  to_floats(program, numbers.row, window.width),
                                  (float)numbers.delta, (float)numbers.gain}};
    node.doubles.are_used = sf_filters_in_doubles(program, type);
    node.doubles.column = keep(program, numbers.column, window.height);
    node.doubles.row = keep(program, numbers.row, window.width);
    if (!node.separable.column || !node.separable.row || !node.doubles.column || !node.doubles.row)
        return SF_OUT_OF_MEMORY();
    return sf_emit(program, node, type);
}

sfumo_status sf_emit_separable(sf_program *program, sf_window window, const double *column,
                               const double *row, sf_separable settings, sfumo_type type) {
    return sf_emit_separable_with(
        program, window, (sf_doubles){.column = column, row, settings.delta, settings.sharpen},
        type);
}

sfumo_status sf_emit_integer_separable(sf_program *program, sf_window window, const double *column,
                                       const double *row, sf_integer_taps settings,
                                       sfumo_type type) {
    settings.column = to_integers(program, column, window.height);
    settings.row = to_integers(program, row, window.width);
    if (!settings.column || !settings.row)
        return SF_OUT_OF_MEMORY();
    return sf_emit(
        program, (sf_node){SF_INTEGER_SEPARABLE, .window = window, .integer_taps = settings}, type);
}

sfumo_status sf_emit_dense(sf_program *program, sf_window window, const double *taps, double delta,
                           sfumo_type type) {
    sf_dense dense = {to_floats(program, taps, window.width * window.height), (float)delta};
    sf_doubles numbers = {sf_filters_in_doubles(program, type),
                          .row = keep(program, taps, window.width * window.height), delta};
    if (!dense.taps || !numbers.row)
        return SF_OUT_OF_MEMORY();
    return sf_emit(program,
                   (sf_node){SF_DENSE, .window = window, .doubles = numbers, .dense = dense}, type);
}
