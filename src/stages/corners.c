/* corners: SUSAN, with ArrayFire's mask, response and defaults. */
#include <float.h>
#include <limits.h>
#include <math.h>

#include "stages/stencil.h"

/* A neighbour whose difference, times the reciprocal, is below CLOSE weighs more than this. */
#define CLOSE 0.7f
#define CLOSE_WEIGHT 0.92

#define DEFAULT_DIFF 32 /* of 255 */

static sfumo_status prepare(void *options, sf_heap *heap) {
    (void)heap;
    sfumo_corners_options *corners = options;
    corners->radius = corners->radius ? corners->radius : 3;
    corners->edge = corners->edge ? corners->edge : SF_MAX(corners->radius, 3);
    corners->geom = corners->geom ? corners->geom : 10;
    corners->ratio = corners->ratio ? corners->ratio : 0.05;
    corners->max = corners->max ? corners->max : INT_MAX;
    if (corners->edge < corners->radius)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "--edge %d is less than the radius, %d", corners->edge,
                       corners->radius);
    return SFUMO_OK;
}

/* Divides by 257 and rounds, in integers, which an FPGA has too. */
static sfumo_status narrow_to_bytes(sf_program *program) {
    sf_window pixel = sf_centred_window(program, 1, 1, SFUMO_BORDER_REPLICATE, 0);
    return sf_emit_integer_separable(program, pixel, (double[]){1}, (double[]){255},
                                     (sf_integer_taps){.bias = 32895, .shift = 16}, SFUMO_U8);
}

/* A picture is rounded to 256 levels, so that grey and ties come out alike at every depth. s16
 * keeps what lies beyond black and white. */
static sfumo_status apply_default_diff(sf_program *program, double *diff) {
    sf_tones tones = sf_consult_tones(program, SF_NEEDS_WHITE);
    const sfumo_tensor *picture = &program->output->tensor;
    double scale = 255 / tones.contrast;
    bool is_plain = !tones.is_guess && !program->usage.has_holes &&
                    tones.white - tones.black < 1.01 * tones.contrast;
    bool is_ready = scale == 1 && (!sf_is_float(picture->type) || sf_channels(picture) < 3);
    *diff = is_plain ? DEFAULT_DIFF : DEFAULT_DIFF * tones.contrast / 255;
    if (!is_plain || is_ready)
        return SFUMO_OK;
    if (picture->type == SFUMO_U16 && tones.contrast == UINT16_MAX)
        return narrow_to_bytes(program);
    return sf_emit_map(program, scale, -tones.black * scale, SFUMO_S16, 0);
}

/* Black shapes and white ones both stand out against mid-grey. */
static sfumo_status drop_alpha(sf_program *program) {
    if (program->meaning.opaque && !program->meaning.all_opaque)
        return sf_flatten_alpha(program, (program->tones.black + program->tones.white) / 2);
    program->meaning.opaque = 0;
    return SFUMO_OK;
}

/* Clears the response wherever its window holds a missing sample of `source`. */
static sfumo_status ignore_holes(sf_program *program, const sf_result *source, int side) {
    sf_value *response = program->output;
    sf_assembler code = {program->heap};
    int missing = sf_literal_bits(&code, 0);
    for (int c = 0; c < (sf_channels(&source->value->tensor) < 3 ? 1 : 3); c++)
        missing = sf_apply(&code, SF_OP_OR, missing,
                           sf_is_missing(&code, &source->meaning, sf_sample(&code, 0, c)), 0);
    int hole = sf_apply(&code, SF_OP_AND, missing, sf_literal(&code, UINT16_MAX), 0);
    SF_TRY(sf_emit_code(program, &code, &hole, 1, &source->value, 1, 0, SFUMO_U16));
    sf_window window = sf_centred_window(program, side, side, SFUMO_BORDER_REPLICATE, 0);
    SF_TRY(sf_emit(program, (sf_node){SF_BOX, .window = window}, SFUMO_SAME_TYPE));
    code = (sf_assembler){program->heap};
    int zero = sf_literal(&code, 0);
    int is_clear = sf_apply(&code, SF_OP_EQUAL, sf_sample(&code, 1, 0), zero, 0);
    int kept = sf_apply(&code, SF_OP_SELECT, is_clear, sf_sample(&code, 0, 0), zero);
    return sf_emit_code(program, &code, &kept, 1, (sf_value *[]){response, program->output}, 2, 0,
                        SFUMO_F32);
}

