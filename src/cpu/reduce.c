/* A reduction as a step. A unit is up to four channels of one tile of one item. Each thread takes
 * whole units if there are enough. Otherwise all share one at a time, and merge their tallies. */
#include "ir/reduce.h"

#include <string.h>

#include "cpu/counts.h"
#include "reference/tally.h"
#include "run/turns.h"

enum { TASK_PIXELS = 1 << 17, UNITS_PER_THREAD = 4 };

typedef struct job {
    const sf_kernels *kernels;
    const sf_node *node;
    const sf_launch *launch;
    int groups, parts; /* of the channels, and of a unit's rows */
    int64_t units, shared_unit;
    bool started[SF_MAX_THREADS];
} job;

typedef struct unit {
    sfumo_tensor picture, result;
    int tile, first, channels;
} unit;

/* Pairs must be cleared and added up, which few pixels do not repay. */
static bool counts_pairs(const sf_node *node) {
    return node->reduce->kind != SF_STATS && node->input->tensor.type == SFUMO_U8 &&
           sf_tile_area(node->reduce) >= SF_PAIRS;
}

static int64_t channel_bytes(const sf_node *node) {
    return sf_round_up(sf_tally_bytes(node), 2 * (int64_t)SF_CACHE_LINE) +
           (counts_pairs(node) ? SF_PAIRS * (int64_t)sizeof(uint32_t) : 0);
}

static int64_t worker_bytes(const sf_node *node) {
    return SF_MIN(node->reduce->channels, SF_KERNEL_CHANNELS) * channel_bytes(node);
}

static sf_tally tally_of(const job *job, int worker, int channel) {
    int64_t size = channel_bytes(job->node);
    char *start =
        sf_origin(&job->launch->scratch) + worker * worker_bytes(job->node) + channel * size;
    return (sf_tally){(uint32_t *)start,
                      counts_pairs(job->node) ? (uint32_t *)(start + size) - SF_PAIRS : NULL};
}

static unit unit_of(const job *job, int64_t index) {
    const sf_launch *launch = job->launch;
    int tiles = sf_count_tiles(job->node->reduce);
    int first = (int)(index % job->groups) * SF_KERNEL_CHANNELS;
    int64_t item = index / job->groups / tiles;
    return (unit){sf_item_at(&(sf_stack){launch->input, launch->input_steps[0]}, item),
                  sf_item_at(&(sf_stack){launch->output, launch->output_steps[0]}, item),
                  (int)(index / job->groups % tiles), first,
                  SF_MIN(job->node->reduce->channels - first, SF_KERNEL_CHANNELS)};
}

/* ---- Reading ---- */

/* Copies the samples of a channel that are not hidden, and returns how many. */
SF_INLINE int gather_as(sfumo_type type, size_t size, const sf_reduce *reduce,
                        const sfumo_tensor *picture, const char *pixel, int channel, int count,
                        char *run) {
    const int alpha = sf_channels(picture) - 1;
    const int64_t step = picture->strides[1], spacing = sf_channel_stride(picture);
    const bool is_alpha = reduce->has_alpha && channel == alpha;
    const bool has_alpha = reduce->has_alpha && !is_alpha,
               has_no_data = reduce->has_no_data && !is_alpha;
    const uint64_t no_data = reduce->no_data;
    int kept = 0;
    for (; count--; pixel += step) {
        uint64_t bits = 0, opacity = 0;
        memcpy(&bits, pixel + channel * spacing, size);
        memcpy(&opacity, pixel + alpha * spacing, size);
        memcpy(run + kept * size, &bits, size);
        bool is_clear = sf_is_clear(type, opacity), is_missing = sf_key_of(type, bits) == no_data;
        kept += !((has_alpha & is_clear) | (has_no_data & is_missing));
    }
    return kept;
}

static int gather(const sf_reduce *reduce, const sfumo_tensor *picture, const char *pixel,
                  int channel, int count, char *run) {
#define AS(type, size) gather_as(type, size, reduce, picture, pixel, channel, count, run)
    switch (picture->type) {
    case SFUMO_U8: return AS(SFUMO_U8, 1);
    case SFUMO_U16: return AS(SFUMO_U16, 2);
    case SFUMO_S16: return AS(SFUMO_S16, 2);
    case SFUMO_F32: return AS(SFUMO_F32, 4);
    default: return AS(SFUMO_F64, 8);
    }
}

/* Takes pixels that follow each other as those of a row do. */
static void take_pixels(const job *job, const unit *unit, int worker, const char *pixel,
                        int64_t pixels) {
    const sf_reduce *reduce = job->node->reduce;
    const sfumo_tensor *picture = &unit->picture;
    const int size = sf_size_of(picture->type), channels = sf_channels(picture);
    const bool is_plain = !reduce->has_alpha && !reduce->has_no_data &&
                          sf_is_packed_from(picture, 1) && size < (int)sizeof(double);
    _Alignas(SF_CACHE_LINE) char run[SF_RUN_BYTES];
    for (int count; pixels; pixels -= count, pixel += count * picture->strides[1]) {
        count = (int)SF_MIN(pixels, SF_RUN_BYTES / size);
        for (int c = 0; c < unit->channels; c++) {
            int channel = unit->first + c, kept = count;
            if (!is_plain)
                kept = gather(reduce, picture, pixel, channel, count, run);
            else if (channels > 1)
                job->kernels->pick_channel(run, pixel + (ptrdiff_t)channel * size, size, channels,
                                           1, count);
            sf_tally_run(job->kernels, job->node, tally_of(job, worker, c),
                         is_plain && channels == 1 ? pixel : run, kept);
        }
    }
}

