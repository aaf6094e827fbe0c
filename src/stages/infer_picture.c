#include "stages/infer_picture.h"

#include <math.h>

#include "stages/hidden.h"
#include "stages/stages.h"

/* The first channels as f32, or the very first three times. */
static sfumo_status take_colours(sf_program *program, int count, bool is_grey) {
    sf_assembler code = {program->heap};
    int results[3];
    for (int c = 0; c < count; c++)
        results[c] = sf_sample(&code, 0, is_grey ? 0 : c);
    program->meaning.opaque = 0;
    return sf_emit_code(program, &code, results, count, &program->output, 1, count, SFUMO_F32);
}

/* Three channels of an array, or of a model's result, may be anything. */
static bool holds_colours(const sf_program *program) {
    bool does = program->usage.from_picture;
    for (int i = 0; i < program->node_count; i++)
        does &= program->nodes[i].kind != SF_NETWORK || !program->placement.lost;
    return does;
}

sfumo_status sf_match_channels(sf_program *program, int64_t channels) {
    sf_value *picture = program->output->picture ? program->output->picture : program->output;
    const int rank = picture->tensor.rank, given = sf_channels(&picture->tensor);
    const int colours = given - (program->meaning.opaque != 0);
    bool is_known = holds_colours(program) || program->meaning.opaque || rank == 2;
    if (rank < 2 || rank > 3 || !is_known || given == channels || !sf_elements(&picture->tensor) ||
        (channels != 1 && channels != 3) || (colours != 1 && colours != 3))
        return SFUMO_OK;
    SF_TRY(sf_require_samples(program, SF_FURTHER_TYPES));
    if (program->meaning.opaque && !program->meaning.all_opaque)
        SF_TRY(sf_flatten_alpha(program, sf_consult_tones(program, SF_PREFERS_WHITE).white));
    if (channels == 3 || program->output->tensor.type > SFUMO_F32)
        SF_TRY(take_colours(program, SF_MAX(colours, (int)channels), colours == 1));
    return channels == 1 ? sf_emit_gray(program) : SFUMO_OK;
}

static bool is_near(double gain, double divisor) {
    return fabs(gain * divisor - 1) < 1e-3;
}

sfumo_status sf_match_bytes(sf_program *program) {
    sf_tones tones = program->tones;
    double gain = tones.gain, shrink = 1 / tones.depth;
    bool for_bytes = gain == 1 || is_near(gain, 255) || is_near(gain, 127.5) || is_near(gain, 128);
    if (tones.depth == 1 || (gain < SF_DEEP_GAIN && !isnan(shrink)))
        return SFUMO_OK;
    if (isnan(shrink) || !for_bytes || fabs(tones.origin) > 255)
        return SF_FAIL(
            SFUMO_BAD_DATA,
            "the picture has 16 bits, but the stages before may be meant for 8: start with "
            "'convert --type u8 --scale auto' if so, or else 'convert --scale 1'");
    return sf_emit_map(program, shrink, tones.origin * (1 - shrink), SFUMO_F32,
                       program->meaning.opaque * shrink);
}
