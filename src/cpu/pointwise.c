/* A pointwise layer is a convolution's outlet without the convolution. */
#include "base/text.h"
#include "cpu/network.h"
#include "cpu/outlet.h"

enum { TASK_VECTORS = 1 << 9 };

static bool takes(const sf_cpu *cpu, const sf_step *step) {
    (void)cpu;
    return step->layer->kind == SF_FORMULA;
}

static sfumo_status prepare(sf_cpu *cpu, sf_step *step, sf_heap *heap) {
    sf_format(step->name, sizeof step->name, "%s", sf_layer_kind_name(step->layer->kind));
    step->state = sf_heap_new(heap, 1, sizeof(sf_conv));
    return step->state ? sf_prepare_outlets(cpu, step, heap, step->state) : SF_OUT_OF_MEMORY();
}

typedef struct job {
    const sf_outlet_kernels *kernels;
    sf_conv conv;
    int64_t rows, per_task; /* of all planes of all images */
    atomic_bool stored_nan;
} job;

static void compute_rows(void *context, int64_t task, int worker) {
    (void)worker;
    const job *job = context;
    const int height = job->conv.down.count, planes = job->conv.planes;
    const int64_t end = SF_MIN((task + 1) * job->per_task, job->rows);
    for (int64_t row = task * job->per_task, count; row < end; row += count) {
        count = SF_MIN(end - row, height - row % height);
        job->kernels->pointwise_rows(&job->conv, &job->conv.outlets[row / height % planes],
                                     (int)(row / height / planes), (int)(row % height), (int)count);
    }
}

static bool launch(const sf_cpu *cpu, const sf_step *step, const sf_layer_launch *launch) {
    const int *size = launch->out.size;
    job job = {cpu->kernels->outlets, *(const sf_conv *)step->state};
    sf_aim_outlets(&job.conv, launch, &job.stored_nan);
    job.rows = (int64_t)size[SF_N] * job.conv.planes * size[SF_Y];
    job.per_task = sf_ceil_div(TASK_VECTORS, size[SF_X]);
    sf_thread_pool_share(cpu->pool, sf_ceil_div(job.rows, job.per_task), compute_rows, &job);
    return job.stored_nan;
}

const sf_layer_method sf_computing_formulas = {takes, prepare, launch};
