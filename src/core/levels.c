#include "core/levels.h"

#include <math.h>

bool sf_needs_white(const sfumo_graph *graph) {
    for (const sf_stage *stage = graph->stages; stage < graph->stages + graph->stage_count; stage++)
        if (stage->op->needs_white && stage->op->needs_white(stage->options))
            return true;
    return false;
}

void sf_use_range(const sfumo_graph *graph, double lowest, double highest, sf_usage *usage) {
    double white;
    if (sf_white_of_range(lowest, highest, &white))
        usage->meaning.white = white;
    else if (sf_needs_white(graph)) /* a power of two, so that like inputs share a plan */
        usage->peak = exp2(fmin(ceil(log2(white)), 127));
}

void sf_study_input(const sfumo_graph *graph, const sfumo_tensor *input, sf_usage *usage) {
    if (!sf_is_float(input->type) || sf_has_levels(&usage->meaning))
        return;
    sfumo_tensor colour = *input;
    colour.shape[2] -= usage->meaning.opaque != 0;
    double lowest, highest;
    sf_find_range(&colour, &lowest, &highest);
    sf_use_range(graph, lowest, highest, usage);
}

bool sf_same_usage(const sf_usage *a, const sf_usage *b) {
    return a->meaning.black == b->meaning.black && a->meaning.white == b->meaning.white &&
           a->meaning.opaque == b->meaning.opaque && a->peak == b->peak &&
           a->from_picture == b->from_picture && a->between_pictures == b->between_pictures &&
           a->even_sides[0] == b->even_sides[0] && a->even_sides[1] == b->even_sides[1] &&
           a->shown_as == b->shown_as && a->keeps_types == b->keeps_types;
}

sf_meaning sf_working_levels(const sf_program *program) {
    sf_meaning levels = program->meaning;
    sfumo_type type = program->output->tensor.type;
    if (!sf_has_levels(&levels))
        levels.white = program->peak ? program->peak : sf_natural_white(type);
    return levels;
}

sfumo_status sf_emit_shown(sf_program *program, sfumo_type type) {
    sf_meaning from = sf_working_levels(program);
    double white = sf_natural_white(type), scale = white / (from.white - from.black);
    if (type == program->output->tensor.type && scale == 1 && !from.black)
        return SFUMO_OK;
    program->meaning = (sf_meaning){.white = white};
    sf_convert map = {(float)scale, (float)(-from.black * scale)};
    return sf_emit(program, (sf_node){SF_CONVERT, .convert = map}, type);
}
