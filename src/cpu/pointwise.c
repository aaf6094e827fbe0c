/* A pointwise layer is a convolution's outlet without the convolution. */
#include "base/text.h"
#include "cpu/network.h"
#include "cpu/outlet.h"

enum { VECTOR_CYCLES = 6 };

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
    atomic_bool stored_nan;
} job;

static void compute_rows(void *context, int n, int plane, sf_span rows) {
    const job *job = context;
    job->kernels->pointwise_rows(&job->conv, &job->conv.outlets[plane], n, rows.first, rows.count);
}

static bool launch(const sf_cpu *cpu, const sf_step *step, const sf_layer_launch *launch) {
    job job = {cpu->kernels->outlets, *(const sf_conv *)step->state};
    sf_aim_outlets(&job.conv, launch, &job.stored_nan);
    sf_share_planes(cpu, launch->out.size, VECTOR_CYCLES, compute_rows, &job);
    return job.stored_nan;
}

const sf_layer_method sf_computing_formulas = {takes, prepare, launch};
