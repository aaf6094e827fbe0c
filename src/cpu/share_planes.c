/* Dealing out a layer that works on each plane alone. Reading what another core has just written is
 * slow, so this cuts a map as the convolutions before and after it are likely to: see conv.c. */
#include "cpu/network.h"

enum { TASK_CYCLES = 50000 }; /* for pieces of a large share, which idle threads can take over */

typedef struct job {
    sf_plane_task *task;
    void *context;
    int planes, rows, bands;
    int64_t units, tasks; /* a unit is a band of one plane, and planes vary fastest */
} job;

static void run_units(void *context, int64_t task, int worker) {
    (void)worker;
    const job *job = context;
    int64_t unit = job->units * task / job->tasks;
    for (const int64_t end = job->units * (task + 1) / job->tasks; unit < end;) {
        const int64_t band = unit / job->planes % job->bands, first = job->rows * band / job->bands;
        const sf_span rows = {(int)first, (int)(job->rows * (band + 1) / job->bands - first)};
        const int n = (int)(unit / job->planes / job->bands);
        for (int plane = (int)(unit % job->planes); plane < job->planes && unit < end;
             plane++, unit++)
            job->task(job->context, n, plane, rows);
    }
}

void sf_share_planes(const sf_cpu *cpu, const int size[SF_AXES], double vector_cycles,
                     sf_plane_task *task, void *context) {
    job job = {task, context, (int)sf_ceil_div(size[SF_C], cpu->kernels->lanes), size[SF_Y], 1};
    const double positions = (double)size[SF_N] * size[SF_Y] * size[SF_X],
                 cycles = positions * job.planes * vector_cycles;
    const int threads = cycles < SF_SHARING_CYCLES ? 1 : cpu->device.options.threads;
    /* Each band would read all the weights, and each part of the planes all the positions. */
    int bands = threads;
    while (bands > 1 && 0.5 * bands * bands * size[SF_C] > SF_FOREIGN_COST * threads * positions)
        bands /= 2;
    job.bands = (int)SF_MIN(sf_ceil_div(bands, size[SF_N]), size[SF_Y]);
    job.units = (int64_t)size[SF_N] * job.bands * job.planes;
    job.tasks = threads > 1
                    ? SF_MIN(threads * (1 + (int64_t)(cycles / threads / TASK_CYCLES)), job.units)
                    : 1;
    sf_thread_pool_share(cpu->pool, job.tasks, run_units, &job);
}
