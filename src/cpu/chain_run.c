/* Moving bands through a chain. */
#include <string.h>

#include "base/copy.h"
#include "cpu/chain.h"

typedef struct job {
    const sf_chain *chain;
    const sf_kernels *kernels;
    const sf_launch *launch;
    bool packed_input; /* the pixels of a row */
    sf_sink sink;
    sf_peak_list peaks;
    _Atomic int64_t next_task; /* for run_worker() */
    bool cleared[SF_MAX_THREADS];
} job;

typedef struct task {
    job *job;
    char *scratch;
    sf_columns columns[SF_MAX_LINKS];
    bool in_place; /* the first link reads the picture itself, but for the ends of the rows */
    sf_prefetch prefetch;
    int next_y[SF_MAX_LINKS];
} task;

static void produce(task *task, int index, int y, sf_rows out, sf_sink sink);

static sf_rows rows_of(const task *task, sf_area buffer) {
    return (sf_rows){task->scratch + buffer.offset, buffer.stride};
}

static int rows_from(const sfumo_tensor *picture, int y) {
    return SF_MIN(SF_BAND, sf_height(picture) - y);
}

/* Some columns of a band of a picture, and the same part as it lies in `rows`. */
static sfumo_tensor part_of(sfumo_tensor picture, int x, int y, int width) {
    picture.offset += y * picture.strides[0] + x * picture.strides[1];
    picture.shape[0] = rows_from(&picture, y);
    picture.shape[1] = width;
    return picture;
}

static sfumo_tensor part_in(sf_rows rows, const sfumo_tensor *part) {
    sfumo_tensor held = sf_packed(part);
    held.data = rows.data;
    held.strides[0] = rows.stride;
    return held;
}

/* A band of a link's input, in its own type: in the caller's picture if it can be read there, and
 * otherwise in `spare`. */
static sf_rows obtain(task *task, int index, int y, sf_rows spare) {
    if (index) {
        produce(task, index - 1, y, spare, SF_TO_SCRATCH);
        return spare;
    }
    const sfumo_tensor *input = &task->job->launch->input;
    int x = task->columns->begin, width = task->columns->end - x;
    if (task->job->packed_input) {
        sf_rows rows = {sf_sample_at(input, x, y, 0), input->strides[0]};
        int ahead = rows_from(input, y + SF_BAND);
        task->prefetch = (sf_prefetch){{ahead > 0 ? sf_row(rows, SF_BAND) : NULL, rows.stride},
                                       width * input->strides[1],
                                       0,
                                       ahead,
                                       task->job->chain->prefetch_rate};
        return rows;
    }
    sfumo_tensor part = part_of(*input, x, y, width);
    sfumo_tensor gathered = part_in(spare, &part);
    sf_copy_host(&part, &gathered);
    return spare;
}

/* Copies a pixel in each row of a band. A constant size compiles to plain moves. */
SF_INLINE void copy_down(sf_rows to, sf_rows from, size_t size) {
    for (int r = 0; r < SF_BAND; r++)
        memcpy(sf_row(to, r), sf_row(from, r), size);
}

/* Fills the columns from `x` to `end`, which lie beyond a side. */
static void pad(const task *task, int index, sf_rows slot, int x, int end) {
    const sf_link *link = &task->job->chain->links[index];
    ptrdiff_t pixel = (ptrdiff_t)link->channels * sf_size_of(link->ring_type);
    int origin = task->columns[index].origin, width = sf_width(&link->node->input->tensor);
    for (sfumo_border border = link->node->window.border; x < end; x++) {
        int source = sf_border_index(x, width, border);
        sf_rows to = {slot.data + (x - origin) * pixel, slot.stride};
        sf_rows from = source < 0 ? (sf_rows){task->scratch + link->outside.offset}
                                  : (sf_rows){slot.data + (source - origin) * pixel, slot.stride};
        switch (pixel) {
        case 1: copy_down(to, from, 1); break;
        case 3: copy_down(to, from, 3); break;
        case 4: copy_down(to, from, 4); break;
        case 12: copy_down(to, from, 12); break;
        default: copy_down(to, from, (size_t)pixel);
        }
    }
}

/* As pad(), for a first link whose strip lacks the other end of the rows that it wraps. */
static void pad_from_picture(const task *task, int y, sf_rows slot, int x, int end) {
    const sf_link *link = task->job->chain->links;
    const sfumo_tensor *picture = &task->job->launch->input;
    ptrdiff_t size = sf_size_of(link->ring_type);
    for (int r = 0; r < rows_from(picture, y); r++) {
        char *to = (char *)sf_row(slot, r) + size * link->channels * (x - task->columns->origin);
        for (int at = x; at < end; at++)
            for (int c = 0, source = (int)sf_mod(at, sf_width(picture)); c < link->channels;
                 c++, to += size)
                sf_store(link->ring_type, to,
                         sf_load(picture->type, sf_sample_at(picture, source, y + r, c)));
    }
}

