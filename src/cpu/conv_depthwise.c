/* Convolutions in which each plane of sums reads only the same plane of inputs.
 *
 * Groups of several channels take as many turns. Each turn is a depthwise convolution, after which
 * the sums move on by one lane within their group, so that each of them meets every input. */
#include "base/text.h"
#include "cpu/conv.h"
#include "ir/weights.h"

enum { STORE_CYCLES = 8 };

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

typedef struct job {
    sf_conv conv;
    const sf_conv_kernels *kernels;
    const float *weights;
} job;

static void convolve_rows(void *context, int n, int plane, sf_span rows) {
    const job *job = context;
    const sf_conv *conv = &job->conv;
    const int turns = turns_of(conv->layer);
    job->kernels->depthwise(
        conv, job->weights + (ptrdiff_t)plane * turns * sf_taps(conv->layer) * conv->lanes, turns,
        n, plane, rows);
}

static bool launch(const sf_cpu *cpu, const sf_step *step, const sf_layer_launch *launch) {
    job job = {*(const sf_conv *)step->state, cpu->kernels->conv, step->constant->bytes.data};
    atomic_bool stored_nan = false;
    sf_aim_outlets(&job.conv, launch, &stored_nan);
    sf_share_planes(cpu, launch->out.size,
                    turns_of(step->layer) * (sf_taps(step->layer) / 2.0) + STORE_CYCLES,
                    convolve_rows, &job);
    return stored_nan;
}

const sf_layer_method sf_convolving_planes = {takes, prepare, launch};
