/* sobel, scharr and laplacian. */
#include <math.h>

#include "stages/stencil.h"

enum { MAX_SIZE = 31, MAX_EXACT_LAPLACIAN = 9 };

typedef sfumo_derivative_options derivative;

typedef struct axis {
    int size;
    double taps[MAX_SIZE];
} axis;

/* Size 1 means three taps along a derivative, and no smoothing across it. */
static int size_for(int size, int order) {
    return size == 1 && order ? 3 : size;
}

/* [1 1] convolved with itself, with `order` of the factors replaced by [-1 1]. */
static axis sobel_axis(int size, int order) {
    axis made = {size_for(size, order), {1}};
    for (int length = 1; length < made.size; length++)
        for (int i = length; i >= 0; i--)
            made.taps[i] = (i ? made.taps[i - 1] : 0) + (length <= order ? -1 : 1) * made.taps[i];
    return made;
}

static double gain_of(const double *taps, int count) {
    double gain = 0;
    for (int i = 0; i < count; i++)
        gain += fabs(taps[i]);
    return gain;
}

/* Whether whole-number sums outgrow f32, yet fit the exact primitive. */
static bool needs_integers(sfumo_type input, const axis *x, const axis *y) {
    double column = (sf_types[input].high + 1) * gain_of(y->taps, y->size),
           whole = column * gain_of(x->taps, x->size);
    return !sf_is_float(input) && whole > 0x1p24 && whole < 0x1p53 && column < 0x1p31;
}

static double scale_of(const derivative *options) {
    return options->scale ? sf_meant(options->scale) : 1;
}

static bool is_scaled(const derivative *options) {
    return scale_of(options) != 1 || options->delta != 0;
}

/* One use of a derivative. Its taps sum to 0, so results lie within half the input's range times
 * `gain`, the sum of the taps' magnitudes. */
typedef struct job {
    const derivative *options;
    sf_mixing mixing;
    double gain;
    sfumo_type type, type_of_sum;
} job;

static sfumo_type holding_type(const derivative *options, sfumo_type input, double gain) {
    double scale = scale_of(options), span = sf_types[input].high - sf_types[input].low;
    bool is_whole =
        !sf_is_float(input) && scale == rint(scale) && options->delta == rint(options->delta);
    double reach = fabs(scale) * gain / 2 * span + fabs(options->delta);
    return is_whole && reach <= INT16_MAX ? SFUMO_S16 : input == SFUMO_F64 ? SFUMO_F64 : SFUMO_F32;
}

/* The scale and delta come after the sum, so that its taps stay whole and cancel exactly. Without
 * them, the sum can be rounded at once. */
static job start(sf_program *program, const derivative *options, double gain) {
    sfumo_type input = program->output->tensor.type;
    sfumo_type type = options->type                ? options->type
                      : program->usage.keeps_types ? input
                                                   : holding_type(options, input, gain);
    program->widens |= !options->type && type != input;
    return (job){options, sf_start_mixing(program), gain, type,
                 is_scaled(options) ? sf_working_type(program, type) : type};
}

/* No slope shows as mid-grey, which among 256 levels is the 128th above black. */
static void set_levels(sf_program *program, const job *job) {
    const derivative *options = job->options;
    sf_tones *tones = &program->tones;
    double span =
        (tones->white - tones->black) * (options->scale || options->delta ? 1 : job->gain);
    double black = options->delta - (span == 255 || span == 65535 ? span + 1 : span) / 2;
    tones->origin = options->delta;
    if (sf_hides_white(job->type))
        sf_set_levels(program, black, black + span, !options->type && !tones->is_guess);
    else
        sf_set_filtered_levels(program, job->mixing.input->tensor.type, false);
}

static sfumo_status finish(sf_program *program, const job *job) {
    const derivative *options = job->options;
    if (is_scaled(options))
        SF_TRY(sf_emit_convert_to(program, scale_of(options), options->delta, job->type));
    set_levels(program, job);
    return sf_filter_visible(program, job->mixing,
                             sf_opaque_after(program, job->mixing.input->tensor.type));
}

