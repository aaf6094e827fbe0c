/* normalize: a picture as networks take it. */
#include <math.h>

#include "ir/functions.h"
#include "stages/hidden.h"
#include "stages/stages.h"

typedef enum layout { CHANNELS_LAST = 1, CHANNELS_FIRST } layout;

typedef struct normalize_options {
    sf_values scale, mean, std;
    layout layout;
    sfumo_type type;
} normalize_options;

/* Means and deviations beyond this are not of samples that run from 0 to 1. */
#define LARGEST_FRACTION 1.5

typedef struct job {
    sf_program *program;
    const normalize_options *options;
    sf_result input;
    double scale, origin; /* the sample `origin` becomes 0 */
    int channels;         /* of the result */
} job;

static double number_at(const sf_values *values, int channel, double fallback) {
    return sf_count_values(values) > 1 ? values->numbers.taps[channel]
                                       : sf_number_or(values, fallback);
}

static int count_numbers(const normalize_options *options) {
    return SF_MAX(sf_count_values(&options->mean), sf_count_values(&options->std));
}

/* The numbers say which channels the model takes. Grey serves for three colours. */
static sfumo_status count_channels(job *job) {
    const sfumo_tensor *input = &job->input.value->tensor;
    int channels = sf_channels(input), colours = channels - (job->input.meaning.opaque != 0),
        count = count_numbers(job->options);
    job->channels = count > 1 ? count : colours;
    if (job->channels == colours || count == channels || (colours == 1 && count == 3))
        return SFUMO_OK;
    return SF_FAIL(SFUMO_BAD_DATA,
                   "--mean and --std have %d numbers for %s: give 1, or one for each channel",
                   count, sf_describe(input).text);
}

static bool is_scale_of_bytes(double scale) {
    return fabs(scale * 255 - 1) < 1e-3 || fabs(scale * 127.5 - 1) < 1e-3 || scale == 1.0 / 128;
}

/* Where the numbers are meant for bytes, a 16-bit file gives what its 8-bit version would. */
static void find_scale(job *job) {
    const normalize_options *options = job->options;
    double largest = 0, depth = job->input.tones.depth > 1 ? job->input.tones.depth : 1;
    for (int c = 0; c < job->channels; c++) {
        double own = fmax(fabs(number_at(&options->mean, c, 0)), number_at(&options->std, c, 1));
        largest = SF_MAX(largest, own); /* fmax() here crashes GCC 12 for Arm */
    }
    job->scale = sf_number_or(&options->scale, 1);
    if (sf_is_given(&options->scale)) {
        job->scale /= is_scale_of_bytes(job->scale) ? depth : 1;
    } else if (largest > LARGEST_FRACTION) {
        job->scale /= largest <= UINT8_MAX ? depth : 1;
    } else {
        sf_tones tones = sf_consult_tones(job->program, SF_PREFERS_WHITE);
        if (!tones.is_guess || !tones.from_samples)
            job->scale = 1 / (tones.white - tones.black), job->origin = tones.black;
    }
}

/* Missing samples become NaN, which no other sample of an integer can. */
static int assemble_channel(const job *job, sf_assembler *code, int channel, bool repeats) {
    const sf_meaning *meaning = &job->input.meaning;
    const int stored = sf_channels(&job->input.value->tensor);
    int sample = sf_sample(code, 0,
                           repeats                  ? SF_EACH_CHANNEL
                           : job->channels > stored ? 0
                                                    : channel);
    double mean = number_at(&job->options->mean, channel, 0) + job->origin * job->scale,
           std = number_at(&job->options->std, channel, 1);
    int value = SF_DO(FMA, sample, sf_literal(code, (float)(job->scale / std)),
                      sf_literal(code, (float)(-mean / std)));
    if (!meaning->has_no_data)
        return value;
    return SF_DO(SELECT, sf_is_missing(code, meaning, sample), sf_literal(code, NAN), value);
}

static sfumo_status emit_pixels(const job *job) {
    const sfumo_tensor *input = &job->input.value->tensor;
    bool repeats = count_numbers(job->options) <= 1 && job->channels == sf_channels(input);
    int results[SF_MAX_CHANNELS], count = repeats ? 1 : job->channels;
    sf_assembler code = {job->program->heap};
    for (int c = 0; c < count; c++)
        results[c] = assemble_channel(job, &code, c, repeats);
    return sf_emit_code(job->program, &code, results, count, &job->input.value, 1,
                        job->channels > 1 || input->rank > 2 ? job->channels : 0,
                        job->options->type);
}

/* The view of `planes` that has the axes of a picture, which are its `axes`. NULL without memory.
 */