/* Takes one of the equal parts of a unit's rows. */
static void take_part(const job *job, const unit *unit, int worker, int64_t part) {
    const sf_reduce *reduce = job->node->reduce;
    const sfumo_tensor *picture = &unit->picture;
    const int width = sf_width(picture), height = sf_height(picture);
    int left = unit->tile % reduce->across * reduce->tile_width, right = left + reduce->tile_width;
    int top = unit->tile / reduce->across * reduce->tile_height;
    int y = top + (int)(reduce->tile_height * part / job->parts),
        end = top + (int)(reduce->tile_height * (part + 1) / job->parts);
    if (sf_count_tiles(reduce) == 1 && picture->strides[0] == width * picture->strides[1]) {
        take_pixels(job, unit, worker, sf_sample_at(picture, 0, y, 0), (int64_t)(end - y) * width);
        return;
    }
    for (; y < end; y++) {
        int row = sf_border_index(y, height, SFUMO_BORDER_REFLECT101);
        for (int x = left, count; x < right; x += count) {
            int column = sf_border_index(x, width, SFUMO_BORDER_REFLECT101);
            count = SF_MAX(SF_MIN(right, width) - x, 1);
            take_pixels(job, unit, worker, sf_sample_at(picture, column, row, 0), count);
        }
    }
}

/* ---- Tasks ---- */

static void clear(const job *job, int worker) {
    memset(tally_of(job, worker, 0).words, 0, (size_t)worker_bytes(job->node));
}

static void settle(const job *job, const unit *unit, int worker) {
    for (int c = 0; c < unit->channels; c++)
        sf_settle_tally(tally_of(job, worker, c));
}

static void conclude(const job *job, const unit *unit, int worker) {
    for (int c = 0; c < unit->channels; c++)
        sf_conclude(job->node, tally_of(job, worker, c).words, &unit->result,
                    unit->tile + unit->first + c);
}

static bool must_stop(const job *job, int worker, int64_t unit, int64_t part) {
    return sf_must_stop(job->launch, !worker,
                        ((double)unit + (double)part / job->parts) / (double)job->units);
}

static void reduce_alone(void *context, int64_t index, int worker) {
    const job *job = context;
    unit unit = unit_of(job, index);
    clear(job, worker);
    for (int part = 0; part < job->parts; part++) {
        if (must_stop(job, worker, index, part))
            return;
        take_part(job, &unit, worker, part);
    }
    settle(job, &unit, worker);
    conclude(job, &unit, worker);
}

static void take_share(void *context, int64_t part, int worker) {
    job *job = context;
    unit unit = unit_of(job, job->shared_unit);
    if (!job->started[worker])
        clear(job, worker);
    job->started[worker] = true;
    if (!must_stop(job, worker, job->shared_unit, part))
        take_part(job, &unit, worker, part);
}

static void settle_share(void *context, int64_t owner, int worker) {
    (void)worker;
    const job *job = context;
    unit unit = unit_of(job, job->shared_unit);
    if (job->started[owner])
        settle(job, &unit, (int)owner);
}

static void reduce_together(const sf_cpu *cpu, job *job) {
    const int threads = cpu->device.options.threads;
    unit unit = unit_of(job, job->shared_unit);
    memset(job->started, false, (size_t)threads);
    sf_thread_pool_share(cpu->pool, job->parts, take_share, job);
    sf_thread_pool_share(counts_pairs(job->node) ? cpu->pool : NULL, threads, settle_share, job);
    int first = 0;
    while (!job->started[first])
        first++;
    for (int worker = first + 1; worker < threads; worker++)
        for (int c = 0; job->started[worker] && c < unit.channels; c++)
            sf_merge_tallies(job->node, tally_of(job, first, c).words,
                             tally_of(job, worker, c).words);
    conclude(job, &unit, first);
}

static void launch(const sf_cpu *cpu, const sf_step *step, const sf_launch *launch) {
    const sf_reduce *reduce = step->nodes->reduce;
    const int threads = cpu->device.options.threads;
    job job = {cpu->kernels, step->nodes, launch,
               (int)sf_ceil_div(reduce->channels, SF_KERNEL_CHANNELS),
               (int)sf_clamp(sf_tile_area(reduce) / TASK_PIXELS, 1, reduce->tile_height)};
    job.units = launch->items * sf_count_tiles(reduce) * job.groups;
    if (job.units >= UNITS_PER_THREAD * (int64_t)threads || job.units % threads == 0 ||
        job.parts <= job.units)
        sf_thread_pool_run(cpu->pool, job.units, reduce_alone, &job);
    else
        for (; job.shared_unit < job.units; job.shared_unit++)
            reduce_together(cpu, &job);
}

static sfumo_status prepare(const sf_cpu *cpu, sf_step *step, sf_heap *heap) {
    (void)heap;
    step->takes_batches = true;
    step->scratch = cpu->device.options.threads * worker_bytes(step->nodes);
    sf_name_kernel(step->nodes, step->name, sizeof step->name);
    return SFUMO_OK;
}

const sf_cpu_method sf_reducing = {prepare, launch};
