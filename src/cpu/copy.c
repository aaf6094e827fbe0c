/* The copy primitive. A large result is written past the cache, which needs whole cache lines:
 * short runs are first gathered in a small buffer. */
#include "base/copy.h"
#include "cpu/cpu.h"

enum { PIECE_BYTES = 8 << 10, PIECES_PER_TASK = 64 };

typedef struct job {
    const sf_kernels *kernels;
    const sfumo_tensor *from, *to;
    sf_copy axes;
    int64_t size, lead; /* bytes in all, and by which the first piece falls short */
} job;

/* Where byte `at` of the result comes from, and how many follow it there without a gap. */
static const char *source_of(const job *job, int64_t at, int64_t *run) {
    const sf_copy *axes = &job->axes;
    int last = axes->rank - 1;
    int64_t offset = 0, rest = at / axes->element;
    *run = axes->from[last] == axes->element
               ? (axes->shape[last] - rest % axes->shape[last]) * axes->element
               : 0;
    for (int axis = last; axis >= 0; rest /= axes->shape[axis--])
        offset += rest % axes->shape[axis] * axes->from[axis];
    return sf_origin(job->from) + offset;
}

static void stream_pieces(void *context, int64_t task, int worker) {
    (void)worker;
    const job *job = context;
    _Alignas(SF_CACHE_LINE) char buffer[PIECE_BYTES];
    sfumo_tensor gathered = sf_packed(job->from);
    gathered.data = buffer;
    for (int64_t piece = task * PIECES_PER_TASK; piece < (task + 1) * PIECES_PER_TASK; piece++) {
        int64_t at = SF_MAX(piece * PIECE_BYTES - job->lead, 0), run;
        int64_t size = SF_MIN((piece + 1) * PIECE_BYTES - job->lead, job->size) - at;
        if (size <= 0)
            break;
        const char *source = source_of(job, at, &run);
        if (run < size) {
            gathered.offset = -at;
            sf_copy_elements(NULL, job->from, &gathered, at / job->axes.element,
                             size / job->axes.element);
            source = buffer;
        }
        job->kernels->stream(sf_origin(job->to) + at, source, (size_t)size);
    }
    job->kernels->end_streaming();
}

void sf_copy_on_cpu(const sf_cpu *cpu, const sfumo_tensor *from, const sfumo_tensor *to) {
    job job = {cpu->kernels, from, to, sf_merge_axes(from, to), sf_packed_size(to)};
    if (job.size < SF_STREAM_BYTES || !sf_is_packed_from(to, 0)) {
        sf_copy_elements(cpu->pool, from, to, 0, sf_elements(to));
        return;
    }
    job.lead =
        (int64_t)((uintptr_t)sf_origin(to) % SF_CACHE_LINE) / job.axes.element * job.axes.element;
    sf_pool_run(cpu->pool, sf_ceil_div(job.size + job.lead, (int64_t)PIECE_BYTES * PIECES_PER_TASK),
                stream_pieces, &job);
}
