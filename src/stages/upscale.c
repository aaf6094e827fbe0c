/* upscale: every pass, and the step to the final size, is one network, so that tiles bound them
 * all. Alpha has a network of its own, unless the models take it. */
#include "stages/upscale.h"

#include <float.h>
#include <math.h>

#include "stages/stages.h"

enum { MAX_RATIO = 1024, ORIENTATIONS = 8 };

static sfumo_status prepare(void *options, sf_heap *heap) {
    sf_upscale_stage *stage = options;
    if (stage->options.scale && (stage->options.width || stage->options.height))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "give either --scale, or --width, --height or both");
    const sfumo_upscale_options *given = &stage->options;
    bool runs_none = given->scale && given->scale < 1 && !given->noise && !stage->as_w2xc;
    SF_TRY(sf_choose_upscalers(stage, heap));
    if (runs_none && !stage->both && !stage->denoiser && (given->tta || given->model))
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "--%s does nothing, as a --scale below 1 runs no model without --noise",
                       given->tta ? "tta" : "model");
    return SFUMO_OK;
}

/* A model for luma leaves the colour to cubic interpolation. */
static sfumo_status build_luma(sf_net_builder *builder, const sf_upscaler *upscaler,
                               sf_net_tensor *x) {
    static const float to_luma[] = {.299f, .587f, .114f};
    static const float to_chroma[] = {-.492f * .299f, -.492f * .587f, .492f * .886f,
                                      .877f * .701f,  -.877f * .587f, -.877f * .114f};
    static const float to_colour[] = {1, 0, 1.140f, 1, -.395f, -.581f, 1, 2.032f, 0};
    sf_net_tensor chroma = *x;
    SF_TRY(sf_net_mix(builder, 1, to_luma, NULL, x));
    SF_TRY(sf_net_upscaler(builder, upscaler, x));
    SF_TRY(sf_net_mix(builder, 2, to_chroma, NULL, &chroma));
    SF_TRY(sf_net_resize(builder, SFUMO_RESIZE_CUBIC, x->shape[SF_Y], x->shape[SF_X], &chroma));
    SF_TRY(sf_net_concat(builder, SF_C, x, chroma));
    return sf_net_mix(builder, 3, to_colour, NULL, x);
}

/* Grey is repeated and a missing alpha is opaque, for a model that takes RGBA. */
static sfumo_status build_with_alpha(sf_net_builder *builder, const sf_upscaler *upscaler,
                                     sf_net_tensor *x) {
    static const float opaque[] = {0, 0, 0, 1};
    int channels = (int)x->shape[SF_C], colours = channels < 3 ? 1 : 3;
    float widen[4 * SF_RGBA_CHANNELS] = {0}, narrow[SF_RGBA_CHANNELS * 4] = {0};
    for (int c = 0; c < 3 + channels - colours; c++) {
        int own = c < 3 ? c % colours : colours;
        widen[c * channels + own] = 1;
        narrow[own * 4 + c] = c < 3 ? (float)colours / 3 : 1;
    }
    SF_TRY(sf_net_mix(builder, 4, widen, channels > colours ? NULL : opaque, x));
    SF_TRY(sf_net_upscaler(builder, upscaler, x));
    return sf_net_mix(builder, channels, narrow, NULL, x);
}

static sfumo_status build_pass(sf_net_builder *builder, const sf_upscaler *upscaler,
                               sf_net_tensor *x) {
    static const float ones[] = {1, 1, 1}, thirds[] = {1 / 3.0f, 1 / 3.0f, 1 / 3.0f};
    if (x->shape[SF_C] == upscaler->channels)
        return sf_net_upscaler(builder, upscaler, x);
    if (upscaler->channels == 4)
        return build_with_alpha(builder, upscaler, x);
    if (upscaler->channels == 1)
        return build_luma(builder, upscaler, x);
    SF_TRY(sf_net_mix(builder, 3, ones, NULL, x));
    SF_TRY(sf_net_upscaler(builder, upscaler, x));
    return sf_net_mix(builder, 1, thirds, NULL, x);
}

static sfumo_status flip(sf_net_builder *builder, int orientation, sf_net_tensor *x) {
    for (int axis = SF_Y; axis <= SF_X; axis++)
        if (orientation >> (axis - SF_Y) & 1)
            SF_TRY(sf_net_slice(builder, axis, x->shape[axis] - 1, -1, x->shape[axis], x));
    return SFUMO_OK;
}

