#include "ir/levels.h"

#include <math.h>

#include "ir/doubles.h"

void sf_use_range(sfumo_type type, sf_range range, sf_usage *usage) {
    double white;
    bool is_certain = sf_white_of_range(range, &white);
    usage->has_holes = range.has_holes;
    if (is_certain && sf_is_float(type))
        usage->meaning.white = white;
    else if (is_certain)
        usage->peak = fmin(white, sf_natural_white(type));
    else /* a power of two, so that like inputs share a plan */
        usage->peak = exp2(fmin(ceil(log2(white)), 127));
}

static bool uses_levels(const sfumo_graph *graph) {
    for (int i = 0; i < graph->stage_count; i++)
        if (graph->stages[i].op->uses_levels)
            return true;
    return false;
}

void sf_study_input(const sfumo_graph *graph, const sfumo_tensor *input, sf_usage *usage) {
    if (sf_hides_white(input->type) && !sf_has_levels(&usage->meaning) && uses_levels(graph))
        sf_use_range(input->type, sf_find_colour_range(input, &usage->meaning), usage);
}

bool sf_same_usage(const sf_usage *a, const sf_usage *b) {
    for (int i = 0; i < SF_MAX_PORTS; i++) {
        if (!sf_same_meaning(i ? &a->further[i] : &a->meaning, i ? &b->further[i] : &b->meaning))
            return false;
    }
    return a->batch == b->batch && a->peak == b->peak && a->has_holes == b->has_holes &&
           a->from_picture == b->from_picture && a->between_pictures == b->between_pictures &&
           a->even_sides[0] == b->even_sides[0] && a->even_sides[1] == b->even_sides[1] &&
           a->shown_as == b->shown_as && a->keeps_types == b->keeps_types;
}

void sf_start_levels(sf_program *program, int input) {
    const sf_usage *usage = input ? &(sf_usage){program->usage.further[input]} : &program->usage;
    sfumo_type type = program->output->tensor.type;
    sf_meaning levels = program->meaning = usage->meaning;
    bool is_open = sf_hides_white(type), is_stated = sf_has_levels(&levels);
    if (!is_stated)
        levels.white = usage->peak ? usage->peak : fmax(sf_natural_white(type), 1);
    if (type == SFUMO_U8 || type == SFUMO_U16 || type == SFUMO_BOOL)
        program->meaning = levels;
    sf_tones fresh = {levels.black,
                      levels.white,
                      levels.white - levels.black,
                      .from_samples = is_open,
                      .is_guess = is_open && !is_stated,
                      .depth = usage->from_picture && type == SFUMO_U16 ? levels.white / 255 : 1,
                      .gain = 1};
    program->tones = usage->tones.contrast ? usage->tones : fresh;
}

sf_tones sf_consult_tones(sf_program *program, sf_reliance reliance) {
    if (program->tones.from_samples)
        program->reliance = SF_MAX(program->reliance, reliance);
    return program->tones;
}

void sf_set_levels(sf_program *program, double black, double white, bool has_look) {
    program->tones.black = black;
    program->tones.white = white;
    program->meaning.black = has_look ? black : 0;
    program->meaning.white = has_look ? white : 0;
}

void sf_reset_levels(sf_program *program) {
    double white = sf_natural_white(program->output->tensor.type);
    program->tones = (sf_tones){.contrast = white, .depth = 1, .gain = 1};
    sf_set_levels(program, 0, white, true);
}

double sf_opaque_after(const sf_program *program, sfumo_type from) {
    sfumo_type to = program->output->tensor.type;
    double opaque = program->meaning.opaque;
    bool fits =
        to == from || to == SFUMO_F32 || to == SFUMO_F64 || (to == SFUMO_S16 && from == SFUMO_U8);
    return fits || !opaque ? opaque : sf_natural_white(to);
}

static sf_value *alpha_of(sf_program *program, sf_value *picture) {
    return sf_channel_view(program, picture, sf_channels(&picture->tensor) - 1, 1);
}

/* The stage has worked on all the channels, which is quicker than on a view of three in four. */
sfumo_status sf_carry_alpha(sf_program *program, sf_value *source, double opaque) {
    sf_value *result = program->output;
    if (!program->meaning.opaque)
        return SFUMO_OK;
    if (!(program->output = alpha_of(program, source)))
        return SF_OUT_OF_MEMORY();
    SF_TRY(sf_emit_convert(program, opaque / program->meaning.opaque, -0.0,
                           alpha_of(program, result)));
    program->output = result;
    program->meaning.opaque = opaque;
    return SFUMO_OK;
}

sfumo_status sf_emit_map(sf_program *program, double scale, double offset, sfumo_type type,
                         double opaque) {
    sf_value *input = program->output;
    /* Adding -0 changes nothing, where adding 0 would turn -0 into 0. */
    SF_TRY(sf_emit_convert_to(program, scale, offset ? offset : -0.0, type));
    opaque = opaque ? opaque : sf_opaque_after(program, input->tensor.type);
    if (!program->meaning.opaque)
        return SFUMO_OK;
    if (offset || (float)scale != (float)(opaque / program->meaning.opaque))
        return sf_carry_alpha(program, input, opaque);
    program->meaning.opaque = opaque;
    return SFUMO_OK;
}

sfumo_status sf_emit_shown(sf_program *program, sfumo_type type) {
    sf_tones from = sf_consult_tones(program, SF_NEEDS_WHITE);
    double white = sf_natural_white(type), scale = white / (from.white - from.black);
    if (type != program->output->tensor.type || scale != 1 || from.black)
        SF_TRY(sf_emit_map(program, scale, -from.black * scale, type, white));
    sf_reset_levels(program);
    return SFUMO_OK;
}
