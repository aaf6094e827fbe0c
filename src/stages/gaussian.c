/* blur and unsharp, with OpenCV's choice of sizes, taps and fixed-point rounding. */
#include <float.h>
#include <math.h>

#include "stages/volume.h"

typedef struct gaussian {
    double *taps;
    int size;
} gaussian;

/* Without a sigma, sizes up to 9 have fixed taps: here in 256ths, from the end to the centre. */
static const int small_taps[][5] = {
    {256}, {64, 128}, {16, 64, 96}, {8, 28, 56, 72}, {4, 13, 30, 51, 60}};

static sfumo_status make_gaussian(sf_program *program, int size, double sigma, gaussian *made) {
    if (!size) {
        double wanted = rint((program->output->tensor.type == SFUMO_U8 ? 6 : 8) * sigma + 1);
        if (wanted > SF_MAX_TAPS)
            return SF_FAIL(SFUMO_BAD_ARGUMENT, "--sigma %g needs %.0f taps, and the limit is %d",
                           sigma, wanted, SF_MAX_TAPS);
        size = (int)wanted | 1;
    }
    double *taps = sf_new_taps(program, size), sum = 0;
    if (!taps)
        return SF_OUT_OF_MEMORY();
    int radius = size / 2;
    bool tabled = !sigma && radius < SF_COUNT(small_taps);
    sigma = sigma ? sigma : 0.15 * size + 0.35;
    for (int i = 0; i <= radius; i++) {
        double distance = radius - i;
        double tap = tabled        ? small_taps[radius][i]
                     : i == radius ? 1
                                   : exp(-distance * distance / (2 * sigma * sigma));
        taps[i] = taps[size - 1 - i] = tap;
        sum += i == radius ? tap : 2 * tap;
    }
    for (int i = 0; i < size; i++)
        taps[i] *= 1 / sum;
    *made = (gaussian){taps, size};
    return SFUMO_OK;
}

sfumo_status sf_gaussian_taps(sf_program *program, int size, const double **taps) {
    gaussian made;
    SF_TRY(make_gaussian(program, size, 0, &made));
    *taps = made.taps;
    return SFUMO_OK;
}

/* Rounds the taps to whole numbers that sum to 2^bits, and drops the zeros at both ends. */
static void quantise(gaussian *axis, int bits) {
    int radius = axis->size / 2;
    double *taps = axis->taps, carry = 0;
    taps[radius] = ldexp(1, bits);
    for (int i = 0; i < radius; i++) {
        double wanted = ldexp(taps[i], bits) + carry;
        taps[i] = taps[axis->size - 1 - i] = rint(wanted);
        carry = wanted - taps[i];
        taps[radius] -= 2 * taps[i];
    }
    for (; axis->taps[0] == 0; axis->size -= 2)
        axis->taps++;
}

typedef struct blur_stage {
    sfumo_blur_options options;
    double sigma_z;
    int depth;
    sfumo_type type;
} blur_stage;

static sfumo_status prepare_blur(void *options, sf_heap *heap) {
    (void)heap;
    blur_stage *stage = options;
    sfumo_blur_options *blur = options;
    if (!stage->depth && !stage->sigma_z)
        stage->depth = 1;
    else if (!blur->sigma_y)
        stage->sigma_z = blur->sigma;
    blur->sigma_y = blur->sigma_y ? blur->sigma_y : blur->sigma;
    blur->height = blur->height ? blur->height : blur->width;
    if ((!blur->sigma && !blur->width) || (!blur->sigma_y && !blur->height))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "give --sigma or --size");
    const double sigmas[] = {blur->sigma, blur->sigma_y, stage->sigma_z};
    const int sizes[] = {blur->width, blur->height, stage->depth};
    char size[32];
    sf_format(size, sizeof size, stage->depth > 1 ? "%dx%dx%d" : "%dx%d", sizes[0], sizes[1],
              sizes[2]);
    for (int axis = 0; axis < 3; axis++) {
        if (sizes[axis] && sizes[axis] % 2 == 0)
            return SF_FAIL(SFUMO_BAD_ARGUMENT, "--size must be odd, not %s", size);
        if (sigmas[axis] == DBL_MIN && sizes[axis] > 1)
            return SF_FAIL(SFUMO_BAD_ARGUMENT,
                           "a --sigma of 0 leaves its axis sharp, but --size is %s: give both "
                           "sigmas, or a size of 1 there",
                           size);
    }
    return sf_check_border(blur->border, blur->border_value);
}

