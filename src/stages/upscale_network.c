/* Every pass of an upscale, and the step to the final size, as one network, so that tiles bound
 * them all. */
#include "stages/upscale.h"

enum { ORIENTATIONS = 8 };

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

/* The first pass is `first`, if there is one, and `again` repeats until the picture is large
 * enough. */
static sfumo_status build_passes(sf_net_builder *builder, const sf_upscaling *job,
                                 const int64_t *wanted, const sf_upscaler *first,
                                 const sf_upscaler *again, sf_net_tensor *x) {
    bool averages = job->stage->options.tta && !job->is_alpha;
    for (; first || x->shape[SF_Y] < wanted[SF_Y] || x->shape[SF_X] < wanted[SF_X]; first = NULL) {
        int64_t before = x->shape[SF_Y] * x->shape[SF_X];
        if (first || again)
            SF_TRY((averages ? build_all_ways : build_pass)(builder, first ? first : again, x));
        if (!first && x->shape[SF_Y] * x->shape[SF_X] == before)
            return SF_FAIL(SFUMO_BAD_DATA, "the model does not enlarge");
        bool is_last = x->shape[SF_Y] == wanted[SF_Y] && x->shape[SF_X] == wanted[SF_X];
        if (!is_last && sf_types[job->input->tensor.type].kind == 'u')
            SF_TRY(sf_net_clip(builder, 0, 1, x));
    }
    return sf_net_resize(builder, job->stage->as_w2xc ? SFUMO_RESIZE_LINEAR : SFUMO_RESIZE_LANCZOS,
                         wanted[SF_Y], wanted[SF_X], x);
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
    const sf_upscale_stage *stage = job->stage;
    const sf_net_tensor original = *x;
    bool grows = x->shape[SF_Y] < wanted[SF_Y] || x->shape[SF_X] < wanted[SF_X];
    if (!job->is_alpha)
        return build_passes(builder, job, wanted,
                            stage->both && (grows || !stage->denoiser) ? stage->both
                                                                       : stage->denoiser,
                            stage->scaler ? stage->scaler : stage->both, x);
    SF_TRY(build_passes(builder, job, wanted, NULL, stage->for_alpha, x));
    return grows ? confine(builder, original, x) : SFUMO_OK;
}

static int64_t common_divisor(int64_t a, int64_t b) {
    return b ? common_divisor(b, a % b) : a;
}

/* Surrounds the picture with copies of itself, to a width that is whole in the result too. Only the
 * part of them that the result depends on is ever computed. */
static sfumo_status build_wrapped(sf_net_builder *builder, const sf_upscaling *job,
                                  sf_net_tensor *x) {
    const int64_t *size = job->output->tensor.shape;
    int64_t margin[SF_AXES] = {0}, crop[SF_AXES], wanted[SF_AXES];
    for (int axis = SF_Y; axis <= SF_X; axis++) {
        int64_t from = x->shape[axis], unit = from / common_divisor(from, size[axis]);
        margin[axis] = sf_round_up(WRAPPED_MARGIN * SF_MAX(from / size[axis], 1), unit);
        crop[axis] = margin[axis] * size[axis] / from;
        wanted[axis] = size[axis] + 2 * crop[axis];
    }
    SF_TRY(sf_net_pad(builder, margin, margin, SFUMO_BORDER_WRAP, 0, x));
    SF_TRY(build_job(builder, job, wanted, x));
    SF_TRY(sf_net_slice(builder, SF_Y, crop[SF_Y], 1, size[SF_Y], x));
    return sf_net_slice(builder, SF_X, crop[SF_X], 1, size[SF_X], x);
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

sfumo_status sf_emit_upscaling(sf_program *program, sf_upscaling job) {
    static const int axes[] = {SF_Y, SF_X, SF_C};
    if (!(job.input = sf_network_view(program, job.input, axes)) ||
        !(job.output = sf_network_view(program, job.output, axes)))
        return SF_OUT_OF_MEMORY();
    sf_net_builder builder = {program->heap,
                              {.prefers_half = true, .tile_side = job.stage->options.tile},
                              job.is_alpha ? "alpha" : "upscale"};
    const int64_t *shape = job.input->tensor.shape;
    sf_net_tensor x = {SF_AXES, {1, shape[SF_C], shape[SF_Y], shape[SF_X]}};
    double span = job.white - job.black, lift = job.black / span;
    double last_span = job.opaque ? job.opaque / span : 1, last_lift = job.opaque ? 0 : lift;
    SF_TRY(sf_net_load(&builder, sf_nchw, (sf_load_spec){1, .scale = 1 / (float)span}, &x));
    SF_TRY(adjust(&builder, -lift, 1 / last_span, -last_lift, &x));
    SF_TRY(job.stage->options.border == SFUMO_BORDER_WRAP
               ? build_wrapped(&builder, &job, &x)
               : build_job(&builder, &job, job.output->tensor.shape, &x));
    SF_TRY(adjust(&builder, lift, last_span, last_lift, &x));
    SF_TRY(sf_net_store(&builder, sf_nchw, (float)span, &x));
    program->output = job.input;
    return sf_emit_to(program, (sf_node){SF_NETWORK, .network = builder.network}, job.output);
}
