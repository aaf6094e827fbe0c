/* The copy primitive. A large result made of long runs is written past the cache. That needs whole
 * cache lines, so the line in which two runs meet is first put together on the stack. */
#include <string.h>

#include "base/copy.h"
#include "cpu/cpu.h"

enum { TASK_BYTES = 512 << 10, MIN_RUN_BYTES = 256, PREFETCH_BYTES = 4096 };

typedef struct job {
    const sf_kernels *kernels;
    const char *from;
    char *to;
    sf_copy axes;
    int64_t size, run; /* bytes in all, and in each run */
} job;

static const char *start_of_run(const job *job, int64_t number) {
    const sf_copy *axes = &job->axes;
    int64_t offset = 0;
    for (int axis = axes->rank - 2; axis > 0; number /= axes->shape[axis--])
        offset += number % axes->shape[axis] * axes->from[axis];
    return job->from + offset + number * axes->from[0];
}

/* The processor cannot foresee the jump to a later run. */
static void prefetch_run(const job *job, int64_t number) {
    if (number * job->run >= job->size)
        return;
    const char *start = start_of_run(job, number);
    for (int64_t at = 0; at < SF_MIN(job->run, PREFETCH_BYTES / 2) + SF_CACHE_LINE;
         at += SF_CACHE_LINE)
        __builtin_prefetch(start + at, 0, 2);
}

static void stream_runs(void *context, int64_t task, int worker) {
    (void)worker;
    const job *job = context;
    int64_t lead = (int64_t)((uintptr_t)job->to % SF_CACHE_LINE),
            ahead = sf_ceil_div(PREFETCH_BYTES, job->run);
    int64_t at = SF_MAX(task * TASK_BYTES - lead, 0),
            end = SF_MIN((task + 1) * TASK_BYTES - lead, job->size);
    _Alignas(SF_CACHE_LINE) char seam[SF_CACHE_LINE];
    int64_t waiting = 0; /* bytes in the seam, which belong just before `at` */
    for (int64_t number = at / job->run; at < end; number++) {
        const char *from = start_of_run(job, number) + (at - number * job->run);
        int64_t stop = SF_MIN((number + 1) * job->run, end), size = stop - at;
        int64_t head = waiting ? SF_MIN(SF_CACHE_LINE - waiting, size) : 0;
        int64_t tail = stop < end ? SF_MIN((lead + stop) % SF_CACHE_LINE, size) : 0;
        prefetch_run(job, number + ahead);
        memcpy(seam + waiting, from, (size_t)head);
        job->kernels->stream(job->to + at + head, from + head, (size_t)(size - head - tail));
        if (waiting)
            job->kernels->stream(job->to + at - waiting, seam, (size_t)(waiting + head));
        memcpy(seam, from + size - tail, (size_t)(waiting = tail));
        at = stop;
    }
    job->kernels->end_streaming();
}

void sf_copy_on_cpu(const sf_cpu *cpu, const sfumo_tensor *from, const sfumo_tensor *to) {
    job job = {cpu->kernels, sf_origin(from), sf_origin(to), sf_merge_axes(from, to),
               sf_packed_size(to)};
    int last = job.axes.rank - 1;
    job.run = job.axes.from[last] == job.axes.element ? job.axes.shape[last] * job.axes.element : 0;
    if (job.size < SF_STREAM_BYTES || job.run < MIN_RUN_BYTES || !sf_is_packed_from(to, 0))
        sf_copy_elements(cpu->pool, from, to, 0, sf_elements(to));
    else
        sf_pool_run(cpu->pool, sf_ceil_div(job.size + SF_CACHE_LINE, TASK_BYTES), stream_runs,
                    &job);
}
