/* upscale: its options, its size, and which networks a picture needs. */
#include "stages/upscale.h"

#include <float.h>
#include <math.h>

#include "stages/hidden.h"
#include "stages/stages.h"

enum { MAX_RATIO = 1024, MAX_OVERLAP = 4096, MAX_MIRROR = 1024 };

static sfumo_status prepare(void *options, sf_heap *heap) {
    sf_upscale_stage *stage = options;
    if (stage->options.scale && (stage->options.width || stage->options.height))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "give either --scale, or --width, --height or both");
    const sfumo_upscale_options *given = &stage->options;
    if (given->tile && given->tile < 2 * given->overlap)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "--overlap %d is more than half of --tile %d",
                       given->overlap, given->tile);
    if (sf_is_given(&stage->strength) && given->noise)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "give either --strength or --noise, which picks one");
    if (stage->mirror && given->border == SFUMO_BORDER_WRAP)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "give either --mirror or --border wrap");
    bool runs_none =
        given->scale && given->scale < 1 && !given->noise && !sf_number_or(&stage->strength, 0);
    SF_TRY(sf_choose_upscalers(stage, heap));
    if (runs_none && !stage->both && !stage->denoiser && (given->tta || given->model))
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "--%s does nothing, as a --scale below 1 runs no model without --noise or a "
                       "--strength above 0",
                       given->tta ? "tta" : "model");
    return SFUMO_OK;
}

static sfumo_status find_size(const sf_program *program, const sf_upscale_stage *stage,
                              sfumo_tensor *shape) {
    const sfumo_upscale_options *options = &stage->options;
    const sf_upscaler *enlarger = stage->both ? stage->both : stage->scaler;
    const int given[] = {options->height, options->width};
    double scale = options->scale    ? options->scale
                   : options->width  ? (double)options->width / sf_width(shape)
                   : options->height ? (double)options->height / sf_height(shape)
                   : enlarger        ? sf_upscaler_scale(enlarger)
                   : stage->heads    ? 2
                                     : 1;
    bool rounds =
        stage->rounding == SF_SIDE_NEAREST && (options->scale || options->width || options->height);
    for (int axis = 0; axis < 2; axis++) {
        double exact = scale * (double)shape->shape[axis];
        exact = rounds ? exact : floor(exact + 1e-6);
        shape->shape[axis] =
            given[axis] ? given[axis] : (int64_t)sf_round_side(program, axis, exact);
    }
    if (SF_MAX(shape->shape[0], shape->shape[1]) > SF_MAX_SIDE)
        return SF_FAIL(SFUMO_BAD_DATA, "%s has a side longer than %d pixels",
                       sf_describe(shape).text, SF_MAX_SIDE);
    return SFUMO_OK;
}

static bool lacks_alpha(const sf_upscaler *upscaler) {
    return upscaler && upscaler->channels != 4;
}

static bool models_take_alpha(const sf_upscale_stage *stage) {
    return (stage->denoiser || stage->scaler || stage->both) && !lacks_alpha(stage->denoiser) &&
           !lacks_alpha(stage->scaler) && !lacks_alpha(stage->both);
}

/* Where the models take only colours, alpha has a network of its own. Straight, it is as grey. */
static sfumo_status emit_apart(sf_program *program, sf_upscaling whole, bool is_straight) {
    int colours = sf_channels(&whole.input->tensor) - 1;
    SF_TRY(sf_emit_upscaling(program,
                             (sf_upscaling){whole.stage, whole.heads, false,
                                            sf_channel_view(program, whole.input, 0, colours),
                                            sf_channel_view(program, whole.output, 0, colours),
                                            whole.black, whole.white}));
    if (!is_straight && !whole.heads)
        SF_TRY(sf_load_heads("fast", program->heap, &whole.heads));
    return sf_emit_upscaling(program,
                             (sf_upscaling){whole.stage, whole.heads, !is_straight,
                                            sf_channel_view(program, whole.input, colours, 1),
                                            sf_channel_view(program, whole.output, colours, 1), 0,
                                            whole.opaque});
}

/* A pixel of the result is missing if the nearest one of the input is. */
static sfumo_status restore_holes(sf_program *program, sf_value *input) {
    sf_value *result = program->output;
    program->output = input;
    SF_TRY(sf_emit_resize(program, SFUMO_RESIZE_NEAREST, &result->tensor));
    sf_value *nearest = program->output;
    program->output = result;
    return sf_carry_no_data(program, nearest);
}

/* A plain array's second or fourth channel is taken for alpha, but a file's further band is not. */
static sfumo_status emit(sf_program *program, sf_upscaling whole) {
    sf_meaning meaning = program->meaning;
    sf_value *input = program->output;
    bool is_straight = program->alpha ? program->alpha == SFUMO_ALPHA_STRAIGHT
                                      : program->usage.from_picture && !meaning.opaque;
    bool wraps = whole.stage->options.border == SFUMO_BORDER_WRAP;
    if (sf_channels(&input->tensor) % 2 == 0)
        whole.opaque = meaning.opaque ? meaning.opaque : whole.white;
    program->meaning.opaque = is_straight ? 0 : whole.opaque;
    SF_TRY(sf_fill_hidden(program, (whole.black + whole.white) / 2,
                          wraps ? SFUMO_BORDER_WRAP : SFUMO_BORDER_CONSTANT));
    whole.input = program->output;
    bool is_apart = whole.opaque && !models_take_alpha(whole.stage);
    SF_TRY(is_apart ? emit_apart(program, whole, is_straight) : sf_emit_upscaling(program, whole));
    meaning.all_opaque &= is_apart && !is_straight;
    program->meaning = meaning;
    program->output = whole.output;
    return meaning.has_no_data ? restore_holes(program, input) : SFUMO_OK;
}

