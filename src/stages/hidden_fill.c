/* Replaces hidden samples, for the stages that are not linear. */
#include <math.h>

#include "stages/hidden_parts.h"

/* The weights fall so fast that the nearest pixels decide. */
static sfumo_status spread(sf_program *program, sfumo_border border, sf_value **result) {
    enum { REACH = 12, TAPS = 2 * REACH + 1 };
    double taps[TAPS];
    for (int i = 0; i < TAPS; i++)
        taps[i] = ldexp(1, -2 * (i < REACH ? REACH - i : i - REACH));
    sf_window window = sf_centred_window(program, TAPS, TAPS, border, 0);
    SF_TRY(sf_emit_separable(program, window, taps, taps, (sf_separable){0}, SFUMO_F32));
    *result = program->output;
    return SFUMO_OK;
}

sfumo_status sf_fill_hidden(sf_program *program, double grey, sfumo_border border) {
    if (!sf_hides_samples(&program->meaning))
        return SFUMO_OK;
    sf_value *inputs[] = {[ORIGINAL] = program->output};
    job *job = &(struct job){0};
    *job = start(program, program->output);
    SF_TRY(emit_colours(job, false, SFUMO_F32));
    SF_TRY(spread(program, border, &inputs[COLOURS]));
    SF_TRY(emit_weights(job, COUNT_VISIBLE, SFUMO_F32));
    SF_TRY(spread(program, border, &inputs[WEIGHTS]));
    for (int c = 0; c < job->count; c++) {
        int weight = weight_of(job, c);
        int near = SELECT(OP(LESS, NUMBER(0), weight),
                          OP(DIVIDE, colour_of(job, COLOURS, c), weight), NUMBER(grey));
        job->results[c] = SELECT(is_hidden(job, ORIGINAL, c), near, colour_of(job, ORIGINAL, c));
    }
    return join(job, alpha_of(job, ORIGINAL), inputs, PLAIN, job->picture->tensor.type);
}

sfumo_status sf_flatten_alpha(sf_program *program, double grey) {
    job *job = &(struct job){0};
    *job = start(program, program->output);
    int cover = OP(DIVIDE, alpha_of(job, 0), NUMBER(job->meaning.opaque));
    int behind = OP(MULTIPLY, OP(SUBTRACT, NUMBER(1), cover), NUMBER(grey));
    for (int c = 0; c < job->count; c++) {
        int colour = colour_of(job, 0, c);
        job->results[c] =
            SELECT(OP(LESS, NUMBER(0), cover),
                   sf_apply(&job->code, SF_OP_FMA, colour, cover, behind), NUMBER(grey));
    }
    program->meaning.opaque = 0;
    return emit(job, job->count, &job->picture, 1, job->colours, job->picture->tensor.type);
}
