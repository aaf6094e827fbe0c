/* histogram and stats: tables about the samples of each channel. */
#include <math.h>

#include "stages/reduction.h"

enum { DEFAULT_BINS = 256, MOST_BINS = 65536 };

typedef struct histogram {
    int bins;
    double range[2]; /* zeros if left out; a 0 that was given is 0 only in f32 */
    sfumo_alpha alpha;
} histogram;

typedef struct stats {
    sfumo_alpha alpha;
} stats;

static sfumo_status emit_table(sf_program *program, sf_reduce reduce, sfumo_type type) {
    reduce.channels = sf_channels(&program->output->tensor);
    return sf_emit_reduction(program, reduce, type);
}

static sfumo_status prepare_histogram(void *options, sf_heap *heap) {
    (void)heap;
    const double *range = ((histogram *)options)->range;
    if ((range[0] || range[1]) && !(range[1] && (float)range[0] < (float)range[1]))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "--range is LOW,HIGH, where HIGH is above LOW in f32");
    return SFUMO_OK;
}

/* The lowest sample that is not below a value; among integers, as a level. */
static float edge_at(sfumo_type type, double value) {
    if (!sf_is_float(type))
        return (float)fmin(fmax(ceil(value) - sf_types[type].low, 0), sf_levels_of(type));
    float edge = (float)value;
    return edge < value ? nextafterf(edge, INFINITY) : edge;
}

static sfumo_status lower_histogram(sf_program *program, const void *options) {
    const histogram *asked = options;
    const double *range = asked->range[1] ? asked->range : NULL;
    sfumo_type type = program->output->tensor.type;
    if (!range && sf_is_float(type))
        return SF_FAIL(SFUMO_BAD_DATA, "floats have no range of their own: give --range LOW,HIGH "
                                       "(stats tells the least and the greatest)");
    double low = range ? (float)range[0] : sf_types[type].low,
           high = range ? (float)range[1] : sf_types[type].high + 1;
    int bins = asked->bins ? asked->bins : DEFAULT_BINS;
    float *edges = sf_heap_new(program->heap, (size_t)bins + 1, sizeof *edges);
    if (!edges)
        return SF_OUT_OF_MEMORY();
    for (int i = 0; i <= bins; i++)
        edges[i] = edge_at(type, i < bins ? low + (high - low) * i / bins : high);
    return emit_table(program, (sf_reduce){SF_HISTOGRAM, .bins = bins, .edges = edges}, SFUMO_S32);
}

static sfumo_status lower_stats(sf_program *program, const void *options) {
    (void)options;
    return emit_table(program, (sf_reduce){SF_STATS}, SFUMO_F64);
}

static sf_table table_of_bins(const void *options, int port) {
    (void)options, (void)port;
    return (sf_table){SF_TABLE_OF_ROWS, .rest = "count", .row_name = "bin"};
}

static sf_table table_of_channels(const void *options, int port) {
    (void)options, (void)port;
    return (sf_table){SF_TABLE_OF_ROWS, "min,max,mean,deviation,sum", .row_name = "channel"};
}

static const sf_option histogram_options[] = {
    {"bins", "N", "how many equal parts the range has (default: 256)", SF_OPTION_INTEGER,
     offsetof(histogram, bins), .low = 1, .high = MOST_BINS},
    {"range", "LOW,HIGH", "count the samples from LOW to below HIGH (default: all integers)",
     SF_OPTION_NUMBERS, offsetof(histogram, range), .zero_is_meant = true},
    SF_ALPHA_OPTION(histogram),
    {0},
};

static const sf_option stats_options[] = {SF_ALPHA_OPTION(stats), {0}};

const sf_op sf_op_histogram = {
    .name = "histogram",
    .summary = "how many samples of each channel fall in each bin, as CSV",
    .options = histogram_options,
    .size = sizeof(histogram),
    .prepare = prepare_histogram,
    .lower = lower_histogram,
    .table = table_of_bins,
};

const sf_op sf_op_stats = {
    .name = "stats",
    .summary = "the min, max, mean, deviation and sum of each channel, as CSV",
    .options = stats_options,
    .size = sizeof(stats),
    .further_types = SF_TYPE_BIT(F64),
    .lower = lower_stats,
    .table = table_of_channels,
};