static sfumo_status build_all_ways(sf_net_builder *builder, const sf_upscaler *upscaler,
                                   sf_net_tensor *x) {
    static const float shares[] = {1.0f / ORIENTATIONS, 1.0f / ORIENTATIONS, 1.0f / ORIENTATIONS,
                                   1.0f / ORIENTATIONS};
    const sf_net_tensor original = *x;
    SF_TRY(build_pass(builder, upscaler, x));
    for (int orientation = 1; orientation < ORIENTATIONS; orientation++) {
        sf_net_tensor turned = original;
        bool transposes = orientation >= ORIENTATIONS / 2;
        SF_TRY(flip(builder, orientation, &turned));
        SF_TRY(transposes ? sf_net_transpose(builder, &turned) : SFUMO_OK);
        SF_TRY(build_pass(builder, upscaler, &turned));
        SF_TRY(transposes ? sf_net_transpose(builder, &turned) : SFUMO_OK);
        SF_TRY(flip(builder, orientation, &turned));
        SF_TRY(sf_net_combination(builder, SF_ADD, x, turned));
    }
    return sf_net_map(builder, (sf_map){.scale = shares}, x);
}

/* One network of the stage. */
typedef struct job {
    const sf_upscale_stage *stage;
    enum { UNHIDE, COLOUR, ALPHA } kind;
    sf_value *input, *output;
    double black, white; /* which the network sees as 0 and 1 */
    double opaque;       /* likewise for the last channel, if the job has alpha beside colour */
} job;

/* The first pass is `first`, if there is one, and `again` repeats until the picture is large
 * enough. */
static sfumo_status build_passes(sf_net_builder *builder, const job *job, const sf_upscaler *first,
                                 const sf_upscaler *again, sf_net_tensor *x) {
    const int64_t *wanted = job->output->tensor.shape;
    bool averages = job->stage->options.tta && job->kind == COLOUR;
    for (; first || x->shape[SF_Y] < wanted[SF_Y] || x->shape[SF_X] < wanted[SF_X]; first = NULL) {
        int64_t before = x->shape[SF_Y] * x->shape[SF_X];
        if (first || again)
            SF_TRY((averages ? build_all_ways : build_pass)(builder, first ? first : again, x));
        if (!first && x->shape[SF_Y] * x->shape[SF_X] == before)
            return SF_FAIL(SFUMO_BAD_DATA, "the model does not enlarge");
        bool is_last = x->shape[SF_Y] == wanted[SF_Y] && x->shape[SF_X] == wanted[SF_X];
        if (!is_last && sf_types[job->input->tensor.type].kind == 'u')
            SF_TRY(sf_net_map(builder, (sf_map){.curve = SF_CLIP, .high = 1}, x));
    }
    return sf_net_resize(builder, job->stage->as_w2xc ? SFUMO_RESIZE_LINEAR : SFUMO_RESIZE_LANCZOS,
                         wanted[SF_Y], wanted[SF_X], x);
}

static sfumo_status build_job(sf_net_builder *builder, const job *job, sf_net_tensor *x) {
    const sf_upscale_stage *stage = job->stage;
    const int64_t *wanted = job->output->tensor.shape;
    const sf_net_tensor original = *x;
    bool grows = x->shape[SF_Y] < wanted[SF_Y] || x->shape[SF_X] < wanted[SF_X];
    if (job->kind == UNHIDE)
        return sf_net_unhide(builder, x);
    if (job->kind == COLOUR)
        return build_passes(builder, job,
                            stage->both && (grows || !stage->denoiser) ? stage->both
                                                                       : stage->denoiser,
                            stage->scaler ? stage->scaler : stage->both, x);
    SF_TRY(build_passes(builder, job, NULL, stage->for_alpha, x));
    return grows ? sf_net_confine(builder, original, x) : SFUMO_OK;
}

/* A load or a store has one scale. This adds what differs between the channels. */
static sfumo_status adjust(sf_net_builder *builder, double offset, double last_scale,
                           double last_offset, sf_net_tensor *x) {
    if (!offset && last_scale == 1 && !last_offset)
        return SFUMO_OK;
    float *scales = sf_heap_new(builder->heap, 2 * (size_t)SF_RGBA_CHANNELS, sizeof *scales);
    if (!scales)
        return SF_OUT_OF_MEMORY();
    float *offsets = scales + SF_RGBA_CHANNELS;
    for (int c = 0; c < x->shape[SF_C]; c++) {
        bool is_last = c == x->shape[SF_C] - 1;
        scales[c] = is_last ? (float)last_scale : 1;
        offsets[c] = (float)(is_last ? last_offset : offset);
    }
    return sf_net_map(builder, (sf_map){.scale = scales, .offset = offsets}, x);
}

