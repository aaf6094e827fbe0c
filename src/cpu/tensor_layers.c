/* Dealing the layers of ir/tensor_layers.h out to the threads. */
#include "cpu/tensor_layers.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

enum { TASK_VECTORS = 1 << 11, STRETCH = 192 /* pixels; a multiple of every kernel's step */ };

_Static_assert(sizeof(float) * SF_MOMENT_PARTS * SF_MOMENT_FLOATS(4) <=
                   (size_t)2 * 4 * SF_MEAN_BYTES,
               "the parts of the narrowest plane must fit");

typedef struct job {
    sf_stretch_kernel *kernel;
    sf_stretch_of_row first;
    int steps[SF_AXES], counts[SF_AXES]; /* of the stretches along each axis */
    int64_t per_task;
} job;

/* The planes of a stretch follow each other, as they often read the same pixels. */
static void run_stretches(void *context, int64_t task, int worker) {
    static const int order[] = {SF_C, SF_X, SF_Y, SF_N};
    (void)worker;
    const job *job = context;
    const sf_patch *out = &job->first.launch->out;
    sf_stretch_of_row row = job->first;
    int64_t rest = task * job->per_task,
            left = SF_MIN(job->per_task, sf_volume(job->counts) - rest);
    int index[SF_AXES];
    for (int i = 0; i < SF_AXES; rest /= job->counts[order[i++]])
        index[order[i]] = (int)(rest % job->counts[order[i]]);
    while (left--) {
        for (int axis = 0; axis < SF_AXES; axis++)
            row.at[axis] = out->from[axis] + index[axis] * job->steps[axis];
        row.width = SF_MIN(job->steps[SF_X], out->from[SF_X] + out->size[SF_X] - row.at[SF_X]);
        job->kernel(&row);
        for (int i = 0; i < SF_AXES && ++index[order[i]] == job->counts[order[i]]; i++)
            index[order[i]] = 0;
    }
}

static void run_rows(const sf_cpu *cpu, const sf_step *step, const sf_layer_launch *launch) {
    const sf_tensor_kernels *kernels = cpu->kernels->tensors;
    const sf_layer *layer = step->layer;
    const int *size = launch->out.size, lanes = cpu->kernels->lanes;
    job job = {layer->kind == SF_REARRANGE ? kernels->rearrange : kernels->sample,
               {layer, launch, step->constant ? step->constant->bytes.data : NULL},
               {1, lanes, 1, STRETCH}};
    int64_t vectors = 1; /* for each pixel */
    if (layer->kind == SF_MATMUL) {
        job.kernel = kernels->multiply;
        job.steps[SF_C] *= SF_MATMUL_PLANES;
        vectors = sf_ceil_div(sf_inputs(layer), 4);
    } else if (layer->kind == SF_REDUCE_AXIS) {
        const int axis = layer->reduction.axis;
        job.kernel = kernels->reduce;
        job.steps[axis] = size[axis];
        vectors = sf_ceil_div(launch->in->size[axis], axis == SF_C   ? lanes
                                                      : axis == SF_X ? size[SF_X]
                                                                     : 1);
    }
    for (int axis = 0; axis < SF_AXES; axis++)
        job.counts[axis] = (int)sf_ceil_div(size[axis], job.steps[axis]);
    job.per_task = sf_ceil_div(TASK_VECTORS, vectors * SF_MIN(size[SF_X], job.steps[SF_X]));
    sf_thread_pool_share(cpu->pool, sf_ceil_div(sf_volume(job.counts), job.per_task), run_stretches,
                         &job);
}

/* ---- The moments of groups ---- */

typedef struct tally {
    const sf_cpu *cpu;
    const sf_layer_launch *launch;
    int lanes, planes;
} tally;

static float *part_of(const tally *tally, int64_t n, int64_t plane, int64_t part) {
    return (float *)sf_patch_at(&tally->launch->in[1], 0, 0, 0, 0) +
           ((n * tally->planes + plane) * SF_MOMENT_PARTS + part) * SF_MOMENT_FLOATS(tally->lanes);
}