static void fill_slot(task *task, int index, int y, sf_rows slot) {
    const sf_link *link = &task->job->chain->links[index];
    const sf_columns *columns = &task->columns[index];
    const sfumo_tensor *input = &link->node->input->tensor;
    ptrdiff_t size = sf_size_of(link->ring_type);
    int rows = rows_from(input, y), count = (columns->end - columns->begin) * link->channels;
    sf_rows real = {slot.data + size * link->channels * (columns->begin - columns->origin),
                    slot.stride};
    bool same_type = input->type == link->ring_type;

    sf_rows given = obtain(task, index, y, same_type ? real : rows_of(task, link->given));
    ptrdiff_t bytes = size * count;
    for (int r = 0; r < rows && given.data != real.data; r++) {
        if (!index && task->in_place) {
            ptrdiff_t left = size * sf_edge_samples(link, false),
                      right = bytes - size * sf_edge_samples(link, true);
            memcpy(sf_row(real, r), sf_row(given, r), (size_t)left);
            memcpy((char *)sf_row(real, r) + right, (char *)sf_row(given, r) + right,
                   (size_t)(bytes - right));
        } else if (same_type)
            memcpy(sf_row(real, r), sf_row(given, r), (size_t)bytes);
        else
            task->job->kernels->to_f32(sf_row(real, r), input->type, sf_row(given, r), count, NULL);
    }
    int stop = columns->window + columns->padded;
    if (link->node->window.border == SFUMO_BORDER_WRAP && task->job->chain->strips > 1) {
        pad_from_picture(task, y, slot, columns->window, 0);
        pad_from_picture(task, y, slot, sf_width(input), stop);
    } else {
        pad(task, index, slot, columns->window, 0);
        pad(task, index, slot, sf_width(input), stop);
    }
}

/* Row `at` of a link's input, which may lie beyond an end, from the first column of its window. */
static const void *window_row(task *task, int index, int at) {
    const sf_link *link = &task->job->chain->links[index];
    const sf_columns *columns = &task->columns[index];
    sfumo_border border = link->node->window.border;
    int height = sf_height(&link->node->input->tensor), y = sf_border_index(at, height, border);
    if (y < 0)
        return task->scratch + link->outside.offset;

    /* A window's bands have consecutive keys, so they never share a slot. */
    int key = y / SF_BAND, bands = (int)sf_ceil_div(height, SF_BAND);
    if (border == SFUMO_BORDER_WRAP && link->slots < bands)
        key += ((at - y) / height + 1) * bands;
    int slot = key % link->slots, *tag = (int *)(task->scratch + link->tags.offset) + slot;
    sf_rows rows = rows_of(task, link->ring);
    rows.data = sf_row(rows, slot * SF_BAND);
    if (*tag != key) {
        *tag = key;
        fill_slot(task, index, y - y % SF_BAND, rows);
    }
    ptrdiff_t pixel = (ptrdiff_t)link->channels * sf_size_of(link->ring_type);
    return (char *)sf_row(rows, y % SF_BAND) + (columns->window - columns->origin) * pixel;
}

/* The same row as window_row() gives for the first link, where it lies in the picture. */
static const void *picture_row(const task *task, int at) {
    const sfumo_tensor *picture = &task->job->launch->input;
    const sf_link *link = task->job->chain->links;
    int y = sf_border_index(at, sf_height(picture), link->node->window.border);
    return y < 0 ? task->scratch + link->outside.offset
                 : sf_sample_at(picture, task->columns->window, y, 0);
}

/* Writes the band of a link's output that starts at row `y`. */
static void produce(task *task, int index, int y, sf_rows out, sf_sink sink) {
    job *job = task->job;
    const sf_link *link = &job->chain->links[index];
    const void **input = (const void **)(task->scratch + link->window.offset);
    const void **direct = !index && task->in_place ? sf_row(rows_of(task, link->window), 1) : NULL;
    int rows = rows_from(sf_covered(link), y);
    if (link->method == SF_SHRINKING) {
        input = NULL; /* it reads the picture itself */
    } else if (!index && job->packed_input &&
               link->node->kind == SF_RESAMPLE) { /* needs no border */
        sf_span needed = sf_rows_needed(link, y);
        for (int n = 0; n < needed.count; n++)
            input[n] = picture_row(task, needed.first + n);
    } else if (link->slots) {
        sf_span needed = sf_rows_needed(link, y);
        for (int n = 0, height = sf_height(&link->node->input->tensor); n < needed.count; n++) {
            int at = needed.first + n; /* within a band of the picture, rows just follow on */
            bool follows = n && at > 0 && at % SF_BAND && at < height;
            input[n] = follows ? (const char *)input[n - 1] + link->ring.stride
                               : window_row(task, index, at);
            if (direct)
                direct[n] = picture_row(task, at);
        }
    } else {
        sf_rows given = obtain(task, index, y, rows_of(task, link->given));
        for (int r = 0; r < rows; r++)
            input[r] = sf_row(given, r);
    }
    sf_compute_band(
        &(sf_band){job->kernels, link, &task->columns[index], input, direct, y, rows,
                   .follows = y == task->next_y[index], .line = rows_of(task, link->line),
                   .result = rows_of(task, link->result), .sink = sink, .out = out,
                   .staging = rows_of(task, job->chain->last), .prefetch = &task->prefetch,
                   .ahead = job->chain->kernels_prefetch ? task->prefetch.next : (sf_rows){0},
                   .peaks = &job->peaks, .picture = &job->launch->input, .scratch = task->scratch});
    task->next_y[index] = y + SF_BAND;
}

