/* filter and sepfilter: correlation with the caller's taps. */
#include <math.h>

#include "stages/stencil.h"

static int length_of(const sfumo_kernel *kernel) {
    return kernel->width * kernel->height;
}

/* -1 stands for the centre, as in OpenCV. */
static sfumo_status check_anchor(const sfumo_point *anchor, int width, int height) {
    if (anchor && (anchor->x < -1 || anchor->x >= width || anchor->y < -1 || anchor->y >= height))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "--anchor %d,%d lies outside the %dx%d kernel",
                       anchor->x, anchor->y, width, height);
    return SFUMO_OK;
}

static sf_window anchored(sf_window window, const sfumo_point *anchor) {
    if (anchor && anchor->x >= 0)
        window.anchor_x = anchor->x;
    if (anchor && anchor->y >= 0)
        window.anchor_y = anchor->y;
    return window;
}

/* What a kernel does to a flat area, and whether it only averages. */
typedef struct weights {
    double sum;
    bool has_negative;
} weights;

static weights weigh(const sfumo_kernel *kernel) {
    weights all = {0};
    for (int i = 0; i < length_of(kernel); i++)
        all = (weights){all.sum + kernel->taps[i], all.has_negative || kernel->taps[i] < 0};
    return all;
}

/* A weighted mean moves pixels, so alpha goes with them. Other taps change values, and leave it. */
static sfumo_status lower_taps(sf_program *program, sf_filter_emitter *emit, const void *options,
                               weights taps, double delta, sfumo_type type) {
    sf_value *input = program->output;
    sf_mixing mixing = sf_start_mixing(program);
    bool keeps_flat = fabs(taps.sum - 1) <= 1e-6 && !delta;
    SF_TRY(emit(program, options, type));
    sf_set_filtered_levels(program, input->tensor.type, keeps_flat);
    double opaque = sf_opaque_after(program, input->tensor.type);
    if (!keeps_flat || taps.has_negative)
        return sf_filter_visible(program, mixing, opaque);
    SF_TRY(sf_average_visible(program, mixing));
    if (opaque == program->meaning.opaque)
        return SFUMO_OK;
    /* The new type has another range for alpha, so that is filtered in the old one. */
    sf_value *result = program->output;
    program->output = input;
    SF_TRY(emit(program, options, SFUMO_SAME_TYPE));
    sf_value *filtered = program->output;
    program->output = result;
    return sf_carry_alpha(program, filtered, opaque);
}

sfumo_status sf_lower_mean(sf_program *program, sf_filter_emitter *emit, const void *options,
                           sfumo_type type) {
    return lower_taps(program, emit, options, (weights){1}, 0, type);
}

static sfumo_status prepare_filter(void *options, sf_heap *heap) {
    (void)heap;
    const sfumo_filter_options *filter = options;
    if (!filter->kernel.taps)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "give --kernel");
    SF_TRY(sf_check_border(filter->border, filter->border_value));
    return check_anchor(filter->anchor, filter->kernel.width, filter->kernel.height);
}

static sfumo_status emit_filter(sf_program *program, const void *options, sfumo_type type) {
    const sfumo_filter_options *filter = options;
    sf_window window = sf_centred_window(program, filter->kernel.width, filter->kernel.height,
                                         filter->border, filter->border_value);
    return sf_emit_dense(program, anchored(window, filter->anchor), filter->kernel.taps,
                         filter->delta, type);
}

static sfumo_status lower_filter(sf_program *program, const void *options) {
    const sfumo_filter_options *filter = options;
    return lower_taps(program, emit_filter, filter, weigh(&filter->kernel), filter->delta,
                      filter->type);
}

static sfumo_status check_vector(const sfumo_kernel *kernel, const char *name) {
    if (kernel->taps && kernel->width > 1 && kernel->height > 1)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "--%s must be one row or one column, not %dx%d", name,
                       kernel->width, kernel->height);
    return SFUMO_OK;
}

