/* Launching a chain, and running one of its tasks. */
#include <string.h>

#include "base/copy.h"
#include "cpu/processor.h"
#include "cpu/task.h"
#include "run/turns.h"

enum { SHORT_ROW = 2048, SMALL_INPUT = 32 << 10 }; /* bytes */
enum { FAST_L3_BYTES = 32 << 20 };
enum { STEPS_PER_WORKER = 32 };

/* Short rows that follow each other are streamed as one, or few of their lines would be whole. */
static bool streams_joined_rows(const sfumo_tensor *output, const sf_columns *strip) {
    int64_t bytes = strip->count * (int64_t)sf_channels(output) * sf_size_of(output->type);
    return bytes == output->strides[0] && bytes >= 2 * SF_CACHE_LINE && bytes <= SHORT_ROW;
}

/* Writes a band of a link's output to its port. */
static void deliver(task *task, int index, int y) {
    const sf_chain *chain = task->job->chain;
    const sf_link *link = &chain->links[index];
    const sfumo_tensor *output = &task->outputs[link->output];
    const sf_columns *strip = &task->columns[chain->count - 1];
    const sf_sink sink = task->job->sinks[link->output];
    const bool joins = sink == SF_PAST_CACHE && streams_joined_rows(output, strip);
    sf_rows made = rows_of(task, chain->last), out = {0};
    if (sink != SF_TO_SCRATCH)
        out = (sf_rows){sf_sample_at(output, strip->first, y, 0), output->strides[0]};
    if (link->kept_slots) {
        made = sf_kept_band(task, index, strip->first, y);
    } else if (sink == SF_TO_SCRATCH || joins) {
        sf_produce(task, index, y, made, SF_TO_SCRATCH);
    } else {
        sf_produce(task, index, y, out, sink);
        return;
    }
    if (joins) {
        task->job->kernels->stream_runs(out.data, made.data, made.stride, out.stride,
                                        rows_from(output, y));
    } else if (link->node->kind != SF_PEAKS) {
        sfumo_tensor part = part_of(*output, strip->first, y, strip->count),
                     held = part_in(made, &part);
        for (int r = 0; r < sf_height(&part) && sink == SF_PAST_CACHE; r++)
            task->job->kernels->stream(sf_row(out, r), sf_row(made, r),
                                       (size_t)(strip->count * held.strides[1]));
        if (sink != SF_PAST_CACHE)
            sf_copy_host(&held, &part);
    }
}

static void deliver_all(task *task, int y) {
    const sf_chain *chain = task->job->chain;
    for (int i = chain->count - 1, left = task->job->ports->output_count; left; i--)
        if (chain->links[i].output >= 0)
            deliver(task, i, y), left--;
}

static void start_expression(task *task, const sf_link *link) {
    const sfumo_tensor *inputs[SF_MAX_PORTS];
    for (int i = 0; i < link->node->input_count; i++)
        inputs[i] = link->ports[i] < 0 ? NULL : &task->inputs[link->ports[i]];
    sf_start_routine(&link->routine, inputs, task->scratch + link->line.offset);
}

static void start_link(task *task, int index) {
    const sf_link *link = &task->job->chain->links[index];
    const sf_window *window = &link->node->window;
    task->next_y[index] = -1;
    task->in_place[index] =
        link->reads_in_blocks && reads_packed_port(task, link) &&
        task->columns[index].count * link->channels > 2 * sf_edge_samples(link, true);
    if (link->kept_slots)
        memset(task->scratch + link->kept_tags.offset, -1, (size_t)link->kept_slots * sizeof(int));
    if (link->node->kind == SF_EXPRESSION)
        start_expression(task, link);
    if (!link->slots)
        return;
    memset(task->scratch + link->tags.offset, -1, (size_t)link->slots * sizeof(int));
    if (window->border != SFUMO_BORDER_CONSTANT || window->outside == 0)
        return;
    size_t samples = (size_t)task->columns[index].padded * (size_t)link->channels;
    sf_fill_row(task->scratch + link->outside.offset, link->ring_type, window->outside,
                samples * (size_t)sf_size_of(link->ring_type));
}

static void find_item(task *task, int64_t item) {
    const sf_launch *launch = task->job->launch;
    for (int i = 0; i < task->job->ports->input_count; i++)
        task->inputs[i] = sf_item_at(&(sf_stack){launch->inputs[i], launch->input_steps[i]}, item);
    for (int i = 0; i < task->job->ports->output_count; i++)
        task->outputs[i] =
            sf_item_at(&(sf_stack){launch->outputs[i], launch->output_steps[i]}, item);
}