static void deliver(task *task, int y) {
    const sf_chain *chain = task->job->chain;
    const sfumo_tensor *output = &task->job->launch->output;
    int index = chain->count - 1, x = task->columns[index].first;
    if (task->job->sink != SF_TO_SCRATCH) {
        produce(task, index, y, (sf_rows){sf_sample_at(output, x, y, 0), output->strides[0]},
                task->job->sink);
        return;
    }
    sf_rows last = rows_of(task, chain->last);
    produce(task, index, y, last, SF_TO_SCRATCH);
    if (chain->links[index].node->kind != SF_PEAKS) {
        sfumo_tensor part = part_of(*output, x, y, task->columns[index].count),
                     held = part_in(last, &part);
        sf_copy_host(&held, &part);
    }
}

static void start_link(task *task, int index) {
    const sf_link *link = &task->job->chain->links[index];
    const sf_window *window = &link->node->window;
    task->next_y[index] = -1;
    if (!link->slots)
        return;
    memset(task->scratch + link->tags.offset, -1, (size_t)link->slots * sizeof(int));
    if (window->border != SFUMO_BORDER_CONSTANT || window->outside == 0)
        return;
    char *outside = task->scratch + link->outside.offset;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)task->columns[index].padded * link->channels; i++)
        sf_store(link->ring_type, outside + i * sf_size_of(link->ring_type), window->outside);
}

static int64_t count_tasks(const sf_chain *chain) {
    return (int64_t)chain->strips * chain->chunks;
}

static void run_task(void *context, int64_t number, int worker) {
    task task = {.job = context};
    const sf_chain *chain = task.job->chain;
    task.scratch = sf_origin(&task.job->launch->scratch) + worker * chain->worker_bytes;
    /* Kernels compute on what lies past a row's end, and stale bits may be slow denormals. */
    if (!task.job->cleared[worker])
        memset(task.scratch, 0, (size_t)chain->worker_bytes);
    task.job->cleared[worker] = true;

    sf_find_columns(chain, (int)(number % chain->strips), task.columns);
    task.in_place =
        task.job->packed_input && chain->links->reads_in_blocks &&
        task.columns->count * chain->links->channels > 2 * sf_edge_samples(chain->links, true);
    for (int i = 0; i < chain->count; i++)
        start_link(&task, i);
    int rows = chain->chunk_bands * SF_BAND, y = (int)(number / chain->strips) * rows;
    for (int end = SF_MIN(y + rows, sf_height(sf_covered(&chain->links[chain->count - 1])));
         y < end; y += SF_BAND)
        deliver(&task, y);
    task.job->kernels->end_streaming();
}

/* With fewer workers than threads, each worker is a task of the pool. */
static void run_worker(void *context, int64_t worker, int thread) {
    (void)thread;
    job *job = context;
    for (int64_t number; (number = job->next_task++) < count_tasks(job->chain);)
        run_task(job, number, (int)worker);
}

void sf_launch_chain(const sf_cpu *cpu, const sf_step *step, const sf_launch *launch) {
    const sf_chain *chain = step->state;
    const sf_node *last = chain->links[chain->count - 1].node;
    job job = {chain, cpu->kernels, launch, sf_is_packed_from(&launch->input, 1)};
    if (last->kind != SF_PEAKS && sf_is_packed_from(&launch->output, 1))
        job.sink =
            sf_packed_size(&launch->output) >= SF_STREAM_BYTES ? SF_PAST_CACHE : SF_TO_PICTURE;
    job.peaks.keys =
        (uint64_t *)(sf_origin(&launch->scratch) + chain->workers * chain->worker_bytes);
    if (chain->workers < cpu->device.options.threads && count_tasks(chain) > 1)
        sf_thread_pool_run(cpu->pool, chain->workers, run_worker, &job);
    else
        sf_thread_pool_run(cpu->pool, count_tasks(chain), run_task, &job);
    if (last->kind == SF_PEAKS)
        *launch->rows = sf_write_peaks(&job.peaks, &last->input->tensor, &launch->output);
}
