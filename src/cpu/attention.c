/* Packing the constants of attention and layer normalisation, and dealing out their work. */
#include "cpu/attention.h"

#include "base/text.h"

enum {
    TASK_FLOATS = 1 << 15, /* of a layer normalisation */
    TASKS_PER_THREAD = 4,
    MAX_PARTS = 256,  /* of all the windows of a channel attention, if they are cut at all */
    LEAST_PART = 1024 /* pixels */
};

typedef struct packing {
    const sf_layer *layer;
    int lanes;
} packing;

static int64_t bias_floats(const sf_attention *spec, int lanes) {
    return sf_round_up(sf_query_count(spec), lanes) * sf_key_count(spec);
}

static void pack_bias(void *bytes, const void *source) {
    const packing *packing = source;
    const sf_attention *spec = &packing->layer->attention;
    const int64_t queries = sf_query_count(spec), keys = sf_key_count(spec);
    float *out = bytes;
    for (int head = 0; head < spec->heads; head++)
        for (int64_t first = 0; first < queries; first += packing->lanes)
            for (int64_t key = 0; key < keys; key++)
                for (int64_t query = first; query < first + packing->lanes; query++)
                    *out++ = query < queries
                                 ? spec->bias[(head * queries + query) * keys + key] * SF_LOG2_E
                                 : 0;
}

static void pack_terms(void *bytes, const void *source) {
    const packing *packing = source;
    sf_pack_norm(packing->layer, packing->lanes, bytes);
}

static int64_t thread_bytes(const sf_cpu *cpu, const sf_layer *layer) {
    return sf_round_up(cpu->kernels->attention->scratch_floats(layer) * (int64_t)sizeof(float),
                       SF_CACHE_LINE);
}

static bool takes(const sf_cpu *cpu, const sf_step *step) {
    (void)cpu;
    return sf_is_transformer_layer(step->layer);
}

static sfumo_status prepare(sf_cpu *cpu, sf_step *step, sf_heap *heap) {
    (void)heap;
    const sf_layer *layer = step->layer;
    const sf_attention *spec = &layer->attention;
    const packing packing = {layer, cpu->kernels->lanes};
    const int64_t size = sizeof(float);
    sf_format(step->name, sizeof step->name, "%s", sf_layer_kind_name(layer->kind));
    step->scratch = cpu->device.options.threads * thread_bytes(cpu, layer);
    if (layer->kind == SF_LAYER_NORM)
        return sf_use_constant(&cpu->device, step, sf_constant_digest(layer),
                               2 * sf_round_up(layer->size[SF_C], packing.lanes) * size, pack_terms,
                               &packing);

    if (layer->kind == SF_CHANNEL_ATTENTION)
        step->scratch += SF_MAX(MAX_PARTS, cpu->device.options.threads) *
                         sf_product_floats(spec, packing.lanes) * size;
    return spec->bias ? sf_use_constant(&cpu->device, step, sf_constant_digest(layer),
                                        spec->heads * bias_floats(spec, packing.lanes) * size,
                                        pack_bias, &packing)
                      : SFUMO_OK;
}

/* Tasks run through the parts of a window, then windows of a row, heads, rows and images. So a
 * head's bias serves many windows, and the planes that two heads share are still in the cache. */
typedef struct job {
    const sf_cpu *cpu;
    const sf_step *step;
    const sf_layer_launch *launch;
    int first_head, heads;
    sf_window_run rows, columns;
    int parts;
    int64_t per_part; /* pixels */
} job;

static float *scratch_of(const job *job, int worker) {
    return (float *)(sf_origin(&job->launch->scratch) +
                     worker * thread_bytes(job->cpu, job->step->layer));
}

static sf_attention_task task_at(const job *job, int64_t index, int worker) {
    const sf_layer *layer = job->step->layer;
    const sf_attention *spec = &layer->attention;
    int at[SF_AXES];
    sf_unravel(
        index / job->parts,
        (int[]){job->launch->out.size[SF_N], job->rows.count, job->heads, job->columns.count}, at);
    sf_attention_task task = {spec, job->launch, .n = at[0], .head = job->first_head + at[2]};
    task.down = sf_windows_down(spec, task.head);
    task.across = sf_windows_across(spec, task.head);
    task.top = sf_window_start(task.down, job->rows.first + at[1]);
    task.left = sf_window_start(task.across, job->columns.first + at[3]);
    task.first = index % job->parts * job->per_part;
    task.end = SF_MIN(task.first + job->per_part, sf_query_count(spec));
    if (spec->bias)
        task.bias = (const float *)job->step->constant->bytes.data +
                    task.head * bias_floats(spec, job->cpu->kernels->lanes);
    task.scratch = scratch_of(job, worker);
    return task;
}