static sfumo_status lower(sf_program *program, const void *options) {
    const sf_upscale_stage *stage = options;
    sfumo_tensor shape = program->output->tensor;
    SF_TRY(sf_require_colours(program));
    SF_TRY(find_size(program, stage, &shape));
    SF_TRY(sf_check_result_size(program, &shape));
    sf_place_stretched(program, &shape);
    sf_upscaling whole = {
        stage, stage->heads,        false, program->output, sf_new_value(program, &shape),
        0,     stage->options.white};
    if (!whole.output)
        return SF_OUT_OF_MEMORY();
    if (!whole.white) {
        sf_tones tones = sf_consult_tones(program, SF_PREFERS_WHITE);
        whole.black = tones.black;
        whole.white = tones.white;
    } else if (sf_hides_white(shape.type)) {
        program->tones = (sf_tones){.contrast = whole.white, .depth = 1, .gain = 1};
        sf_set_levels(program, 0, whole.white, true);
    }
    return emit(program, whole);
}

#define OPTION(name, value, kind, field, help) \
    name, value, help, SF_OPTION_##kind, .offset = offsetof(sfumo_upscale_options, field)

static const sf_option options[] = {
    {OPTION("scale", "S", NUMBER, scale,
            "the ratio of the sizes; 1 only restores (default: the model's)"),
     .high = MAX_RATIO, .nonzero = true},
    {OPTION("width", "W", INTEGER, width, "the new width; alone, it keeps the proportions"),
     .low = 1, .high = SF_MAX_SIDE},
    {OPTION("height", "H", INTEGER, height, "the new height; alone, it keeps the proportions"),
     .low = 1, .high = SF_MAX_SIDE},
    {"round", "nearest|down", "a side that is not whole (default: nearest)", SF_OPTION_CHOICE,
     offsetof(sf_upscale_stage, rounding), .high = SF_SIDE_DOWN},
    {"method", "cubic|linear", "how to interpolate from the model's size (default: cubic)",
     SF_OPTION_CHOICE, offsetof(sf_upscale_stage, finish), .high = SF_FINISH_LINEAR},
    {"strength", "S",
     "from 0, which keeps grain and texture, to 1, which restores fully (default: 1)",
     SF_OPTION_VALUES, offsetof(sf_upscale_stage, strength), .high = 1},
    {OPTION("noise", "0|1|2|3", CHOICE, noise,
            "picks a folder's model, or else a strength of 0.5, 0.7, 0.85 or 1"),
     .low = SFUMO_NOISE_0, .high = SFUMO_NOISE_3},
    {OPTION("tta", "", FLAG, tta, "average the 8 orientations: a little better, 8 times slower")},
    {OPTION("model", "PATH", TEXT, model,
            "fast, best, a model's file or a folder of them (default: fast)")},
    {OPTION("model-scale", "N", INTEGER, model_scale,
            "2 if a vgg_7 file doubles, 1 if it denoises (default: from its name)"),
     .low = 1, .high = 16},
    {"once", "", "run a model's file once, and interpolate the rest of the way", SF_OPTION_FLAG,
     .offset = offsetof(sf_upscale_stage, once)},
    {"mirror", "N", "show a model's file N mirrored pixels around the picture", SF_OPTION_INTEGER,
     offsetof(sf_upscale_stage, mirror), .low = 1, .high = MAX_MIRROR},
    {OPTION("white", "W", NUMBER, white,
            "the value of white (default: from the type or the samples)"),
     .low = FLT_MIN, .high = FLT_MAX},
    {OPTION("tile", "N", INTEGER, tile,
            "the largest side of a tile, in input pixels (default: from --memory)"),
     .high = SF_MAX_SIDE},
    {OPTION("overlap", "N", INTEGER, overlap,
            "blend tiles that share N pixels, which is not exact (default: only if need be)"),
     .low = 1, .high = MAX_OVERLAP},
    {OPTION("border", "replicate|wrap", CHOICE, border,
            "wrap, for a texture that tiles (default: replicate)"),
     .low = SFUMO_BORDER_REPLICATE, .high = SFUMO_BORDER_WRAP},
    SF_ALPHA_OPTION(sfumo_upscale_options),
    {0},
};

const sf_op sf_op_upscale = {
    .name = "upscale",
    .summary = "enlarge and restore with a neural network",
    .options = options,
    .size = sizeof(sf_upscale_stage),
    .uses_levels = true,
    .is_network = true,
    .prepare = prepare,
    .lower = lower,
};

SF_DEFINE_ADD(upscale, sfumo_upscale_options)