static sfumo_status emit(sf_program *program, const derivative *options, axis x, axis y) {
    job job = start(program, options, gain_of(x.taps, x.size) * gain_of(y.taps, y.size));
    sfumo_type sum = job.type_of_sum;
    sf_window window =
        sf_centred_window(program, x.size, y.size, options->border, options->border_value);
    SF_TRY(
        sum != SFUMO_F64 && needs_integers(job.mixing.input->tensor.type, &x, &y)
            ? sf_emit_integer_separable(program, window, y.taps, x.taps, (sf_integer_taps){0}, sum)
            : sf_emit_separable(program, window, y.taps, x.taps, (sf_separable){0}, sum));
    return finish(program, &job);
}

static sfumo_status set_defaults(derivative *options, int size) {
    options->size = options->size ? options->size : size;
    if (options->size % 2 == 0)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "--size must be odd, not %d", options->size);
    return sf_check_border(options->border, options->border_value);
}

static sfumo_status prepare_sobel(void *options, sf_heap *heap) {
    (void)heap;
    derivative *sobel = options;
    SF_TRY(set_defaults(sobel, 3));
    int order = SF_MAX(sobel->dx, sobel->dy);
    if (!order)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "give --dx or --dy, the order of the derivative");
    if (order >= size_for(sobel->size, order))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "a derivative of order %d needs a --size above %d",
                       order, order);
    return SFUMO_OK;
}

static sfumo_status lower_sobel(sf_program *program, const void *options) {
    const derivative *sobel = options;
    return emit(program, sobel, sobel_axis(sobel->size, sobel->dx),
                sobel_axis(sobel->size, sobel->dy));
}

static sfumo_status prepare_scharr(void *options, sf_heap *heap) {
    (void)heap;
    derivative *scharr = options;
    SF_TRY(set_defaults(scharr, 3));
    if (scharr->dx + scharr->dy != 1)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "give either --dx 1 or --dy 1");
    return SFUMO_OK;
}

static sfumo_status lower_scharr(sf_program *program, const void *options) {
    const derivative *scharr = options;
    axis along = {3, {-1, 0, 1}}, across = {3, {3, 10, 3}};
    return emit(program, scharr, scharr->dx ? along : across, scharr->dy ? along : across);
}

static sfumo_status prepare_laplacian(void *options, sf_heap *heap) {
    (void)heap;
    derivative *laplacian = options;
    if (laplacian->dx || laplacian->dy)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "takes no dx or dy");
    return set_defaults(laplacian, 1);
}

/* Returns the side of the square that it fills. */
static int laplacian_taps(int size, double *taps) {
    axis second = sobel_axis(size, 2),
         smooth = size == 1 ? (axis){3, {0, 1, 0}} : sobel_axis(size, 0);
    size = second.size;
    for (int y = 0; y < size; y++)
        for (int x = 0; x < size; x++)
            taps[y * size + x] = second.taps[x] * smooth.taps[y] + smooth.taps[x] * second.taps[y];
    return size;
}

static sfumo_status emit_laplacian(sf_program *program, const derivative *options, int size,
                                   sfumo_type type) {
    double taps[MAX_SIZE * MAX_SIZE];
    size = laplacian_taps(size, taps);
    sf_window window =
        sf_centred_window(program, size, size, options->border, options->border_value);
    return sf_emit_dense(program, window, taps, 0, type);
}

/* A large Laplacian's sums outgrow f32 before they cancel. It is also the 3x3 one, smoothed, which
 * cancels first; but the two agree at the sides only if the border mirrors or repeats the picture.
 */