static sfumo_status lower(sf_program *program, const void *options) {
    const sfumo_corners_options *corners = options;
    double diff = corners->diff;
    const sf_result source = sf_latest_result(program);
    SF_TRY(drop_alpha(program));
    if (!diff)
        SF_TRY(apply_default_diff(program, &diff));
    SF_TRY(sf_emit_gray(program));
    const sfumo_tensor *picture = &program->output->tensor;
    int64_t pixels = sf_elements(picture);
    if (pixels > UINT32_MAX) /* a peak's sort key has 32 bits for its position */
        return SF_FAIL(SFUMO_BAD_DATA, "%s has 2^32 pixels or more", sf_describe(picture).text);

    /* No corner's window reaches the border, so any kind will do. */
    int side = 2 * corners->radius - 1;
    sf_node response = {
        SF_SUSAN, .window = sf_centred_window(program, side, side, SFUMO_BORDER_REPLICATE, 0)};
    float reciprocal = (float)fmin(pow(M_LOG2E, 1.0 / 6) / diff, FLT_MAX);
    int enough = (int)fmin(ceil((corners->geom - 1) / CLOSE_WEIGHT), side * side);
    response.susan =
        (sf_susan){corners->radius, reciprocal, (float)corners->geom, CLOSE / reciprocal, enough};
    SF_TRY(sf_emit(program, response, SFUMO_F32));
    SF_TRY(source.meaning.has_no_data ? ignore_holes(program, &source, side) : SFUMO_OK);

    int64_t most = SF_MIN((int64_t)((double)pixels * corners->ratio), corners->max);
    sf_node peaks = {SF_PEAKS,
                     .window = sf_centred_window(program, 3, 3, SFUMO_BORDER_REPLICATE, 0),
                     .peaks = {corners->edge + 1, SF_MIN(most, sf_most_peaks(picture))}};
    program->meaning = (sf_meaning){0};
    return sf_emit(program, peaks, SFUMO_F32);
}

static sf_table table(const void *options, int port) {
    (void)options, (void)port;
    return (sf_table){SF_TABLE_OF_FINDS, "x,y,score"};
}

static const sf_option options[] = {
    {"radius", "R", "the mask holds offsets closer than this (default: 3)", SF_OPTION_INTEGER,
     offsetof(sfumo_corners_options, radius), .low = 1, .high = 9},
    {"diff", "T",
     "the difference in samples up to which pixels are alike (default: 32/255 of white)",
     SF_OPTION_NUMBER, offsetof(sfumo_corners_options, diff), .high = FLT_MAX, .nonzero = true},
    {"geom", "G", "a corner has fewer alike pixels than this (default: 10)", SF_OPTION_NUMBER,
     offsetof(sfumo_corners_options, geom), .high = FLT_MAX, .nonzero = true},
    {"edge", "E", "pixels to ignore at each side (default: 3, or the radius)", SF_OPTION_INTEGER,
     offsetof(sfumo_corners_options, edge), .low = 1, .high = SF_MAX_SIDE},
    {"ratio", "F", "keep at most this many corners per pixel (default: 0.05)", SF_OPTION_NUMBER,
     offsetof(sfumo_corners_options, ratio), .high = 1, .nonzero = true},
    {"max", "N", "keep at most this many, the strongest", SF_OPTION_INTEGER,
     offsetof(sfumo_corners_options, max), .low = 1, .high = INT_MAX},
    SF_ALPHA_OPTION(sfumo_corners_options),
    {"draw", "FILE", "also write the picture with its corners marked", SF_OPTION_TEXT,
     .offset = offsetof(sf_corners_stage, draw)},
    {0},
};

const sf_op sf_op_corners = {
    .name = "corners",
    .summary = "SUSAN corners, as CSV of x,y,score",
    .options = options,
    .size = sizeof(sf_corners_stage),
    .uses_levels = true,
    .prepare = prepare,
    .lower = lower,
    .table = table,
};

sfumo_status sf_refuse_drawing(const sfumo_graph *graph) {
    const sf_stage *last = graph->stage_count ? &graph->stages[graph->stage_count - 1] : NULL;
    if (last && last->op == &sf_op_corners && ((const sf_corners_stage *)last->options)->draw)
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "corners: only the command takes --draw, and only in a run");
    return SFUMO_OK;
}

SF_DEFINE_ADD(corners, sfumo_corners_options)
