/* Sharing the pictures of a labelling, and their strips, among threads. */
#include "cpu/label.h"

#include <string.h>

#include "base/copy.h"

/* A strip is worth a task, has few seams, and keeps its bits and runs in the L2 cache. */
enum { LEAST_ROWS = 16, LEAST_PIXELS = 1 << 15, MOST_PIXELS = 1 << 19, STRIPS_A_THREAD = 2 };

static sfumo_status prepare(const sf_cpu *cpu, sf_step *step, sf_heap *heap) {
    const sf_node *node = step->nodes;
    sf_strips *strips = step->state = sf_heap_new(heap, 1, sizeof *strips);
    if (!strips)
        return SF_OUT_OF_MEMORY();
    int threads = cpu->device.options.threads, width = sf_width(&node->input->tensor),
        height = sf_height(&node->input->tensor), words = (int)sf_ceil_div(width, SF_WORD_BITS);
    int64_t pixels = (int64_t)width * height, rounds = sf_ceil_div(step->items, threads);
    bool by_items = step->items > 1 && (pixels < (int64_t)threads * LEAST_PIXELS ||
                                        4 * step->items >= 3 * rounds * threads);
    int64_t share = by_items || threads == 1 ? pixels : pixels / threads / STRIPS_A_THREAD;
    int rows = (int)SF_MAX(sf_ceil_div(sf_clamp(share, LEAST_PIXELS, MOST_PIXELS), width),
                           (int64_t)LEAST_ROWS);
    *strips = (sf_strips){width,
                          height,
                          words,
                          (int)sf_round_up(words, cpu->kernels->lanes / 2) + 2,
                          SF_MIN(rows, height),
                          (int)sf_ceil_div(height, rows),
                          by_items};
    (node->labelling->result == SF_EDGES ? sf_size_edges : sf_size_components)(node, strips);
    strips->workers = by_items ? threads : SF_MIN(threads, strips->count);
    step->scratch =
        strips->workers * strips->worker_bytes + (by_items ? threads : 1) * strips->picture_bytes;
    step->takes_batches = true;
    return SFUMO_OK;
}

static char *scratch_of(const sf_label_job *job, int worker) {
    return sf_origin(&job->launch->scratch) + worker * job->strips.worker_bytes;
}

typedef struct pass {
    sf_label_job *job;
    sf_strip_task *task;
} pass;

static void run_strip(void *context, int64_t index, int worker) {
    const pass *pass = context;
    const sf_label_job *job = pass->job;
    worker += job->worker;
    bool has_few_strips = job->pool && job->strips.count == job->strips.workers;
    if (!sf_must_stop(job->launch, !worker, (double)job->item / (double)job->launch->items))
        pass->task(pass->job, (int)index, scratch_of(job, has_few_strips ? (int)index : worker));
}

bool sf_for_each_strip(void *context, sf_strip_task *task) {
    sf_label_job *job = context;
    sf_thread_pool_share(job->pool, job->strips.count, run_strip, &(pass){job, task});
    return !sf_must_stop(job->launch, false, 0);
}

/* `context` is a job that lacks only its picture. */
static void run_item(void *context, int64_t item, int worker) {
    sf_label_job job = *(const sf_label_job *)context;
    const sf_launch *launch = job.launch;
    job.item = item;
    job.worker = worker;
    job.memory += worker * job.strips.picture_bytes;
    for (int i = 0; i < job.node->input_count; i++)
        job.inputs[i] = sf_item_at(&(sf_stack){launch->inputs[i], launch->input_steps[i]}, item);
    job.output = sf_item_at(&(sf_stack){launch->output, launch->output_steps[0]}, item);
    job.scratch = scratch_of(&job, worker);
    (job.node->labelling->result == SF_EDGES ? sf_find_edges : sf_find_components)(&job);
}

static void launch(const sf_cpu *cpu, const sf_step *step, const sf_launch *launch) {
    sf_label_job job = {cpu->kernels, step->nodes, launch, *(const sf_strips *)step->state};
    job.memory = scratch_of(&job, job.strips.workers);
    job.pool = job.strips.by_items ? NULL : cpu->pool;
    sf_thread_pool_run(job.pool ? NULL : cpu->pool, launch->items, run_item, &job);
}

const sf_cpu_method sf_cpu_labelling = {prepare, launch};

uint64_t *sf_start_bit_row(const sf_strips *strips, uint64_t *bits, int y) {
    uint64_t *row = sf_bit_row(strips, bits, y);
    row[-1] = 0;
    memset(row + strips->words, 0, (size_t)(strips->stride - 1 - strips->words) * sizeof *row);
    return row;
}

static sfumo_tensor row_of(const sfumo_tensor *picture, int y, int channel) {
    return (sfumo_tensor){sf_sample_at(picture, 0, y, channel), .type = picture->type, .rank = 1,
                          .shape = {picture->shape[1]}, .strides = {picture->strides[1]}};
}

void sf_gather_row(const sf_label_job *job, char *to, const sfumo_tensor *picture, int y,
                   int channel) {
    const char *from = sf_sample_at(picture, 0, y, channel);
    int size = sf_size_of(picture->type), width = sf_width(picture);
    if (picture->strides[1] == size) {
        memcpy(to, from, (size_t)width * size);
    } else if (sf_is_packed_from(picture, 1)) {
        job->kernels->pick_channel(to, from, size, sf_channels(picture), 1, width);
    } else {
        sfumo_tensor row = row_of(picture, y, channel), packed = sf_packed(&row);
        packed.data = to;
        sf_copy_host(&row, &packed);
    }
}

char *sf_place_row(const sf_label_job *job, int y, char *spare) {
    const sfumo_tensor *output = &job->output;
    return output->strides[1] == sf_size_of(output->type) ? sf_sample_at(output, 0, y, 0) : spare;
}

void sf_finish_row(const sf_label_job *job, int y, char *row) {
    if (row == sf_sample_at(&job->output, 0, y, 0))
        return;
    sfumo_tensor to = row_of(&job->output, y, 0), from = sf_packed(&to);
    from.data = row;
    sf_copy_host(&from, &to);
}
