/* Moving bands through a chain. */
#include <string.h>

#include "base/copy.h"
#include "cpu/task.h"

sf_rows sf_kept_band(task *task, int index, int x, int y) {
    const sf_link *link = &task->job->chain->links[index];
    const sfumo_tensor *picture = &link->node->output->tensor;
    int slot = y / SF_BAND % link->kept_slots;
    int *tag = (int *)(task->scratch + link->kept_tags.offset) + slot;
    sf_rows rows = sf_rows_from(rows_of(task, link->kept), slot * SF_BAND);
    if (*tag != y) {
        *tag = y;
        sf_produce(task, index, y, rows, SF_TO_SCRATCH);
    }
    rows.data += (ptrdiff_t)(x - task->columns[index].first) * sf_channels(picture) *
                 sf_size_of(picture->type);
    return rows;
}

/* A band of a link's source, in its own type: where it lies already if it can be read there, and
 * otherwise in `spare`. */
static sf_rows obtain(task *task, int index, const sf_source *source, int y, sf_rows spare) {
    const sf_chain *chain = task->job->chain;
    int x = task->columns[index].begin, width = task->columns[index].end - x;
    if (source->link >= 0 && chain->links[source->link].kept_slots)
        return sf_kept_band(task, source->link, x, y);
    if (source->link >= 0) {
        sf_produce(task, source->link, y, spare, SF_TO_SCRATCH);
        return spare;
    }
    const sfumo_tensor *input = &task->inputs[source->port];
    if (task->job->packed[source->port]) {
        sf_rows rows = {sf_sample_at(input, x, y, 0), input->strides[0]};
        int ahead = rows_from(input, y + SF_BAND);
        if (index == task->job->leader)
            task->prefetch = (sf_prefetch){{ahead > 0 ? sf_row(rows, SF_BAND) : NULL, rows.stride},
                                           width * input->strides[1],
                                           0,
                                           chain->kernels_prefetch ? 0 : ahead,
                                           chain->prefetch_rate};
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
    if (link->node->window.border == SFUMO_BORDER_CONSTANT && x < end) {
        copy_down((sf_rows){slot.data + (x - origin) * pixel, slot.stride},
                  (sf_rows){task->scratch + link->outside.offset}, (size_t)((end - x) * pixel));
        return;
    }
    for (sfumo_border border = link->node->window.border; x < end; x++) {
        int source = sf_border_index(x, width, border);
        sf_rows to = {slot.data + (x - origin) * pixel, slot.stride};
        sf_rows from = {slot.data + (source - origin) * pixel, slot.stride};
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
    const sfumo_tensor *picture = task->inputs;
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

    sf_rows given = obtain(task, index, link->sources, y,
                           same_type ? real : rows_of(task, link->sources->given));
    ptrdiff_t bytes = size * count;
    for (int r = 0; r < rows && given.data != real.data; r++) {
        if (task->in_place[index]) {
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

/* The same row as window_row() gives, where it lies in the link's port. */
static const void *picture_row(const task *task, int index, int at) {
    const sf_link *link = &task->job->chain->links[index];
    const sfumo_tensor *picture = &task->inputs[link->sources->port];
    int y = sf_border_index(at, sf_height(picture), link->node->window.border);
    return y < 0 ? task->scratch + link->outside.offset
                 : sf_sample_at(picture, task->columns[index].window, y, 0);
}

void sf_produce(task *task, int index, int y, sf_rows out, sf_sink sink) {
    job *job = task->job;
    const sf_link *link = &job->chain->links[index];
    sf_rows other = {0};
    if (link->hands_over) {
        other = obtain(task, index, link->sources, y, rows_of(task, link->sources->given));
        link = &job->chain->links[index = link->sources[1].link];
    }
    const void **input = (const void **)(task->scratch + link->window.offset);
    const void **direct = task->in_place[index] ? sf_row(rows_of(task, link->window), 1) : NULL;
    int rows = rows_from(sf_covered(link), y);
    sf_rows sources[SF_MAX_PORTS];
    if (link->node->kind == SF_EXPRESSION) {
        for (const sf_source *each = link->sources; each < link->sources + link->source_count;
             each++)
            sources[each->input] = obtain(task, index, each, y, rows_of(task, each->given));
    } else if (link->method == SF_SHRINKING) {
        input = NULL; /* it reads the picture itself */
    } else if (link->node->kind == SF_RESAMPLE &&
               reads_packed_port(task, link)) { /* needs no border */
        sf_span needed = sf_rows_needed(link, y);
        for (int n = 0; n < needed.count; n++)
            input[n] = picture_row(task, index, needed.first + n);
    } else if (link->slots) {
        sf_span needed = sf_rows_needed(link, y);
        /* A rank's time must not grow with its height, so it keeps the rows that it had. */
        int n = link->method == SF_RANKING && y == task->next_y[index] ? needed.count - SF_BAND : 0;
        if (n)
            memmove(input, input + SF_BAND, (size_t)n * sizeof *input);
        if (n && direct)
            memmove(direct, direct + SF_BAND, (size_t)n * sizeof *direct);
        for (int height = sf_height(&link->node->input->tensor); n < needed.count; n++) {
            int at = needed.first + n; /* within a band of the picture, rows just follow on */
            bool follows = n && at > 0 && at % SF_BAND && at < height;
            input[n] = follows ? (const char *)input[n - 1] + link->ring.stride
                               : window_row(task, index, at);
            if (direct)
                direct[n] = follows ? (const char *)direct[n - 1] +
                                          task->inputs[link->sources->port].strides[0]
                                    : picture_row(task, index, at);
        }
    } else {
        sf_rows given = obtain(task, index, link->sources, y, rows_of(task, link->sources->given));
        for (int r = 0; r < rows; r++)
            input[r] = sf_row(given, r);
    }
    sf_compute_band(&(sf_band){job->kernels,
                               link,
                               &task->columns[index],
                               input,
                               direct,
                               y,
                               rows,
                               .follows = y == task->next_y[index],
                               .line = rows_of(task, link->line),
                               .result = rows_of(task, link->result),
                               .sink = sink,
                               .out = out,
                               .staging = rows_of(task, job->chain->last),
                               .prefetch = &task->prefetch,
                               .ahead = job->chain->kernels_prefetch && index == job->leader
                                            ? task->prefetch.next
                                            : (sf_rows){0},
                               .difference = {other, link->other_first},
                               .peaks = &job->peaks,
                               .picture = task->inputs,
                               .sources = sources,
                               .scratch = task->scratch});
    task->next_y[index] = y + SF_BAND;
}
