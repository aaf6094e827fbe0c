/* A task takes some rows of a strip of the output. It runs the first pass on as many rows as a
 * vector has lanes, block by block, and then the second on each row that those complete. */
#include "cpu/integer_resample.h"

#include "base/copy.h"
#include "ir/kinds.h"
#include "ir/resample.h"
#include "run/turns.h"

enum {
    BLOCK_BYTES = 16 << 10, /* of turned samples and their sums, to stay in the L1 cache */
    RING_BYTES = 192 << 10, /* to stay in the L2 cache */
    PIXEL_MULTIPLE = 4,     /* of blocks and strips, so that across() writes nothing beyond one */
    TASKS_PER_THREAD = 4,
    HALO_SHARE = 8,          /* a task reads at least this many times the rows that it repeats */
    MIN_TASK_COST = 1 << 19, /* operations; less is not worth handing to another thread */
};

typedef struct layout {
    sf_paired_axis x, y;
    int channels, lanes;
    int block, strip, strips; /* in output pixels; the last of each may be smaller */
    int most_chunks;          /* of rows, in one picture */
    int slots;                /* rows of the ring */
    int64_t ring_stride, given_stride;
    int64_t turned, spare, given, row, worker_bytes; /* offsets in the scratch, after the ring */
} layout;

static sfumo_status pair_taps(const sf_axis *axis, int count, sf_heap *heap,
                              sf_paired_axis *paired) {
    int pairs = 0;
    for (int i = 0; i < count; i++)
        pairs = SF_MAX(pairs, (axis->spans[i].first % 2 + axis->spans[i].count + 1) / 2);
    int32_t *firsts = sf_heap_new(heap, (size_t)count, sizeof *firsts);
    sf_weight_pair *weights = sf_heap_new(heap, (size_t)count * (size_t)pairs, sizeof *weights);
    if (!firsts || !weights)
        return SF_OUT_OF_MEMORY();
    *paired = (sf_paired_axis){firsts, weights, pairs};
    for (int i = 0; i < count; i++, weights += pairs) {
        firsts[i] = axis->spans[i].first / 2;
        for (int n = 0, at = axis->spans[i].first % 2; n < axis->spans[i].count; n++, at++) {
            int32_t weight = sf_whole_weight(axis, i, n), shift = at % 2 * 16;
            weights[at / 2].high |= (int32_t)((uint32_t)(uint16_t)(weight >> 8) << shift);
            weights[at / 2].low |= (weight & 0xff) << shift;
        }
    }
    return SFUMO_OK;
}

static sf_paired_axis axis_from(sf_paired_axis axis, int first) {
    return (sf_paired_axis){axis.firsts + first, axis.weights + (ptrdiff_t)first * axis.pairs,
                            axis.pairs};
}

static int loads_under(const layout *layout, int x, int pixels) {
    const int32_t *firsts = layout->x.firsts + x;
    return (int)sf_ceil_div(firsts[pixels - 1] - *firsts + layout->x.pairs,
                            sf_pairs_in_load(layout->channels));
}

/* The length of equal parts of `width`, each of about `wanted` or less. */
static int even_part(int width, double wanted) {
    int64_t parts = sf_ceil_div(width, (int64_t)SF_MAX(SF_MIN(wanted, width), 1));
    return (int)sf_round_up(sf_ceil_div(width, parts), PIXEL_MULTIPLE);
}

static int64_t reserve(layout *layout, int64_t bytes) {
    int64_t offset = layout->worker_bytes;
    layout->worker_bytes += sf_round_up(bytes, SF_CACHE_LINE);
    return offset;
}

static void lay_out(layout *layout, int width) {
    const int64_t vector = 4 * (int64_t)layout->lanes, pixel = vector * layout->channels;
    double pairs_per_pixel = (double)(layout->x.firsts[width - 1] - *layout->x.firsts) / width;
    layout->slots = (int)sf_round_up(layout->y.pairs + layout->lanes / 2 - 1, layout->lanes / 2);
    layout->strip = even_part(width, RING_BYTES / (4.0 * layout->channels * layout->slots));
    layout->strips = (int)sf_ceil_div(width, layout->strip);
    layout->block = even_part(layout->strip, BLOCK_BYTES / (pairs_per_pixel + 1) / (double)pixel);
    int64_t loads = 0, samples = (int64_t)layout->strip * layout->channels;
    for (int x = 0; x < width; x += PIXEL_MULTIPLE)
        loads = SF_MAX(loads, loads_under(layout, x, SF_MIN(layout->block, width - x)));

    /* An odd number of cache lines spreads the rows over the cache's sets. */
    layout->ring_stride = (4 * sf_round_up(samples, vector) / SF_CACHE_LINE | 1) * SF_CACHE_LINE;
    layout->given_stride = loads * SF_PAIR_LOAD;
    reserve(layout, layout->slots * layout->ring_stride);
    layout->turned = reserve(layout, loads * sf_pairs_in_load(layout->channels) * pixel);
    layout->spare = reserve(layout, layout->block * pixel);
    layout->given = reserve(layout, layout->lanes * layout->given_stride);
    layout->row = reserve(layout, samples);
}