static void add_part(void *context, int64_t task, int worker) {
    (void)worker;
    const tally *tally = context;
    const sf_patch *in = tally->launch->in;
    const int plane = (int)(task % tally->planes),
              n = (int)(task / tally->planes / SF_MOMENT_PARTS);
    const int64_t part = task / tally->planes % SF_MOMENT_PARTS;
    const int64_t area = (int64_t)in->size[SF_Y] * in->size[SF_X],
                  first = area * part / SF_MOMENT_PARTS;
    float *moments = part_of(tally, n, plane, part);
    if (!in->from[SF_Y] && !in->from[SF_X])
        memset(moments, 0, SF_MOMENT_FLOATS((size_t)tally->lanes) * sizeof *moments);
    tally->cpu->kernels->tensors->add_moments(moments, in, n, plane, first,
                                              area * (part + 1) / SF_MOMENT_PARTS - first);
}

static void conclude_group(const tally *tally, const sf_layer *layer, int n, int group) {
    const int lanes = tally->lanes, each = sf_inputs(layer) / layer->moments.groups;
    double count = 0, sum = 0, squares = 0;
    for (int round = 0; round < 2; round++) {
        for (int c = group * each; c < (group + 1) * each; c++) {
            const float *part = part_of(tally, n, c / lanes, 0);
            for (int i = 0; i < SF_MOMENT_PARTS; i++, part += SF_MOMENT_FLOATS(lanes)) {
                const double pixels = part[lanes + lanes], mean = part[c % lanes];
                if (round)
                    squares += part[lanes + c % lanes] + pixels * pow(mean - sum / count, 2);
                else
                    count += pixels, sum += pixels * mean;
            }
        }
    }
    const double results[] = {sum / count, 1 / sqrt(squares / count + layer->moments.epsilon)};
    for (int k = 0; k < 2; k++)
        for (int i = 0, c = k * sf_deviations_at(sf_inputs(layer)) + group * each; i < each;
             i++, c++)
            ((float *)sf_patch_at(&tally->launch->out, n, c / lanes, 0, 0))[c % lanes] =
                (float)results[k];
}

static void find_moments(const sf_cpu *cpu, const sf_layer *layer, const sf_layer_launch *launch) {
    const int lanes = cpu->kernels->lanes, images = launch->out.size[SF_N];
    tally tally = {cpu, launch, lanes, (int)sf_ceil_div(sf_inputs(layer), lanes)};
    const bool is_small = sf_volume(launch->in->size) < (int64_t)4 * TASK_VECTORS * lanes;
    sf_thread_pool_share(is_small ? NULL : cpu->pool,
                         (int64_t)images * tally.planes * SF_MOMENT_PARTS, add_part, &tally);
    for (int n = 0; n < images; n++) {
        for (int plane = 0; plane < layer->size[SF_C] / lanes; plane++)
            memset(sf_patch_at(&launch->out, n, plane, 0, 0), 0, (size_t)lanes * sizeof(float));
        for (int group = 0; group < layer->moments.groups; group++)
            conclude_group(&tally, layer, n, group);
    }
}

static bool takes(const sf_cpu *cpu, const sf_step *step) {
    (void)cpu;
    return sf_is_tensor_layer(step->layer);
}

static sfumo_status prepare(sf_cpu *cpu, sf_step *step, sf_heap *heap) {
    (void)heap;
    sf_format(step->name, sizeof step->name, "%s", sf_layer_kind_name(step->layer->kind));
    return step->layer->kind == SF_REARRANGE ? sf_use_move_tables(&cpu->device, step) : SFUMO_OK;
}

static bool launch(const sf_cpu *cpu, const sf_step *step, const sf_layer_launch *launch) {
    if (step->layer->kind == SF_MEAN)
        find_moments(cpu, step->layer, launch);
    else
        run_rows(cpu, step, launch);
    return false;
}

const sf_layer_method sf_computing_tensors = {takes, prepare, launch};