static float *products_at(const job *job, int64_t slot) {
    const sf_layer *layer = job->step->layer;
    return (float *)(sf_origin(&job->launch->scratch) +
                     job->cpu->device.options.threads * thread_bytes(job->cpu, layer)) +
           slot * sf_product_floats(&layer->attention, job->cpu->kernels->lanes);
}

static void attend(void *context, int64_t index, int worker) {
    const job *job = context;
    sf_attention_task task = task_at(job, index, worker);
    job->cpu->kernels->attention->attend(&task);
}

static void sum_part(void *context, int64_t index, int worker) {
    const job *job = context;
    sf_attention_task task = task_at(job, index, worker);
    job->cpu->kernels->attention->sum_products(&task, products_at(job, index));
}

static void mix_part(void *context, int64_t index, int worker) {
    const job *job = context;
    sf_attention_task task = task_at(job, index, worker);
    job->cpu->kernels->attention->mix(&task, products_at(job, index - index % job->parts),
                                      job->parts);
}

static void sum_and_mix(void *context, int64_t index, int worker) {
    const job *job = context;
    sf_attention_task task = task_at(job, index, worker);
    job->cpu->kernels->attention->sum_products(&task, products_at(job, worker));
    job->cpu->kernels->attention->mix(&task, products_at(job, worker), 1);
}

static void run_heads(job *job) {
    const sf_attention *spec = &job->step->layer->attention;
    const sf_patch *out = &job->launch->out;
    const sf_cpu *cpu = job->cpu;
    const bool on_pixels = job->step->layer->kind == SF_WINDOW_ATTENTION;
    job->rows =
        sf_windows_over(sf_windows_down(spec, job->first_head), out->from[SF_Y], out->size[SF_Y]);
    job->columns =
        sf_windows_over(sf_windows_across(spec, job->first_head), out->from[SF_X], out->size[SF_X]);
    const int64_t pixels = sf_query_count(spec), windows = (int64_t)out->size[SF_N] * job->heads *
                                                           job->rows.count * job->columns.count;
    const int threads = cpu->device.options.threads;
    const int64_t parts = on_pixels
                              ? sf_ceil_div(threads > 1 ? TASKS_PER_THREAD * threads : 1, windows)
                              : SF_MAX(SF_MIN(MAX_PARTS / windows, pixels / LEAST_PART), 1);
    job->per_part =
        sf_round_up(sf_ceil_div(pixels, parts), (int64_t)SF_QUERY_VECTORS * cpu->kernels->lanes);
    job->parts = (int)sf_ceil_div(pixels, job->per_part);
    if (!on_pixels && job->parts > 1)
        sf_thread_pool_share(cpu->pool, windows * job->parts, sum_part, job);
    sf_thread_pool_share(cpu->pool, windows * job->parts,
                         on_pixels        ? attend
                         : job->parts > 1 ? mix_part
                                          : sum_and_mix,
                         job);
}

static int64_t pixel_count(const sf_patch *patch) {
    return sf_volume(patch->size) / patch->size[SF_C];
}

static void normalise(void *context, int64_t index, int worker) {

    const job *job = context;
    job->cpu->kernels->attention->normalise(
        job->step->layer, job->launch, job->step->constant->bytes.data, index * job->per_part,
        SF_MIN((index + 1) * job->per_part, pixel_count(&job->launch->out)),
        scratch_of(job, worker));
}

static bool launch_layer(const sf_cpu *cpu, const sf_step *step, const sf_layer_launch *launch) {
    const sf_attention *spec = &step->layer->attention;
    job job = {cpu, step, launch};
    if (step->layer->kind == SF_LAYER_NORM) {
        job.per_part = sf_ceil_div(TASK_FLOATS, launch->out.size[SF_C]);
        sf_thread_pool_share(cpu->pool, sf_ceil_div(pixel_count(&launch->out), job.per_part),
                             normalise, &job);
        return false;
    }
    for (; job.first_head < spec->heads; job.first_head += job.heads) {
        job.heads = (job.first_head < spec->first_crossed ? spec->first_crossed : spec->heads) -
                    job.first_head;
        run_heads(&job);
    }
    return false;
}

const sf_layer_method sf_attending = {takes, prepare, launch_layer};
