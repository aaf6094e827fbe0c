#include "base/copy.h"

#include <string.h>

enum { BYTES_PER_TASK = 256 << 10, SHORT_RUN = 16 };

typedef struct job {
    sf_copy axes;
    const sfumo_tensor *source, *destination;
    int64_t first, end, per_task;
} job;

sf_copy sf_merge_axes(const sfumo_tensor *source, const sfumo_tensor *destination) {
    int size = sf_size_of(source->type);
    sf_copy copy = {.element = size, .shape = {1}, .from = {size}, .to = {size}};
    for (int axis = 0; axis < source->rank; axis++) {
        int64_t length = source->shape[axis];
        int64_t from = source->strides[axis], to = destination->strides[axis];
        if (length == 1)
            continue;
        int last = copy.rank - 1;
        if (last >= 0 && copy.from[last] == from * length && copy.to[last] == to * length)
            copy.shape[last] *= length;
        else
            copy.shape[last = copy.rank++] = length;
        copy.from[last] = from;
        copy.to[last] = to;
    }
    copy.rank = SF_MAX(copy.rank, 1);
    return copy;
}

SF_INLINE void copy_spaced(char *to, int64_t to_step, const char *from, int64_t from_step,
                           int64_t count, size_t size) {
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * to_step, from + i * from_step, size);
}

/* Copies `count` items of `size` bytes along one axis. Constant sizes compile to plain moves. */
static void copy_along(const job *job, int axis, char *to, const char *from, int64_t count,
                       size_t size) {
    int64_t to_step = job->axes.to[axis], from_step = job->axes.from[axis];
    if (to_step == (int64_t)size && from_step == (int64_t)size) {
        memcpy(to, from, (size_t)count * size);
        return;
    }
    switch (size) {
    case 1: copy_spaced(to, to_step, from, from_step, count, 1); break;
    case 2: copy_spaced(to, to_step, from, from_step, count, 2); break;
    case 3: copy_spaced(to, to_step, from, from_step, count, 3); break;
    case 4: copy_spaced(to, to_step, from, from_step, count, 4); break;
    case 6: copy_spaced(to, to_step, from, from_step, count, 6); break;
    case 8: copy_spaced(to, to_step, from, from_step, count, 8); break;
    case 12: copy_spaced(to, to_step, from, from_step, count, 12); break;
    default: copy_spaced(to, to_step, from, from_step, count, size);
    }
}

/* Copies `count` whole runs of the last axis, such as pixels, looping along the axis before it. */
static void copy_short_runs(const job *job, char *to, const char *from, int64_t count) {
    const sf_copy *axes = &job->axes;
    int last = axes->rank - 1;
    size_t size = (size_t)axes->element;
    if (axes->from[last] == axes->element && axes->to[last] == axes->element)
        copy_along(job, last - 1, to, from, count, (size_t)axes->shape[last] * size);
    else
        for (int64_t i = 0; i < axes->shape[last]; i++)
            copy_along(job, last - 1, to + i * axes->to[last], from + i * axes->from[last], count,
                       size);
}

static void copy_part(void *context, int64_t task, int worker) {
    (void)worker;
    const job *job = context;
    const sf_copy *axes = &job->axes;
    int last = axes->rank - 1;
    int64_t at = job->first + task * job->per_task, end = SF_MIN(at + job->per_task, job->end);
    int64_t run = axes->shape[last], index[SFUMO_MAX_RANK] = {0};
    for (int64_t axis = last, rest = at; axis >= 0; rest /= axes->shape[axis--])
        index[axis] = rest % axes->shape[axis];

    while (at < end) {
        int64_t from_offset = job->source->offset, to_offset = job->destination->offset;
        for (int axis = 0; axis <= last; axis++) {
            from_offset += index[axis] * axes->from[axis];
            to_offset += index[axis] * axes->to[axis];
        }
        const char *from = (const char *)job->source->data + from_offset;
        char *to = (char *)job->destination->data + to_offset;
        bool whole_runs = last && run <= SHORT_RUN && !index[last] && end - at >= run;
        int axis = whole_runs ? last - 1 : last;
        int64_t unit = whole_runs ? run : 1;
        int64_t count = SF_MIN(axes->shape[axis] - index[axis], (end - at) / unit);
        if (whole_runs)
            copy_short_runs(job, to, from, count);
        else
            copy_along(job, last, to, from, count, (size_t)axes->element);
        at += count * unit;
        for (index[axis] += count; axis && index[axis] == axes->shape[axis]; index[--axis]++)
            index[axis] = 0;
    }
}

void sf_copy_elements(sf_thread_pool *pool, const sfumo_tensor *source,
                      const sfumo_tensor *destination, int64_t first, int64_t count) {
    job job = {.axes = sf_merge_axes(source, destination),
               .source = source,
               .destination = destination,
               .first = first,
               .end = first + count,
               .per_task = BYTES_PER_TASK / sf_size_of(source->type)};
    sf_thread_pool_run(pool, sf_ceil_div(count, job.per_task), copy_part, &job);
}
