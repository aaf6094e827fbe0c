/* Convolutions in which each plane of sums reads only the same plane of inputs.
 *
 * Groups of several channels take as many turns. Each turn is a depthwise convolution, after which
 * the sums move on by one lane within their group, so that each of them meets every input. */
#include "base/text.h"
#include "cpu/conv.h"
#include "ir/weights.h"

enum { TASK_CYCLES = 4000, STORE_CYCLES = 8, BAND_POSITIONS = 196, TASKS_PER_THREAD = 4 };

static int turns_of(const sf_layer *layer) {
    return layer->kind == SF_POOL ? 1 : sf_inputs(layer) / layer->weights.groups;
}

static bool takes(const sf_cpu *cpu, const sf_step *step) {
    const sf_layer *layer = step->layer;
    if (layer->kind == SF_POOL)
        return layer->pool.kind == SF_WEIGHTED;
    return layer->kind == SF_CONV && layer->weights.groups > 1 && !layer->loads &&
           sf_phases(layer) == 1 && layer->size[SF_C] == sf_inputs(layer) &&
           cpu->kernels->lanes % turns_of(layer) == 0;
}

static void pack(void *bytes, const void *source) {
    const sf_conv *conv = source;
    const int turns = turns_of(conv->layer), lanes = conv->lanes;
    const ptrdiff_t turn_floats = (ptrdiff_t)sf_taps(conv->layer) * lanes;
    for (int input = 0; input < sf_inputs(conv->layer); input++) {
        for (int turn = 0; turn < turns; turn++) {
            int sum = input - input % turns + (input + turn + 1) % turns;
            sf_list_weights(conv->layer, conv->pitch, sum, input, 1,
                            (float *)bytes + (input / lanes * turns + turn) * turn_floats +
                                input % lanes,
                            1, lanes);
        }
    }
}

static sfumo_status prepare(sf_cpu *cpu, sf_step *step, sf_heap *heap) {
    const sf_layer *layer = step->layer;
    sf_conv *conv = step->state = sf_heap_new(heap, 1, sizeof *conv);
    if (!conv)
        return SF_OUT_OF_MEMORY();
    SF_TRY(sf_prepare_outlets(cpu, step, heap, conv));
    sf_format(step->name, sizeof step->name, "conv_%dto%d_%dx%d_depthwise", sf_inputs(layer),
              layer->size[SF_C], layer->slide[SF_X].taps, layer->slide[SF_Y].taps);
    int64_t floats = (int64_t)conv->planes * turns_of(layer) * sf_taps(layer) * conv->lanes;
    return sf_use_constant(&cpu->device, step, ~sf_conv_digest(layer, conv->pitch),
                           floats * (int64_t)sizeof(float), pack, conv);
}

/* A unit is a band of rows in one plane. Bands come first in their order, so that a thread gets
 * the rows that it had in the layer before. */
typedef struct job {
    sf_conv conv;
    const sf_conv_kernels *kernels;
    const float *weights;
    int bands;
    int64_t units, tasks;
} job;

static void compute_bands(void *context, int64_t task, int worker) {
    (void)worker;
    const job *job = context;
    const sf_conv *conv = &job->conv;
    const int turns = turns_of(conv->layer);
    const int64_t rows = conv->down.count,
                  plane_floats = (int64_t)turns * sf_taps(conv->layer) * conv->lanes;
    for (int64_t unit = job->units * task / job->tasks, end = job->units * (task + 1) / job->tasks;
         unit < end; unit++) {
        int64_t plane = unit % conv->planes, band = unit / conv->planes % job->bands,
                first = rows * band / job->bands;
        job->kernels->depthwise(
            conv, job->weights + plane * plane_floats, turns,
            (int)(unit / conv->planes / job->bands), (int)plane,
            (sf_span){(int)first, (int)(rows * (band + 1) / job->bands - first)});
    }
}

static bool launch(const sf_cpu *cpu, const sf_step *step, const sf_layer_launch *launch) {
    job job = {*(const sf_conv *)step->state, cpu->kernels->conv, step->constant->bytes.data};
    const sf_conv *conv = &job.conv;
    atomic_bool stored_nan = false;
    sf_aim_outlets(&job.conv, launch, &stored_nan);
    const int64_t threads = cpu->device.options.threads,
                  planes = (int64_t)launch->out.size[SF_N] * conv->planes,
                  positions = (int64_t)conv->down.count * conv->across.count;
    job.bands = (int)sf_clamp(positions / BAND_POSITIONS, 1, SF_MIN(threads, conv->down.count));
    job.units = planes * job.bands;
    double cycles = (double)(planes * positions) *
                    (turns_of(step->layer) * (sf_taps(step->layer) / 2.0) + STORE_CYCLES);
    double most = (double)SF_MIN(job.units, threads * TASKS_PER_THREAD);
    job.tasks = (int64_t)SF_MIN(cycles / TASK_CYCLES + 1, most);
    sf_thread_pool_share(cpu->pool, job.tasks, compute_bands, &job);
    return stored_nan;
}

const sf_layer_method sf_convolving_planes = {takes, prepare, launch};
