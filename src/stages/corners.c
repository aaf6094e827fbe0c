/* corners: a response, and its peaks. SUSAN has ArrayFire's mask, response and defaults, and the
 * other methods have OpenCV's. */
#include <float.h>
#include <limits.h>
#include <math.h>

#include "ir/arithmetic.h"
#include "stages/stencil.h"

/* A neighbour whose difference, times the reciprocal, is below CLOSE weighs more than this. */
#define CLOSE 0.7f
#define CLOSE_WEIGHT 0.92

#define SUSAN_DIFF 32 /* of 255 */
#define FAST_DIFF 10
#define HARRIS_K 0.04f
#define DEFAULT_QUALITY 0.01

enum { SUSAN, HARRIS, SHI_TOMASI, FAST };

static bool uses_slopes(const sf_corners_stage *stage) {
    return stage->method == HARRIS || stage->method == SHI_TOMASI;
}

static sfumo_status prepare(void *options, sf_heap *heap) {
    (void)heap;
    sf_corners_stage *stage = options;
    sfumo_corners_options *corners = &stage->options;
    if (stage->method != SUSAN && (corners->radius || corners->geom))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "--%s is only for --method susan",
                       corners->radius ? "radius" : "geom");
    if (uses_slopes(stage) && corners->diff)
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "--diff is only for --method susan and fast: use --quality");
    if (stage->quality >= 1)
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "no corner is above --quality 1: use --max for the best");
    corners->max = corners->max ? corners->max : INT_MAX;
    corners->ratio = corners->ratio ? corners->ratio : stage->method == SUSAN ? 0.05 : 1;
    if (uses_slopes(stage)) {
        stage->quality = stage->quality ? stage->quality : DEFAULT_QUALITY;
    } else if (stage->method == FAST) {
        if (corners->edge == 1)
            return SF_FAIL(SFUMO_BAD_ARGUMENT, "--method fast needs an --edge of 2 or more");
        corners->edge = corners->edge ? corners->edge : SF_FAST_RADIUS - 1;
    } else {
        corners->radius = corners->radius ? corners->radius : 3;
        corners->edge = corners->edge ? corners->edge : SF_MAX(corners->radius, 3);
        corners->geom = corners->geom ? corners->geom : 10;
    }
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
static sfumo_status apply_default_diff(sf_program *program, int levels, double *diff) {
    sf_tones tones = sf_consult_tones(program, SF_NEEDS_WHITE);
    const sfumo_tensor *picture = &program->output->tensor;
    double scale = 255 / tones.contrast;
    bool is_plain = !tones.is_guess && !program->usage.has_holes &&
                    tones.white - tones.black < 1.01 * tones.contrast;
    bool is_ready = scale == 1 && (!sf_is_float(picture->type) || sf_channels(picture) < 3);
    *diff = is_plain ? levels : levels * tones.contrast / 255;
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

/* No corner's window reaches the border, so any kind will do. */
static sfumo_status emit_susan(sf_program *program, const sfumo_corners_options *corners,
                               double diff, int side) {
    sf_node response = {
        SF_SUSAN, .window = sf_centred_window(program, side, side, SFUMO_BORDER_REPLICATE, 0)};
    float reciprocal = (float)fmin(pow(M_LOG2E, 1.0 / 6) / diff, FLT_MAX);
    int enough = (int)fmin(ceil((corners->geom - 1) / CLOSE_WEIGHT), side * side);
    response.susan =
        (sf_susan){corners->radius, reciprocal, (float)corners->geom, CLOSE / reciprocal, enough};
    return sf_emit(program, response, SFUMO_F32);
}

/* OpenCV's score is the largest whole threshold that a pixel passes. */
static sfumo_status emit_fast(sf_program *program, double diff, bool is_default, int side) {
    sfumo_type type = program->output->tensor.type;
    bool has_levels = !sf_is_float(type) || (is_default && diff == FAST_DIFF);
    sf_node response = {SF_FAST,
                        .window = sf_centred_window(program, side, side, SFUMO_BORDER_REPLICATE, 0),
                        .fast = {(float)diff, has_levels}};
    return sf_emit(program, response, type == SFUMO_U8 ? SFUMO_U8 : SFUMO_F32);
}

/* The sums of dx * dx, dx * dy and dy * dy over 3x3 pixels, where the slopes are Sobel's. On bytes
 * they are exact, so equal corners tie. */
static sfumo_status emit_moments(sf_program *program, sf_value *moments[3]) {
    const double sobel[2][3] = {{1, 2, 1}, {-1, 0, 1}}, sum[] = {1, 1, 1};
    const sf_window window = sf_centred_window(program, 3, 3, SFUMO_BORDER_REFLECT101, 0);
    sf_value *picture = program->output, *slopes[2];
    for (int down = 0; down < 2; down++) {
        program->output = picture;
        SF_TRY(sf_emit_separable(program, window, sobel[down], sobel[!down], (sf_separable){0},
                                 SFUMO_F32));
        slopes[down] = program->output;
    }
    for (int i = 0; i < 3; i++) {
        sf_assembler code = {program->heap};
        int product =
            sf_apply(&code, SF_OP_MULTIPLY, sf_sample(&code, 0, 0), sf_sample(&code, i % 2, 0), 0);
        SF_TRY(sf_emit_code(program, &code, &product, 1, slopes + i / 2, 1 + i % 2, 0, SFUMO_F32));
        SF_TRY(sf_emit_separable(program, window, sum, sum, (sf_separable){0}, SFUMO_F32));
        moments[i] = program->output;
    }
    return SFUMO_OK;
}

#define OP(name, a, b) sf_apply(&code, SF_OP_##name, a, b, 0)

/* Scores are OpenCV's, whose slopes are 1/12 of Sobel's, with unsigned samples taken as 0 to 1. */
static sfumo_status emit_from_slopes(sf_program *program, int method) {
    sfumo_type type = program->output->tensor.type;
    double unit = pow(12 * (sf_hides_white(type) ? 1 : sf_natural_white(type)), -2);
    sf_value *moments[3];
    SF_TRY(emit_moments(program, moments));
    sf_assembler code = {program->heap};
    int xx = sf_sample(&code, 0, 0), xy = sf_sample(&code, 1, 0), yy = sf_sample(&code, 2, 0);
    int trace = OP(ADD, xx, yy), cross = OP(MULTIPLY, xy, xy), score;
    if (method == HARRIS) {
        score = sf_apply(&code, SF_OP_FMA, OP(MULTIPLY, trace, trace), sf_literal(&code, -HARRIS_K),
                         OP(SUBTRACT, OP(MULTIPLY, xx, yy), cross));
    } else { /* twice the smaller eigenvalue */
        int gap = OP(SUBTRACT, xx, yy);
        int square =
            sf_apply(&code, SF_OP_FMA, cross, sf_literal(&code, 4), OP(MULTIPLY, gap, gap));
        score = OP(SUBTRACT, trace, OP(SQRT, square, 0));
    }
    unit *= method == HARRIS ? unit : 0.5;
    score = OP(MAX, OP(MULTIPLY, score, sf_literal(&code, (float)unit)), sf_literal(&code, 0));
    return sf_emit_code(program, &code, &score, 1, moments, 3, 0, SFUMO_F32);
}

/* No two peaks touch, so a distance up to 2 holds by itself. */
static sfumo_status emit_peaks(sf_program *program, const sf_corners_stage *stage) {
    const sfumo_tensor *picture = &program->output->tensor;
    const sfumo_corners_options *corners = &stage->options;
    int64_t most = SF_MIN((int64_t)((double)sf_elements(picture) * corners->ratio), corners->max);
    double distance = stage->min_distance;
    sf_node peaks = {SF_PEAKS,
                     .window = sf_centred_window(program, 3, 3, SFUMO_BORDER_REPLICATE, 0),
                     .peaks = {corners->edge + 1, SF_MIN(most, sf_most_peaks(picture)),
                               .spacing = distance > 2 ? (int64_t)ceil(distance * distance) : 0,
                               .quality = (float)stage->quality, .takes_ties = uses_slopes(stage)}};
    program->meaning = (sf_meaning){0};
    return sf_emit(program, peaks, SFUMO_F32);
}

static sfumo_status lower(sf_program *program, const void *options) {
    const sf_corners_stage *stage = options;
    const sfumo_corners_options *corners = &stage->options;
    double diff = corners->diff;
    const sf_result source = sf_latest_result(program);
    SF_TRY(drop_alpha(program));
    if (!diff && !uses_slopes(stage))
        SF_TRY(apply_default_diff(program, stage->method == FAST ? FAST_DIFF : SUSAN_DIFF, &diff));
    SF_TRY(sf_emit_gray(program));
    const sfumo_tensor *picture = &program->output->tensor;
    if (sf_elements(picture) > UINT32_MAX) /* a peak's sort key has 32 bits for its position */
        return SF_FAIL(SFUMO_BAD_DATA, "%s has 2^32 pixels or more", sf_describe(picture).text);

    int side = uses_slopes(stage)      ? 5
               : stage->method == FAST ? 2 * SF_FAST_RADIUS + 1
                                       : 2 * corners->radius - 1;
    SF_TRY(uses_slopes(stage)      ? emit_from_slopes(program, stage->method)
           : stage->method == FAST ? emit_fast(program, diff, !corners->diff, side)
                                   : emit_susan(program, corners, diff, side));
    SF_TRY(source.meaning.has_no_data ? ignore_holes(program, &source, side) : SFUMO_OK);
    return emit_peaks(program, stage);
}

static sf_table table(const void *options, int port) {
    (void)options, (void)port;
    return (sf_table){SF_TABLE_OF_FINDS, "x,y,score"};
}

static const sf_option options[] = {
    {"method", "susan|harris|shi-tomasi|fast", "what counts as a corner (default: susan)",
     SF_OPTION_CHOICE, offsetof(sf_corners_stage, method), .high = FAST},
    {"quality", "Q",
     "keep those above Q times the best score (default: 0.01 for harris and shi-tomasi, or 0)",
     SF_OPTION_NUMBER, offsetof(sf_corners_stage, quality), .high = 1, .zero_is_meant = true},
    {"min-distance", "D", "drop those closer than this to a stronger one that is kept",
     SF_OPTION_NUMBER, offsetof(sf_corners_stage, min_distance), .high = 2.0 * SF_MAX_SIDE},
    {"radius", "R", "susan: the mask holds offsets closer than this (default: 3)",
     SF_OPTION_INTEGER, offsetof(sfumo_corners_options, radius), .low = 1, .high = 9},
    {"diff", "T",
     "susan, fast: up to which difference samples are alike (default: 32/255, 10/255 of white)",
     SF_OPTION_NUMBER, offsetof(sfumo_corners_options, diff), .high = FLT_MAX, .nonzero = true},
    {"geom", "G", "susan: a corner has fewer alike pixels than this (default: 10)",
     SF_OPTION_NUMBER, offsetof(sfumo_corners_options, geom), .high = FLT_MAX, .nonzero = true},
    {"edge", "E", "pixels to ignore at each side (default for susan: 3, or the radius)",
     SF_OPTION_INTEGER, offsetof(sfumo_corners_options, edge), .low = 1, .high = SF_MAX_SIDE},
    {"ratio", "F", "keep at most this many corners per pixel (default for susan: 0.05)",
     SF_OPTION_NUMBER, offsetof(sfumo_corners_options, ratio), .high = 1, .nonzero = true},
    {"max", "N", "keep at most this many, the strongest", SF_OPTION_INTEGER,
     offsetof(sfumo_corners_options, max), .low = 1, .high = INT_MAX},
    SF_ALPHA_OPTION(sfumo_corners_options),
    {"draw", "FILE", "also write the picture with its corners marked", SF_OPTION_TEXT,
     .offset = offsetof(sf_corners_stage, draw)},
    {0},
};

const sf_op sf_op_corners = {
    .name = "corners",
    .summary = "corners, as CSV of x,y,score",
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