static sfumo_status emit(sf_program *program, job job) {
    static const int axes[] = {SF_Y, SF_X, SF_C};
    if (!(job.input = sf_network_view(program, job.input, axes)) ||
        !(job.output = sf_network_view(program, job.output, axes)))
        return SF_OUT_OF_MEMORY();
    sf_net_builder builder = {program->heap,
                              {.prefers_half = true,
                               .needs_single = job.kind == UNHIDE,
                               .tile_side = job.stage->options.tile},
                              job.kind == COLOUR ? "upscale" : "alpha"};
    const int64_t *shape = job.input->tensor.shape;
    sf_net_tensor x = {SF_AXES, {1, shape[SF_C], shape[SF_Y], shape[SF_X]}};
    double span = job.white - job.black, lift = job.black / span;
    double last_span = job.opaque ? job.opaque / span : 1, last_lift = job.opaque ? 0 : lift;
    SF_TRY(sf_net_load(&builder, sf_nchw, (sf_load_spec){1, .scale = 1 / (float)span}, &x));
    SF_TRY(adjust(&builder, -lift, 1 / last_span, -last_lift, &x));
    SF_TRY(build_job(&builder, &job, &x));
    SF_TRY(adjust(&builder, lift, last_span, last_lift, &x));
    SF_TRY(sf_net_store(&builder, sf_nchw, (float)span, &x));
    program->output = job.input;
    return sf_emit_to(program, (sf_node){SF_NETWORK, .network = builder.network}, job.output);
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
                                     : 1;
    bool rounds = !stage->as_w2xc && (options->scale || options->width || options->height);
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

/* Emits the networks for a picture with alpha, where the models take only its colours. */
static sfumo_status emit_apart(sf_program *program, job whole) {
    sfumo_tensor shape = whole.input->tensor;
    int colours = (int)--shape.shape[2];
    sf_value *unhidden = sf_new_value(program, &shape);
    SF_TRY(emit(program,
                (job){whole.stage, UNHIDE, whole.input, unhidden, 0, whole.white - whole.black}));
    SF_TRY(emit(program, (job){whole.stage, COLOUR, unhidden,
                               sf_channel_view(program, whole.output, 0, colours), whole.black,
                               whole.white}));
    return emit(program,
                (job){whole.stage, ALPHA, sf_channel_view(program, whole.input, colours, 1),
                      sf_channel_view(program, whole.output, colours, 1), 0, whole.opaque});
}

static sfumo_status lower(sf_program *program, const void *options) {
    const sf_upscale_stage *stage = options;
    sfumo_tensor shape = program->output->tensor;
    SF_TRY(sf_require_colours(program));
    SF_TRY(find_size(program, stage, &shape));
    SF_TRY(sf_check_result_size(program, &shape));
    sf_place_stretched(program, &shape);
    job whole = {
        stage, COLOUR, program->output, sf_new_value(program, &shape), 0, stage->options.white};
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
    if (sf_channels(&shape) % 2 == 0)
        whole.opaque = program->meaning.opaque ? program->meaning.opaque : whole.white;
    SF_TRY((whole.opaque && !models_take_alpha(stage) ? emit_apart : emit)(program, whole));
    program->output = whole.output;
    return SFUMO_OK;
}

#define OPTION(name, value, kind, field, help) \
    name, value, help, SF_OPTION_##kind, .offset = offsetof(sfumo_upscale_options, field)

static const sf_option options[] = {
    {OPTION("scale", "S", NUMBER, scale,
            "the ratio of the sizes; 1 only denoises (default: the model's)"),
     .high = MAX_RATIO, .nonzero = true},
    {OPTION("width", "W", INTEGER, width, "the new width; alone, it keeps the proportions"),
     .low = 1, .high = SF_MAX_SIDE},
    {OPTION("height", "H", INTEGER, height, "the new height; alone, it keeps the proportions"),
     .low = 1, .high = SF_MAX_SIDE},
    {OPTION("noise", "0|1|2|3", CHOICE, noise,
            "remove JPEG artefacts, from faint ones to heavy ones"),
     .low = SFUMO_NOISE_0, .high = SFUMO_NOISE_3},
    {OPTION("tta", "", FLAG, tta, "average the 8 orientations: a little better, 8 times slower")},
    {OPTION("model", "PATH", TEXT, model,
            "a JSON, ncnn or ONNX file, or a folder of them (default: built in)")},
    {OPTION("model-scale", "N", INTEGER, model_scale,
            "2 if a vgg_7 file doubles, 1 if it denoises (default: from its name)"),
     .low = 1, .high = 16},
    {OPTION("white", "W", NUMBER, white,
            "the value of white (default: from the type or the samples)"),
     .low = FLT_MIN, .high = FLT_MAX},
    {OPTION("tile", "N", INTEGER, tile,
            "the largest side of a tile, in input pixels (default: from --memory)"),
     .high = SF_MAX_SIDE},
    {OPTION("border", "replicate|wrap", CHOICE, border,
            "wrap, for a texture that tiles (default: replicate)"),
     .low = SFUMO_BORDER_REPLICATE, .high = SFUMO_BORDER_WRAP},
    SF_ALPHA_OPTION(sfumo_upscale_options),
    {0},
};

const sf_op sf_op_upscale = {
    .name = "upscale",
    .summary = "enlarge or denoise with a neural network",
    .options = options,
    .size = sizeof(sf_upscale_stage),
    .uses_levels = true,
    .is_network = true,
    .prepare = prepare,
    .lower = lower,
};

SF_DEFINE_ADD(upscale, sfumo_upscale_options)