static void start_task(task *task, int64_t strip) {
    const sf_chain *chain = task->job->chain;
    task->prefetch = (sf_prefetch){0};
    find_item(task, strip / chain->strips);
    task->next_y[0] = -1;
    if (chain->folds)
        return;
    sf_find_columns(chain, (int)(strip % chain->strips), task->columns);
    for (int i = 0; i < chain->count; i++)
        start_link(task, i);
}

/* Computes the bands from `first` to before `end`. Unless they `follow` on the task's latest, they
 * start a new one. */
static void run_bands(task *task, int64_t first, int64_t end, bool follow) {
    const job *job = task->job;
    const sf_chain *chain = job->chain;
    const double share = job->schedule.workers / (double)job->bands;
    for (int64_t band = first % job->strip_bands, count = 1; first < end; follow = true) {
        if (sf_must_stop(job->launch, task->is_callers, SF_MIN(task->done, 1)))
            return;
        if (!band || !follow)
            start_task(task, first / job->strip_bands);
        if (chain->folds) {
            count = SF_MIN(chain->folds, SF_MIN(end - first, job->strip_bands - band));
            sf_run_folded(task, (int)band * SF_BAND, (int)count);
        } else {
            deliver_all(task, (int)band * SF_BAND);
        }
        task->done += share * (double)count;
        first += count;
        band = band + count < job->strip_bands ? band + count : 0;
    }
}

static void run_worker(void *context, int64_t worker, int thread) {
    job *job = context;
    task task; /* too large to clear for each small picture */
    task.job = job;
    task.is_callers = !thread;
    task.done = thread ? 0 : job->done;
    task.scratch = sf_origin(&job->launch->scratch) + worker * job->chain->worker_bytes;
    for (int64_t step, next = -1; (step = sf_take_step(&job->schedule, (int)worker)) >= 0;) {
        /* Kernels compute on what lies past a row's end, and stale bits may be slow denormals. */
        if (next < 0 && !job->chain->folds)
            memset(task.scratch, 0, (size_t)job->chain->worker_bytes);
        int64_t first = step * job->step_bands;
        run_bands(&task, first, SF_MIN(first + job->step_bands, job->bands), step == next);
        next = step + 1;
    }
    if (!thread)
        job->done = task.done;
    job->kernels->end_streaming();
}

static void deal_bands(job *job, void *memory) {
    const sf_chain *chain = job->chain;
    const int64_t items = job->launch->items;
    job->strip_bands = sf_ceil_div(sf_height(sf_covered(&chain->links[chain->count - 1])), SF_BAND);
    job->bands = job->strip_bands * chain->strips * items;
    int64_t workers = sf_clamp((int64_t)(chain->worth * (double)items), 1, chain->workers);
    job->step_bands =
        workers == 1 ? job->bands : sf_ceil_div(job->bands, workers * STEPS_PER_WORKER);
    job->step_bands = sf_round_up(job->step_bands, SF_MAX(chain->folds, 1));
    job->schedule =
        (sf_schedule){memory, (int)workers, (uint32_t)(chain->halo_bands / job->step_bands)};
    sf_deal_steps(&job->schedule, (uint32_t)sf_ceil_div(job->bands, job->step_bands));
}

static sf_sink sink_for(const sfumo_tensor *output, const sf_launch *launch) {
    if (!sf_is_packed_from(output, 1))
        return SF_TO_SCRATCH;
    const int64_t written = sf_packed_size(output) * launch->items,
                  read = sf_packed_size(&launch->input) * launch->items;
    if (written < SF_STREAM_BYTES ||
        (read + written < FAST_L3_BYTES && sf_processor_has(SF_HAS_FAST_L3)))
        return SF_TO_PICTURE;
    return SF_PAST_CACHE;
}

void sf_launch_chain(const sf_cpu *cpu, const sf_step *step, const sf_launch *launch) {
    const sf_chain *chain = step->state;
    const sf_link *last = &chain->links[chain->count - 1];
    const bool finds_peaks = last->node->kind == SF_PEAKS;
    job job = {chain, cpu->kernels, launch, step->ports};
    sf_steps *ranges = (void *)(sf_origin(&launch->scratch) + chain->workers * chain->worker_bytes);
    deal_bands(&job, ranges);
    job.leader = sf_packed_size(&launch->input) * launch->items > SMALL_INPUT ? chain->leader : -1;
    for (int i = 0; i < step->ports->input_count; i++)
        job.packed[i] = sf_is_packed_from(&launch->inputs[i], 1);
    for (int i = 0; i < step->ports->output_count && !finds_peaks; i++)
        job.sinks[i] = sink_for(&launch->outputs[i], launch);
    if (finds_peaks)
        sf_start_peaks(&job.peaks, chain, ranges + chain->workers);
    sf_thread_pool_share(cpu->pool, job.schedule.workers, run_worker, &job);
    if (finds_peaks)
        *launch->rows = sf_write_peaks(cpu->pool, &job.peaks, &launch->output);
}
