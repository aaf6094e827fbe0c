/* The layers that are computed a row of one plane at a time. */
#include "base/text.h"
#include "cpu/network.h"

enum { TASK_VECTORS = 1 << 11 };

static sfumo_status prepare(sf_cpu *cpu, sf_step *step, sf_heap *heap) {
    (void)cpu, (void)heap;
    sf_format(step->name, sizeof step->name, "%s", sf_layer_kind_name(step->layer->kind));
    return SFUMO_OK;
}

typedef struct job {
    const sf_kernels *kernels;
    const sf_step *step;
    const sf_layer_launch *launch;
    int64_t rows, per_task;
    atomic_bool stored_nan;
} job;

static void compute_rows(void *context, int64_t task, int worker) {
    (void)worker;
    job *job = context;
    const int *size = job->launch->out.size;
    int64_t planes = sf_ceil_div(size[SF_C], job->kernels->lanes);
    for (int64_t row = task * job->per_task; row < SF_MIN((task + 1) * job->per_task, job->rows);
         row++)
        if (job->kernels->layers->row(job->step->layer, job->launch,
                                      (int)(row / size[SF_Y] / planes),
                                      (int)(row / size[SF_Y] % planes), (int)(row % size[SF_Y])))
            job->stored_nan = true;
}

static bool launch(const sf_cpu *cpu, const sf_step *step, const sf_layer_launch *launch) {
    const int *size = launch->out.size;
    job job = {cpu->kernels, step, launch};
    job.rows = size[SF_N] * sf_ceil_div(size[SF_C], cpu->kernels->lanes) * size[SF_Y];
    int64_t row_cost = step->layer->kind == SF_MEAN
                           ? (int64_t)launch->in->size[SF_Y] * launch->in->size[SF_X]
                           : (int64_t)size[SF_X] * sf_taps(step->layer);
    job.per_task = sf_ceil_div(TASK_VECTORS, row_cost);
    sf_thread_pool_share(cpu->pool, sf_ceil_div(job.rows, job.per_task), compute_rows, &job);
    return job.stored_nan;
}

const sf_layer_method sf_computing_rows = {NULL, prepare, launch};
