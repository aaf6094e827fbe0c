#include "timing.h"

#include <stdlib.h>

#include "check.h"

#define BATCH_SECONDS 2e-3 /* long enough that waiting for the device does not count */
#define TOTAL_SECONDS 0.25

enum { MIN_SAMPLES = 3, MAX_SAMPLES = 101, MAX_SETS = 8, CACHE_BYTES = 256 << 20 };

typedef struct samples {
    double seconds[MAX_SAMPLES], total;
    int count;
} samples;

static bool wants_more(const samples *samples) {
    return samples->count < MIN_SAMPLES ||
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

sfumo_status time_first_call(const command *command, const char *name, const sf_usage *usage,
                             const sfumo_tensor *input, timing *timing) {
    samples samples = {0};
    while (wants_more(&samples)) {
        sfumo_device *device;
        sfumo_tensor result;
        double start = sf_now();
        SF_TRY(sfumo_device_open(name, &command->device_options, &device));
        sfumo_status status =
            run_stages(device, command->graph, (sf_part){0, command->graph->stage_count}, usage,
                       input, &result);
        add_sample(&samples, start, 1);
        free(result.data);
        sfumo_device_close(device);
        SF_TRY(status);
    }
    *timing = summarise(&samples);
    return SFUMO_OK;
}

typedef struct trial {
    sfumo_device *device;
    sfumo_plan *plan; /* NULL for the device's own copy */
    sfumo_tensor inputs[MAX_SETS], outputs[MAX_SETS];
    int sets, turn;
} trial;

static sfumo_status set_up(trial *trial, sfumo_memory memory, const sfumo_tensor *input,
                           const sfumo_tensor *output) {
    int64_t wanted = sf_clamp(
        sf_ceil_div(CACHE_BYTES, sf_packed_size(input) + sf_packed_size(output) + 1), 1, MAX_SETS);
    while (trial->sets < wanted) {
        int set = trial->sets++;
        trial->inputs[set] = sf_packed(input);
        trial->outputs[set] = sf_packed(output);
        SF_TRY(sfumo_allocate(trial->device, memory, &trial->inputs[set]));
        SF_TRY(sfumo_allocate(trial->device, memory, &trial->outputs[set]));
        SF_TRY(sfumo_copy(trial->device, input, &trial->inputs[set]));
    }
    return SFUMO_OK;
}

static sfumo_status tear_down(trial *trial, sfumo_status status) {
    for (int set = 0; set < trial->sets; set++) {
        sfumo_release(trial->device, &trial->inputs[set]);
        sfumo_release(trial->device, &trial->outputs[set]);
    }
    return status;
}

static sfumo_status run_batch(trial *trial, int runs) {
    for (; runs; runs--) {
        trial->turn = (trial->turn + 1) % trial->sets;
        const sfumo_tensor *input = &trial->inputs[trial->turn],
                           *output = &trial->outputs[trial->turn];
        SF_TRY(trial->plan ? sfumo_plan_run(trial->plan, input, output, NULL)
                           : sfumo_copy(trial->device, input, output));
    }
    return sfumo_device_finish(trial->device);
}

static sfumo_status time_trial(trial *trial, timing *timing) {
    double start = sf_now();
    SF_TRY(run_batch(trial, 1));
    if (sf_now() - start > TOTAL_SECONDS) /* at such a length, caches do not matter */
        for (; trial->sets > 1; trial->turn = 0) {
            sfumo_release(trial->device, &trial->inputs[--trial->sets]);
            sfumo_release(trial->device, &trial->outputs[trial->sets]);
        }
    else
        SF_TRY(run_batch(trial, trial->sets)); /* touches every page */
    samples samples = {0};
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

static sfumo_status check_latest(const trial *trial, const sfumo_tensor *expected) {
    sfumo_tensor latest = trial->outputs[trial->turn], copy = *expected;
    verdict verdict = {0};
    latest.shape[0] = expected->shape[0];
    SF_TRY(sf_allocate_host(&copy));
    sfumo_status status = sfumo_copy(trial->device, &latest, &copy);
    if (!status)
        compare_area(&copy, expected, area_of(expected), &verdict, NULL);
    free(copy.data);
    return verdict.mismatch
               ? SF_FAIL(SFUMO_DEVICE_ERROR, "a timed run gave another result than the checked one")
               : status;
}

sfumo_status time_plan(sfumo_plan *plan, sfumo_memory memory, const sfumo_tensor *input,
                       const sfumo_tensor *expected, timing *timing) {
    trial trial = {plan->device, plan};
    sfumo_tensor output = sfumo_plan_output(plan);
    sfumo_status status = set_up(&trial, memory, input, &output);
    if (!status && !(status = time_trial(&trial, timing)))
        status = check_latest(&trial, expected);
    return tear_down(&trial, status);
}

/* A GPU's driver copies; on the host, a plan without stages does, as that uses all the threads. */
static sfumo_status measure_copy(sfumo_device *device, double *bytes_per_second) {
    sfumo_tensor bytes = {.type = SFUMO_U8, .rank = 1, .shape = {CACHE_BYTES / 2}};
    SF_TRY(sf_allocate_host(&bytes));
    for (uint64_t i = 0, seed = 1; i < CACHE_BYTES / 2 / sizeof seed; i++)
        ((uint64_t *)bytes.data)[i] = sf_random(&seed);
    sfumo_graph *graph = sfumo_graph_create();
    trial trial = {device};
    timing timing;
    sfumo_status status = sf_has_own_memory(device)
                              ? SFUMO_OK
                              : sfumo_plan_create(device, graph, &bytes, &trial.plan);
    if (!status && !(status = set_up(&trial, SFUMO_MEMORY_DEVICE, &bytes, &bytes)) &&
        !(status = time_trial(&trial, &timing)))
        *bytes_per_second = CACHE_BYTES / timing.median;
    sfumo_plan_free(trial.plan);
    sfumo_graph_free(graph);
    free(bytes.data);
    return tear_down(&trial, status);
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