static sfumo_status lower_laplacian(sf_program *program, const void *options) {
    const derivative *laplacian = options;
    double taps[MAX_SIZE * MAX_SIZE] = {0};
    int side = laplacian_taps(laplacian->size, taps);
    job job = start(program, laplacian, gain_of(taps, side * side));
    sfumo_type sum = job.type_of_sum;
    sfumo_border border = laplacian->border;
    if (laplacian->size <= MAX_EXACT_LAPLACIAN || border == SFUMO_BORDER_REPLICATE ||
        border == SFUMO_BORDER_CONSTANT) {
        SF_TRY(emit_laplacian(program, laplacian, laplacian->size, sum));
    } else {
        axis smooth = sobel_axis(laplacian->size - 2, 0);
        SF_TRY(emit_laplacian(program, laplacian, 3, sf_working_type(program, sum)));
        sf_window window = sf_centred_window(program, smooth.size, smooth.size, border, 0);
        SF_TRY(
            sf_emit_separable(program, window, smooth.taps, smooth.taps, (sf_separable){0}, sum));
    }
    return finish(program, &job);
}

#define INTEGER_OPTION(field, help, least, most)                                           \
    {                                                                                      \
#field, "N", help, SF_OPTION_INTEGER, offsetof(derivative, field), .low = (least), \
                                                                           .high = (most)  \
    }

#define SHARED_OPTIONS                                                    \
    {"scale",                                                             \
     "S",                                                                 \
     "multiplies each result (default: 1)",                               \
     SF_OPTION_NUMBER,                                                    \
     offsetof(derivative, scale),                                         \
     .zero_is_meant = true},                                              \
        SF_DELTA_OPTION(derivative),                                      \
        SF_FILTER_TYPE_OPTION(derivative, "one that holds every result"), \
        SF_BORDER_OPTIONS(derivative), SF_ALPHA_OPTION(derivative)

static const sf_option sobel_options[] = {
    INTEGER_OPTION(dx, "the order of the derivative along x", 0, MAX_SIZE - 1),
    INTEGER_OPTION(dy, "the order of the derivative along y", 0, MAX_SIZE - 1),
    INTEGER_OPTION(size, "the odd number of taps; 1 does not smooth (default: 3)", 1, MAX_SIZE),
    SHARED_OPTIONS,
    {0},
};

static const sf_option scharr_options[] = {
    INTEGER_OPTION(dx, "1 for the derivative along x", 0, 1),
    INTEGER_OPTION(dy, "1 for the derivative along y", 0, 1),
    INTEGER_OPTION(size, "always 3", 3, 3),
    SHARED_OPTIONS,
    {0},
};

static const sf_option laplacian_options[] = {
    INTEGER_OPTION(size, "the odd number of taps; 1 does not smooth (default: 1)", 1, MAX_SIZE),
    SHARED_OPTIONS,
    {0},
};

const sf_op sf_op_sobel = {
    .name = "sobel",
    .summary = "Sobel derivative",
    .options = sobel_options,
    .size = sizeof(derivative),
    .uses_levels = true,
    .further_types = SF_TYPE_BIT(F64),
    .prepare = prepare_sobel,
    .lower = lower_sobel,
};

const sf_op sf_op_scharr = {
    .name = "scharr",
    .summary = "Scharr first derivative",
    .options = scharr_options,
    .size = sizeof(derivative),
    .uses_levels = true,
    .further_types = SF_TYPE_BIT(F64),
    .prepare = prepare_scharr,
    .lower = lower_scharr,
};

const sf_op sf_op_laplacian = {
    .name = "laplacian",
    .summary = "the sum of both second derivatives",
    .options = laplacian_options,
    .size = sizeof(derivative),
    .uses_levels = true,
    .further_types = SF_TYPE_BIT(F64),
    .prepare = prepare_laplacian,
    .lower = lower_laplacian,
};

SF_DEFINE_ADD(sobel, sfumo_derivative_options)
SF_DEFINE_ADD(scharr, sfumo_derivative_options)
SF_DEFINE_ADD(laplacian, sfumo_derivative_options)