/* Only a picture that stays u8 or u16 takes OpenCV's whole taps. */
static sfumo_status emit_blur(sf_program *program, const void *options, sfumo_type type) {
    const blur_stage *stage = options;
    const sfumo_blur_options *blur = options;
    sfumo_type from = program->output->tensor.type;
    gaussian x, y, z;
    SF_TRY(make_gaussian(program, blur->width, blur->sigma, &x));
    SF_TRY(make_gaussian(program, blur->height, blur->sigma_y, &y));
    SF_TRY(make_gaussian(program, stage->depth, stage->sigma_z, &z));
    int bits = z.size > 1 || (type && type != from) || from > SFUMO_U16 ? 0 : 8 * sf_size_of(from);
    if (bits) {
        quantise(&x, bits);
        quantise(&y, bits);
    }
    sf_window window = sf_centred_window(program, x.size, y.size, blur->border, blur->border_value);
    if (!bits)
        return sf_emit_volume_filter(
            program, &(sf_volume_filter){window, z.size, x.taps, y.taps, z.taps, 1}, type);
    sf_integer_taps rounding = {
        .bias = INT64_C(1) << (2 * bits - 1), .shift = 2 * bits, .gaussian = true};
    return sf_emit_integer_separable(program, window, y.taps, x.taps, rounding, type);
}

static sfumo_status lower_blur(sf_program *program, const void *options) {
    return sf_lower_mean(program, emit_blur, options, ((const blur_stage *)options)->type);
}

static sfumo_status prepare_unsharp(void *options, sf_heap *heap) {
    (void)heap;
    const sfumo_unsharp_options *unsharp = options;
    return sf_check_border(unsharp->border, unsharp->border_value);
}

static sfumo_status lower_unsharp(sf_program *program, const void *options) {
    const sfumo_unsharp_options *unsharp = options;
    double amount = unsharp->amount ? unsharp->amount : 1;
    if ((float)amount == 0)
        return SFUMO_OK;
    gaussian both;
    SF_TRY(make_gaussian(program, 0, unsharp->sigma ? unsharp->sigma : 1, &both));
    sf_window window =
        sf_centred_window(program, both.size, both.size, unsharp->border, unsharp->border_value);
    sf_mixing mixing = sf_start_mixing(program);
    SF_TRY(sf_emit_separable_with(program, window,
                                  (sf_doubles){.column = both.taps, both.taps, .gain = amount},
                                  SFUMO_SAME_TYPE));
    return sf_filter_visible(program, mixing, program->meaning.opaque);
}

static const sf_option blur_options[] = {
    {"sigma", "S[,SY[,SZ]]",
     "the standard deviation in pixels, and in planes of a stack (default: from the size)",
     SF_OPTION_NUMBERS, offsetof(sfumo_blur_options, sigma), .high = 1e9,
     .third = offsetof(blur_stage, sigma_z)},
    {"size", "W[xH[xD]]", "the odd number of taps (default: from sigma)", SF_OPTION_SIZE,
     offsetof(sfumo_blur_options, width), .high = SF_MAX_TAPS,
     .third = offsetof(blur_stage, depth)},
    SF_FILTER_TYPE_OPTION(blur_stage, "the input's"),
    SF_BORDER_OPTIONS(sfumo_blur_options),
    SF_ALPHA_OPTION(sfumo_blur_options),
    {0},
};

static const sf_option unsharp_options[] = {
    {"sigma", "S", "the Gaussian's standard deviation in pixels (default: 1)", SF_OPTION_NUMBER,
     offsetof(sfumo_unsharp_options, sigma), .high = 1e9, .nonzero = true},
    {"amount", "A", "how much of the detail to add again (default: 1)", SF_OPTION_NUMBER,
     offsetof(sfumo_unsharp_options, amount), .zero_is_meant = true},
    SF_BORDER_OPTIONS(sfumo_unsharp_options),
    SF_ALPHA_OPTION(sfumo_unsharp_options),
    {0},
};

const sf_op sf_op_blur = {
    .name = "blur",
    .summary = "Gaussian blur",
    .options = blur_options,
    .size = sizeof(blur_stage),
    .further_types = SF_TYPE_BIT(F64),
    .prepare = prepare_blur,
    .lower = lower_blur,
};

const sf_op sf_op_unsharp = {
    .name = "unsharp",
    .summary = "sharpen: input + amount x (input - Gaussian)",
    .options = unsharp_options,
    .size = sizeof(sfumo_unsharp_options),
    .further_types = SF_TYPE_BIT(F64),
    .prepare = prepare_unsharp,
    .lower = lower_unsharp,
};

SF_DEFINE_ADD(blur, sfumo_blur_options)
SF_DEFINE_ADD(unsharp, sfumo_unsharp_options)