static sfumo_status prepare(const sf_cpu *cpu, sf_step *step, sf_heap *heap) {
    const sf_node *node = step->nodes;
    const int width = node->resample.width, height = node->resample.height;
    layout *layout = step->state = sf_heap_new(heap, 1, sizeof *layout);
    if (!layout)
        return SF_OUT_OF_MEMORY();
    layout->channels = sf_channels(&node->input->tensor);
    layout->lanes = cpu->kernels->lanes;
    SF_TRY(pair_taps(&node->resample.x, width, heap, &layout->x));
    SF_TRY(pair_taps(&node->resample.y, height, heap, &layout->y));
    lay_out(layout, width);
    int read = layout->y.firsts[height - 1] - *layout->y.firsts;
    double worthwhile = sf_node_flops(node) / MIN_TASK_COST / layout->strips;
    layout->most_chunks = (int)sf_clamp(
        (int64_t)SF_MIN(worthwhile, (double)read / HALO_SHARE / layout->y.pairs), 1, height);
    step->takes_batches = sf_root(node->output)->is_batched;
    step->scratch = cpu->device.options.threads * layout->worker_bytes;
    sf_name_kernel(node, step->name, sizeof step->name);
    return SFUMO_OK;
}

typedef struct job {
    const layout *layout;
    const sf_integer_resample_kernels *kernels;
    const sf_launch *launch;
    int64_t chunks, tasks;
} job;

/* Rows that turn() may read in full: in the picture if it has them, and otherwise a copy. */
static sf_rows fetch(const layout *layout, sfumo_tensor in, int x, int y, int loads,
                     char *scratch) {
    int64_t pixels = 2 * (int64_t)loads * sf_pairs_in_load(layout->channels);
    in.offset += y * in.strides[0] + x * in.strides[1];
    in.shape[0] -= y, in.shape[1] -= x;
    if (sf_is_packed_from(&in, 1) && in.shape[0] >= layout->lanes && in.shape[1] >= pixels + 2)
        return (sf_rows){sf_origin(&in), in.strides[0]};
    in.shape[0] = SF_MIN(in.shape[0], layout->lanes), in.shape[1] = SF_MIN(in.shape[1], pixels);
    sfumo_tensor copy = sf_packed(&in);
    copy.data = scratch + layout->given;
    copy.strides[0] = layout->given_stride;
    if (sf_height(&in) > 0) /* the last pairs of weights may be 0, and lie below the picture */
        sf_copy_host(&in, &copy);
    return (sf_rows){copy.data, copy.strides[0]};
}

static void sum_across(const job *job, const sfumo_tensor *in, sf_span strip, int y, sf_rows slot,
                       char *scratch) {
    const layout *layout = job->layout;
    for (int x = strip.first, end = x + strip.count; x < end; x += layout->block) {
        int pixels = SF_MIN(layout->block, end - x), loads = loads_under(layout, x, pixels);
        job->kernels->turn(scratch + layout->turned,
                           fetch(layout, *in, 2 * layout->x.firsts[x], y, loads, scratch),
                           layout->channels, loads);
        sf_rows to = {slot.data + 4 * (ptrdiff_t)layout->channels * (x - strip.first), slot.stride};
        job->kernels->across(to, scratch + layout->turned, scratch + layout->spare,
                             axis_from(layout->x, x), layout->channels, pixels);
    }
}

static void run_task(void *context, int64_t number, int thread) {
    const job *job = context;
    const layout *layout = job->layout;
    const sf_launch *launch = job->launch;
    const int64_t chunk = number / layout->strips % job->chunks,
                  item = number / layout->strips / job->chunks;
    const sfumo_tensor in = sf_item_at(&(sf_stack){launch->input, *launch->input_steps}, item),
                       out = sf_item_at(&(sf_stack){launch->output, *launch->output_steps}, item);
    sf_span strip = {(int)(number % layout->strips) * layout->strip};
    strip.count = SF_MIN(layout->strip, sf_width(&out) - strip.first);
    char *scratch = sf_origin(&launch->scratch) + thread * layout->worker_bytes;
    const sf_pair_ring ring = {scratch, scratch + layout->slots * layout->ring_stride,
                               layout->ring_stride};
    const bool is_packed = sf_is_packed_from(&out, 1);
    int y = (int)(chunk * sf_height(&out) / job->chunks);
    const int end = (int)((chunk + 1) * sf_height(&out) / job->chunks), top = layout->y.firsts[y];
    for (int known = top; y < end; y++) {
        const sf_paired_axis down = axis_from(layout->y, y);
        for (; known < *down.firsts + down.pairs; known += layout->lanes / 2) {
            if (sf_must_stop(launch, !thread, (double)number / (double)job->tasks))
                return;
            sum_across(
                job, &in, strip, 2 * known,
                (sf_rows){ring.first + (known - top) % layout->slots * ring.stride, ring.stride},
                scratch);
        }
        char *row = sf_sample_at(&out, strip.first, y, 0), *made = scratch + layout->row;
        job->kernels->down((uint8_t *)(is_packed ? row : made), ring,
                           ring.first + (*down.firsts - top) % layout->slots * ring.stride,
                           down.weights, down.pairs, strip.count * layout->channels);
        for (int x = 0; !is_packed && x < strip.count; x++)
            for (int c = 0; c < layout->channels; c++)
                *sf_sample_at(&out, strip.first + x, y, c) = *made++;
    }
}

static void launch(const sf_cpu *cpu, const sf_step *step, const sf_launch *launch) {
    const layout *layout = step->state;
    const int threads = cpu->device.options.threads;
    const int64_t strips = launch->items * layout->strips;
    job job = {layout, cpu->kernels->integer_resample, launch};
    job.chunks = SF_MIN(sf_ceil_div(threads > 1 ? TASKS_PER_THREAD * threads : 1, strips),
                        layout->most_chunks);
    job.tasks = strips * job.chunks;
    sf_thread_pool_run(cpu->pool, job.tasks, run_task, &job);
}

const sf_cpu_method sf_resampling_integers = {prepare, launch};
