#include "timing.h"

#include <stdlib.h>
#include <string.h>

#define BATCH_SECONDS 2e-3 /* long enough that waiting for the device does not count */
#define TOTAL_SECONDS 0.25

enum { MIN_SAMPLES = 3, MAX_SAMPLES = 101, MAX_SETS = 8, CACHE_BYTES = 256 << 20 };

typedef struct samples {
    double seconds[MAX_SAMPLES], total;
    int count;
} samples;

static bool wants_more(const samples *samples) {
    return (samples->count < MIN_SAMPLES && samples->total < 2 * LONG_RUN_SECONDS) ||
           (samples->count < MAX_SAMPLES && samples->total < TOTAL_SECONDS);
}

static void add_sample(samples *samples, double start, int runs) {
    double seconds = sf_now() - start;
    samples->total += seconds;
    samples->seconds[samples->count++] = seconds / runs;
}

static int rising(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static timing summarise(samples *samples) {
    double *seconds = samples->seconds;
    int count = samples->count;
    qsort(seconds, (size_t)count, sizeof *seconds, rising);
    return (timing){(seconds[(count - 1) / 2] + seconds[count / 2]) / 2,
                    seconds[count - 1 - count / 4] - seconds[count / 4], count};
}

sfumo_status time_first_call(const command *command, const char *name, const loaded_inputs *inputs,
                             const sfumo_run_options *options, timing *timing) {
    samples samples = {0};
    while (wants_more(&samples)) {
        sfumo_device *device;
        sfumo_tensor results[SF_MAX_PORTS] = {0};
        double start = sf_now();
        SF_TRY(sfumo_device_open(name, &command->device_options, &device));
        sfumo_status status =
            sf_run_part(device, command->graph, (sf_part){0, command->graph->stage_count},
                        &inputs->usage, inputs->tensors, options, results);
        add_sample(&samples, start, 1);
        sf_free_results(results);
        sfumo_device_close(device);
        SF_TRY(status);
    }
    *timing = summarise(&samples);
    return SFUMO_OK;
}

typedef struct trial {
    sfumo_device *device;
    sfumo_plan *plan; /* NULL for the device's own copy */
    sfumo_run_options options;
    int input_count, port_count;
    sfumo_tensor ports[MAX_SETS][2 * SF_MAX_PORTS]; /* the inputs, and then the outputs */
    int sets, turn;
} trial;

/* Of the outputs among `ports`, only the types and shapes matter. */
static sfumo_status set_up(trial *trial, sfumo_memory memory, const sfumo_tensor *ports) {
    int64_t bytes = 1;
    for (int i = 0; i < trial->port_count; i++)
        bytes += sf_packed_size(&ports[i]);
    while (trial->sets < sf_clamp(sf_ceil_div(CACHE_BYTES, bytes), 1, MAX_SETS)) {
        sfumo_tensor *set = trial->ports[trial->sets++];
        for (int i = 0; i < trial->port_count; i++) {
            set[i] = sf_packed(&ports[i]);
            SF_TRY(sfumo_allocate(trial->device, memory, &set[i]));
            SF_TRY(i < trial->input_count ? sfumo_copy(trial->device, &ports[i], &set[i])
                                          : SFUMO_OK);
        }
    }
    return SFUMO_OK;
}

static void keep_sets(trial *trial, int count) {
    for (trial->turn = 0; trial->sets > count; trial->sets--)
        for (int i = 0; i < trial->port_count; i++)
            sfumo_release(trial->device, &trial->ports[trial->sets - 1][i]);
}

static sfumo_status run_batch(trial *trial, int runs) {
    for (; runs; runs--) {
        trial->turn = (trial->turn + 1) % trial->sets;
        const sfumo_tensor *inputs = trial->ports[trial->turn],
                           *outputs = inputs + trial->input_count;
        SF_TRY(trial->plan ? sf_plan_run_once(trial->plan, inputs, outputs, &trial->options)
                           : sfumo_copy(trial->device, inputs, outputs));
    }
    return sfumo_device_finish(trial->device);
}

static sfumo_status time_trial(trial *trial, timing *timing) {
    double start = sf_now();
    trial->turn = trial->sets - 1; /* so that a sole run writes the first set, which is kept */
    SF_TRY(run_batch(trial, 1));
    samples samples = {0};
    if (sf_now() - start > LONG_RUN_SECONDS)
        add_sample(&samples, start, 1);
    if (sf_now() - start > TOTAL_SECONDS) /* at such a length, caches do not matter */
        keep_sets(trial, 1);
    else
        SF_TRY(run_batch(trial, trial->sets)); /* touches every page */
    for (int runs = 1; wants_more(&samples);) {
        start = sf_now();
        SF_TRY(run_batch(trial, runs));
        if (!samples.count && sf_now() - start < BATCH_SECONDS)
            runs *= 2;
        else
            add_sample(&samples, start, runs);
    }
    *timing = summarise(&samples);
    return SFUMO_OK;
}

/* A table is compared as far as it was written, which in a batch is where NaN starts. */
static sfumo_status check_latest(const trial *trial, int output, const sfumo_tensor *expected) {
    sfumo_tensor latest = trial->ports[trial->turn][trial->input_count + output], copy = *expected;
    sfumo_verdict verdict = {0};
    bool is_padded = trial->options.rows && !output;
    memcpy(latest.shape, expected->shape, sizeof latest.shape);
    SF_TRY(sf_allocate_host(&copy));
    sfumo_status status = sfumo_copy(trial->device, &latest, &copy);
    for (int64_t y = 0; !status && is_padded && y < copy.shape[0]; y++)
        sf_compare_area(&copy, expected,
                        (sf_area){0, y, SF_MIN(trial->options.rows[y], copy.shape[1]), 1}, &verdict,
                        NULL);
    if (!status && !is_padded)
        sf_compare(&copy, expected, &verdict, NULL);
    free(copy.data);
    return verdict.mismatch
               ? SF_FAIL(SFUMO_DEVICE_ERROR, "a timed run gave another result than the checked one")
               : status;
}

sfumo_status time_plan(sfumo_plan *plan, sfumo_memory memory, const sfumo_tensor *inputs,
                       const sfumo_tensor *expected, const sfumo_run_options *options,
                       timing *timing) {
    const sf_program *program = &plan->program;
    trial trial = {plan->device, plan, *options, .input_count = program->input_count,
                   .port_count = program->input_count + program->output_count};
    if (program->usage.batch && sf_has_counted_rows(plan->graph, plan->graph->latest) &&
        !(trial.options.rows = calloc((size_t)program->batch, sizeof *trial.options.rows)))
        return SF_OUT_OF_MEMORY();
    sfumo_tensor ports[2 * SF_MAX_PORTS];
    for (int i = 0; i < trial.port_count; i++)
        ports[i] = i < trial.input_count ? inputs[i] : sf_plan_output(plan, i - trial.input_count);
    sfumo_status status = set_up(&trial, memory, ports);
    status = status ? status : time_trial(&trial, timing);
    for (int i = 0; !status && i < program->output_count; i++)
        status = check_latest(&trial, i, &expected[i]);
    keep_sets(&trial, 0);
    free(trial.options.rows);
    return status;
}

/* A GPU's driver copies; on the host, a plan without stages does, as that uses all the threads. */
static sfumo_status measure_copy(sfumo_device *device, double *bytes_per_second) {
    sfumo_tensor bytes = {.type = SFUMO_U8, .rank = 1, .shape = {CACHE_BYTES / 2}};
    SF_TRY(sf_allocate_host(&bytes));
    for (uint64_t i = 0, seed = 1; i < CACHE_BYTES / 2 / sizeof seed; i++)
        ((uint64_t *)bytes.data)[i] = sf_random(&seed);
    sfumo_graph *graph = sfumo_graph_create();
    trial trial = {device, .input_count = 1, .port_count = 2};
    timing timing;
    sfumo_status status = sf_has_own_memory(device)
                              ? SFUMO_OK
                              : sfumo_plan_create(device, graph, &bytes, &trial.plan);
    if (!status &&
        !(status = set_up(&trial, SFUMO_MEMORY_DEVICE, (sfumo_tensor[]){bytes, bytes})) &&
        !(status = time_trial(&trial, &timing)))
        *bytes_per_second = CACHE_BYTES / timing.median;
    sfumo_plan_free(trial.plan);
    sfumo_graph_free(graph);
    free(bytes.data);
    keep_sets(&trial, 0);
    return status;
}

sfumo_status measure_limits(sfumo_device *device, bool half, limits *limits) {
    *limits = (struct limits){0};
    if (!device->backend->measure_flops)
        return SFUMO_OK;
    for (int i = 0; i < MIN_SAMPLES; i++) {
        double flops;
        sf_mutex_lock(&device->lock);
        sfumo_status status = device->backend->measure_flops(device, half, &flops);
        sf_mutex_unlock(&device->lock);
        SF_TRY(status);
        limits->flops = SF_MAX(limits->flops, flops);
    }
    return measure_copy(device, &limits->bytes);
}
