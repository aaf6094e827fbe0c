/* Every pass of an upscale, and the step to the final size, as one network, so that tiles bound
 * them all. */
#include "ir/reach.h"
#include "stages/upscale.h"

enum { ORIENTATIONS = 8, USUAL_OVERLAP = 32 };

/* In input pixels. Few models reach further, and what lies beyond has next to no weight. */
enum { WRAPPED_MARGIN = 64 };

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

/* Only a built-in model is given a `strength`. */
static sfumo_status build_pass(sf_net_builder *builder, const sf_upscaler *upscaler,
                               const sf_net_tensor *strength, sf_net_tensor *x) {
    static const float ones[] = {1, 1, 1}, thirds[] = {1 / 3.0f, 1 / 3.0f, 1 / 3.0f};
    builder->further_inputs = strength;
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
                                   const sf_net_tensor *strength, sf_net_tensor *x) {
    static const float shares[] = {1.0f / ORIENTATIONS, 1.0f / ORIENTATIONS, 1.0f / ORIENTATIONS,
                                   1.0f / ORIENTATIONS};
    const sf_net_tensor original = *x;
    SF_TRY(build_pass(builder, upscaler, strength, x));
    for (int orientation = 1; orientation < ORIENTATIONS; orientation++) {
        sf_net_tensor turned = original;
        bool transposes = orientation >= ORIENTATIONS / 2;
        SF_TRY(flip(builder, orientation, &turned));
        SF_TRY(transposes ? sf_net_transpose(builder, &turned) : SFUMO_OK);
        SF_TRY(build_pass(builder, upscaler, strength, &turned));
        SF_TRY(transposes ? sf_net_transpose(builder, &turned) : SFUMO_OK);
        SF_TRY(flip(builder, orientation, &turned));
        SF_TRY(sf_net_combination(builder, SF_ADD, x, turned));
    }
    return sf_net_map(builder, (sf_map){.scale = shares}, x);
}

sfumo_status sf_net_to_size(sf_net_builder *builder, const sf_upscaling *job, const int64_t *wanted,
                            sf_net_tensor *x) {
    bool is_linear = job->stage->finish == SF_FINISH_LINEAR;
    return sf_net_resize(builder, is_linear ? SFUMO_RESIZE_LINEAR : SFUMO_RESIZE_LANCZOS,
                         wanted[SF_Y], wanted[SF_X], x);
}

static bool falls_short(const sf_net_tensor *x, double stretch, const int64_t *wanted) {
    return stretch * (double)x->shape[SF_Y] < (double)wanted[SF_Y] ||
           stretch * (double)x->shape[SF_X] < (double)wanted[SF_X];
}

static sfumo_status build_passes(sf_net_builder *builder, const sf_upscaling *job,
                                 const int64_t *wanted, sf_net_tensor *x) {
    const sf_passes passes = sf_passes_of(job);
    bool averages = job->stage->options.tta && !job->is_alpha;
    for (const sf_upscaler *first = passes.first; first || falls_short(x, passes.stretch, wanted);
         first = NULL) {
        const sf_upscaler *model = first ? first : passes.again;
        int64_t before = x->shape[SF_Y] * x->shape[SF_X];
        sf_net_tensor strength;
        SF_TRY(sf_net_number(builder, first ? (float)passes.strength : 0, &strength));
        if (model)
            SF_TRY((averages ? build_all_ways : build_pass)(builder, model,
                                                            job->heads ? &strength : NULL, x));
        if (!first && x->shape[SF_Y] * x->shape[SF_X] == before)
            return SF_FAIL(SFUMO_BAD_DATA, "the model does not enlarge");
        bool is_last = x->shape[SF_Y] == wanted[SF_Y] && x->shape[SF_X] == wanted[SF_X];
        if (!is_last && sf_types[job->input->tensor.type].kind == 'u')
            SF_TRY(sf_net_clip(builder, 0, 1, x));
    }
    return sf_net_to_size(builder, job, wanted, x);
}

/* Keeps `x` within the range that `original`, which is smaller, has around each place. */
static sfumo_status confine(sf_net_builder *builder, sf_net_tensor original, sf_net_tensor *x) {
    static const float minus_one = -1;
    const sf_map negate = {.scale = &minus_one};
    sf_net_tensor highest = original, lowest = original;
    SF_TRY(sf_net_largest(builder, 3, 3, &highest));
    SF_TRY(sf_net_resize(builder, SFUMO_RESIZE_NEAREST, x->shape[SF_Y], x->shape[SF_X], &highest));
    SF_TRY(sf_net_combination(builder, SF_SMALLER, x, highest));
    SF_TRY(sf_net_map(builder, negate, &lowest));
    SF_TRY(sf_net_largest(builder, 3, 3, &lowest));
    SF_TRY(sf_net_map(builder, negate, &lowest));
    SF_TRY(sf_net_resize(builder, SFUMO_RESIZE_NEAREST, x->shape[SF_Y], x->shape[SF_X], &lowest));
    return sf_net_combination(builder, SF_LARGER, x, lowest);
}

static sfumo_status build_job(sf_net_builder *builder, const sf_upscaling *job,
                              const int64_t *wanted, sf_net_tensor *x) {
    const sf_net_tensor original = *x;
    SF_TRY(build_passes(builder, job, wanted, x));
    return job->is_alpha && falls_short(&original, 1, wanted) ? confine(builder, original, x)
                                                              : SFUMO_OK;
}