static sf_value *as_picture(const job *job, sf_value *planes, const int *axes) {
    sfumo_tensor shape = {.type = job->options->type, .rank = 3};
    for (int i = 0; planes && i < 3; i++)
        shape.shape[i] = planes->tensor.shape[axes[i]];
    sf_value *view = planes ? sf_new_value(job->program, &shape) : NULL;
    if (view) {
        view->parent = planes;
        view->slice = (sf_slice){.axis = {axes[0], axes[1], axes[2]}, .step = {1, 1, 1}};
    }
    return view;
}

/* A node for each channel, so that each writes whole rows of its plane. */
static sfumo_status emit_planes(const job *job, const int *axes) {
    sf_program *program = job->program;
    sfumo_tensor shape = {.type = job->options->type, .rank = 3};
    for (int i = 0; i < 3; i++)
        shape.shape[axes[i]] = i < 2 ? job->input.value->tensor.shape[i] : job->channels;
    sf_value *planes = sf_new_value(program, &shape), *picture = as_picture(job, planes, axes);
    if (!picture)
        return SF_OUT_OF_MEMORY();
    for (int c = 0; c < job->channels; c++) {
        sf_assembler code = {program->heap};
        sf_node node = {SF_EXPRESSION, .input = job->input.value, .input_count = 1};
        int result = assemble_channel(job, &code, c, false);
        SF_TRY(sf_finish_expression(&code, &result, 1, &node.expression));
        SF_TRY(sf_emit_to(program, node, sf_channel_view(program, picture, c, 1)));
    }
    planes->picture = picture;
    program->output = planes;
    program->placement.lost = true;
    return SFUMO_OK;
}

/* A batch in NCHW moves the last axis of each item to the front, so an item has it the other way.
 */
static sfumo_status emit(const job *job) {
    const layout layout = job->options->layout;
    if (job->program->usage.batch != SFUMO_NCHW || !sf_root(job->input.value)->is_batched)
        return layout == CHANNELS_FIRST ? emit_planes(job, (int[]){1, 2, 0}) : emit_pixels(job);
    return layout == CHANNELS_LAST ? emit_planes(job, (int[]){2, 0, 1}) : emit_pixels(job);
}

static sfumo_status lower(sf_program *program, const void *options) {
    job job = {program, options, sf_latest_result(program)};
    SF_TRY(count_channels(&job));
    const int stored = sf_channels(&program->output->tensor);
    if (program->meaning.opaque && !program->meaning.all_opaque && job.channels != stored) {
        SF_TRY(sf_flatten_alpha(program, sf_consult_tones(program, SF_PREFERS_WHITE).white));
        job.input = sf_latest_result(program);
    }
    find_scale(&job);
    SF_TRY(emit(&job));
    program->meaning = (sf_meaning){.has_no_data = job.input.meaning.has_no_data};
    program->meaning.is_coded = job.input.meaning.is_coded || count_numbers(options);
    program->meaning.no_data = program->meaning.has_no_data ? NAN : 0;
    program->tones = (sf_tones){.white = 1, .contrast = 1, .is_guess = true, .depth = 1, .gain = 1};
    return SFUMO_OK;
}

static sfumo_status prepare(void *given, sf_heap *heap) {
    (void)heap;
    normalize_options *options = given;
    int means = sf_count_values(&options->mean), deviations = sf_count_values(&options->std);
    if (means > 1 && deviations > 1 && means != deviations)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "--mean has %d numbers, but --std has %d", means,
                       deviations);
    for (int c = 0; c < deviations; c++)
        if (!(options->std.numbers.taps[c] > 0))
            return SF_FAIL(SFUMO_BAD_ARGUMENT, "--std must be above 0, not %g",
                           options->std.numbers.taps[c]);
    options->type = options->type ? options->type : SFUMO_F32;
    return SFUMO_OK;
}

static const sf_option options[] = {
    {"scale", "S", "multiplies each sample first (default: white becomes 1)", SF_OPTION_VALUES,
     offsetof(normalize_options, scale)},
    {"mean", "A,B,C", "is then subtracted from each channel, or one number from all",
     SF_OPTION_VALUES, offsetof(normalize_options, mean), .most = SF_MAX_CHANNELS},
    {"std", "A,B,C", "then divides, likewise", SF_OPTION_VALUES, offsetof(normalize_options, std),
     .most = SF_MAX_CHANNELS},
    {"layout", "hwc|chw", "chw gives a plane for each channel (default: as the input)",
     SF_OPTION_CHOICE, offsetof(normalize_options, layout), .low = CHANNELS_LAST,
     .high = CHANNELS_FIRST},
    SF_TYPES_OPTION(normalize_options, "f32|f16", "f32"),
    {0},
};

const sf_op sf_op_normalize = {
    .name = "normalize",
    .summary = "scale, centre and lay out a picture for a network",
    .options = options,
    .size = sizeof(normalize_options),
    .uses_levels = true,
    .prepare = prepare,
    .lower = lower,
};
