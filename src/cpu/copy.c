/* The copy primitive. A large result made of long runs is written past the cache. */
#include "base/copy.h"
#include "cpu/cpu.h"

enum { TASK_BYTES = 512 << 10, MIN_RUN_BYTES = 256, LONG_RUN_BYTES = 8192 };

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

static void stream_part(void *context, int64_t task, int worker) {
    (void)worker;
    const job *job = context;
    int64_t at = task * TASK_BYTES, end = SF_MIN(at + TASK_BYTES, job->size);
    for (int64_t size; at < end; at += size) {
        int64_t number = at / job->run, done = at % job->run;
        const char *from = start_of_run(job, number) + done;
        if (done || end - at <= job->run || job->run > LONG_RUN_BYTES) {
            size = SF_MIN(job->run - done, end - at);
            job->kernels->stream(job->to + at, from, (size_t)size);
            continue;
        }
        int outer = job->axes.rank - 2;
        int64_t count =
            SF_MIN((end - at) / job->run, job->axes.shape[outer] - number % job->axes.shape[outer]);
        job->kernels->stream_runs(job->to + at, from, job->axes.from[outer], job->run, count);
        size = count * job->run;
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
        sf_thread_pool_run(cpu->pool, sf_ceil_div(job.size, TASK_BYTES), stream_part, &job);
}