sf_frame sf_frame_of(const sf_upscaling *job) {
    sf_frame frame = {0};
    for (int axis = SF_Y; axis <= SF_X; axis++) {
        int64_t from = job->input->tensor.shape[axis - SF_Y],
                to = job->output->tensor.shape[axis - SF_Y];
        if (job->stage->options.border == SFUMO_BORDER_WRAP) {
            frame.margin[axis] = sf_round_up(WRAPPED_MARGIN * SF_MAX(from / to, 1),
                                             from / sf_common_divisor(from, to));
            frame.crop[axis] = frame.margin[axis] * to / from;
        }
        frame.given[axis] = from + 2 * frame.margin[axis];
        frame.wanted[axis] = to + 2 * frame.crop[axis];
    }
    return frame;
}

/* Only the part of a frame that the result depends on is ever computed. */
sfumo_status sf_net_unframe(sf_net_builder *builder, const sf_frame *frame, sf_net_tensor *x) {
    for (int axis = SF_Y; axis <= SF_X; axis++)
        SF_TRY(sf_net_slice(builder, axis, frame->crop[axis], 1,
                            frame->wanted[axis] - 2 * frame->crop[axis], x));
    return SFUMO_OK;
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

static sfumo_status build_framed(sf_net_builder *builder, const sf_upscaling *job,
                                 const sf_frame *frame) {
    sf_net_tensor x = {SF_AXES, {1, sf_channels(&job->input->tensor)}};
    for (int axis = SF_Y; axis <= SF_X; axis++)
        x.shape[axis] = frame->given[axis] - 2 * frame->margin[axis];
    double span = job->white - job->black, lift = job->black / span;
    double last_span = job->opaque ? job->opaque / span : 1, last_lift = job->opaque ? 0 : lift;
    SF_TRY(sf_net_load(builder, sf_nchw, (sf_load_spec){1, .scale = 1 / (float)span}, &x));
    SF_TRY(adjust(builder, -lift, 1 / last_span, -last_lift, &x));
    SF_TRY(sf_net_pad(builder, frame->margin, frame->margin, SFUMO_BORDER_WRAP, 0, &x));
    SF_TRY(build_job(builder, job, frame->wanted, &x));
    SF_TRY(sf_net_unframe(builder, frame, &x));
    SF_TRY(adjust(builder, lift, last_span, last_lift, &x));
    return sf_net_store(builder, sf_nchw, (float)span, &x);
}

sfumo_status sf_build_picture(sf_net_builder *builder, const sf_upscaling *job,
                              const int64_t *given, const int64_t *wanted) {
    return build_framed(builder, job,
                        &(sf_frame){.given = {[SF_Y] = given[SF_Y], given[SF_X]},
                                    .wanted = {[SF_Y] = wanted[SF_Y], wanted[SF_X]}});
}

sfumo_status sf_emit_network(sf_program *program, const sf_network *network, sf_value *input,
                             sf_value *output) {
    static const int axes[] = {SF_Y, SF_X, SF_C};
    if (!(input = sf_network_view(program, input, axes)) ||
        !(output = sf_network_view(program, output, axes)))
        return SF_OUT_OF_MEMORY();
    program->output = input;
    return sf_emit_to(program, (sf_node){SF_NETWORK, .network = *network}, output);
}

sf_blending sf_blending_of(const sf_upscaling *job) {
    const sfumo_upscale_options *options = &job->stage->options;
    if (job->is_alpha || (!sf_passes_of(job).first && sf_gain_of(job) == 1))
        return (sf_blending){0};
    int usual = options->tile ? SF_MIN(USUAL_OVERLAP, options->tile / 4) : USUAL_OVERLAP;
    return (sf_blending){options->overlap ? options->overlap : usual, options->overlap > 0,
                         .repetition = 1};
}

sfumo_status sf_emit_upscaling(sf_program *program, sf_upscaling job) {
    if (!job.input || !job.output)
        return SF_OUT_OF_MEMORY();
    const sf_frame frame = sf_frame_of(&job);
    const sf_blending blending = sf_blending_of(&job);
    int tile = job.stage->options.tile, side = program->usage.blended_side;
    SF_TRY(blending.overlap && !side ? sf_limit_side(&job, &side) : SFUMO_OK);
    if (tile && (side ? tile < side : blending.is_asked))
        side = tile;
    if (blending.overlap && side && side >= 2 * blending.overlap &&
        side < SF_MAX(frame.given[SF_Y], frame.given[SF_X]))
        return sf_emit_in_tiles(program, &job, side);
    sf_net_builder builder = {program->heap,
                              {.prefers_half = true, .tile_side = tile, .blending = blending},
                              job.is_alpha ? "alpha" : "upscale"};
    sfumo_status status = build_framed(&builder, &job, &frame);
    if (status != SFUMO_BAD_DATA || !blending.overlap)
        return status ? status : sf_emit_network(program, &builder.network, job.input, job.output);
    SF_TRY(sf_find_side_that_builds(&job, &side));
    side = tile ? SF_MIN(tile, side) : side;
    return side >= 2 * blending.overlap
               ? sf_emit_in_tiles(program, &job, side)
               : SF_FAIL(SFUMO_BAD_ARGUMENT, "tiles of %d pixels cannot share %d", side,
                         blending.overlap);
}
