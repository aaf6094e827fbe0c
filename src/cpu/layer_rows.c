/* The layers that are computed a row of one plane at a time. */
#include "base/text.h"
#include "cpu/network.h"

enum { READ_CYCLES = 3 };

static sfumo_status prepare(sf_cpu *cpu, sf_step *step, sf_heap *heap) {
    (void)cpu, (void)heap;
    sf_format(step->name, sizeof step->name, "%s", sf_layer_kind_name(step->layer->kind));
    return SFUMO_OK;
}

typedef struct job {
    const sf_kernels *kernels;
    const sf_step *step;
    const sf_layer_launch *launch;
    atomic_bool stored_nan;
} job;

static void compute_rows(void *context, int n, int plane, sf_span rows) {
    job *job = context;
    for (int y = rows.first; y < rows.first + rows.count; y++)
        if (job->kernels->layers->row(job->step->layer, job->launch, n, plane, y))
            job->stored_nan = true;
}

static bool launch(const sf_cpu *cpu, const sf_step *step, const sf_layer_launch *launch) {
    job job = {cpu->kernels, step, launch};
    const double reads = step->layer->kind == SF_MEAN
                             ? (double)launch->in->size[SF_Y] * launch->in->size[SF_X]
                             : sf_taps(step->layer);
    sf_share_planes(cpu, launch->out.size, READ_CYCLES * (reads + 1), compute_rows, &job);
    return job.stored_nan;
}

const sf_layer_method sf_computing_rows = {NULL, prepare, launch};