static sfumo_status prepare_sepfilter(void *options, sf_heap *heap) {
    (void)heap;
    sfumo_sepfilter_options *filter = options;
    if (!filter->kx.taps && !filter->ky.taps)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "give --kx, and --ky if it differs");
    SF_TRY(check_vector(&filter->kx, "kx"));
    SF_TRY(check_vector(&filter->ky, "ky"));
    filter->kx = filter->kx.taps ? filter->kx : filter->ky;
    filter->ky = filter->ky.taps ? filter->ky : filter->kx;
    SF_TRY(sf_check_border(filter->border, filter->border_value));
    return check_anchor(filter->anchor, length_of(&filter->kx), length_of(&filter->ky));
}

static sfumo_status emit_sepfilter(sf_program *program, const void *options, sfumo_type type) {
    const sfumo_sepfilter_options *filter = options;
    sf_window window = sf_centred_window(program, length_of(&filter->kx), length_of(&filter->ky),
                                         filter->border, filter->border_value);
    sf_doubles numbers = {.column = filter->ky.taps, filter->kx.taps, filter->delta};
    return sf_emit_separable_with(program, anchored(window, filter->anchor), numbers, type);
}

static sfumo_status lower_sepfilter(sf_program *program, const void *options) {
    const sfumo_sepfilter_options *filter = options;
    weights x = weigh(&filter->kx), y = weigh(&filter->ky);
    return lower_taps(program, emit_sepfilter, filter,
                      (weights){x.sum * y.sum, x.has_negative || y.has_negative}, filter->delta,
                      filter->type);
}

#define ANCHOR_OPTION(options)                                                          \
    {                                                                                   \
        "anchor", "X,Y", "the tap that lies on the output pixel (default: the centre)", \
            SF_OPTION_POINT, offsetof(options, anchor), .low = -1, .high = SF_MAX_TAPS  \
    }

static const sf_option filter_options[] = {
    {"kernel", "'ROW; ROW'|@FILE", "the taps, such as '0 -1 0; -1 5 -1; 0 -1 0'", SF_OPTION_KERNEL,
     offsetof(sfumo_filter_options, kernel), .high = SF_MAX_DENSE_SIDE},
    ANCHOR_OPTION(sfumo_filter_options),
    SF_DELTA_OPTION(sfumo_filter_options),
    SF_FILTER_TYPE_OPTION(sfumo_filter_options, "the input's"),
    SF_BORDER_OPTIONS(sfumo_filter_options),
    SF_ALPHA_OPTION(sfumo_filter_options),
    {0},
};

static const sf_option sepfilter_options[] = {
    {"kx", "'TAPS'|@FILE", "the taps along a row, such as '1 2 1' (default: as ky)",
     SF_OPTION_KERNEL, offsetof(sfumo_sepfilter_options, kx), .high = SF_MAX_TAPS},
    {"ky", "'TAPS'|@FILE", "the taps down a column (default: as kx)", SF_OPTION_KERNEL,
     offsetof(sfumo_sepfilter_options, ky), .high = SF_MAX_TAPS},
    ANCHOR_OPTION(sfumo_sepfilter_options),
    SF_DELTA_OPTION(sfumo_sepfilter_options),
    SF_FILTER_TYPE_OPTION(sfumo_sepfilter_options, "the input's"),
    SF_BORDER_OPTIONS(sfumo_sepfilter_options),
    SF_ALPHA_OPTION(sfumo_sepfilter_options),
    {0},
};

const sf_op sf_op_filter = {
    .name = "filter",
    .summary = "correlate with a kernel (filter2D)",
    .options = filter_options,
    .size = sizeof(sfumo_filter_options),
    .further_types = SF_TYPE_BIT(F64),
    .prepare = prepare_filter,
    .lower = lower_filter,
};

const sf_op sf_op_sepfilter = {
    .name = "sepfilter",
    .summary = "correlate with a row kernel and a column kernel",
    .options = sepfilter_options,
    .size = sizeof(sfumo_sepfilter_options),
    .further_types = SF_TYPE_BIT(F64),
    .prepare = prepare_sepfilter,
    .lower = lower_sepfilter,
};

SF_DEFINE_ADD(filter, sfumo_filter_options)
SF_DEFINE_ADD(sepfilter, sfumo_sepfilter_options)
