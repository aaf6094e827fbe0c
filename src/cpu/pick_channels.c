/* Layers that only move channels, such as joins, slices and shuffles. Each plane of the result is
 * put together from the planes that hold its channels, by vector shuffles. */
#include <string.h>

#include "base/text.h"
#include "cpu/network.h"

enum { VECTOR_CYCLES = 6 };

/* Among the channels of all the operands. */
static int source_of(const sf_layer *layer, int channel) {
    if (layer->kind == SF_REARRANGE) {
        int there[SF_AXES] = {[SF_C] = layer->rearrange.start[SF_C]};
        sf_add_digits(&layer->rearrange, SF_C, channel, there);
        return there[SF_C];
    }
    return layer->kind == SF_JOIN ? channel : layer->gather.axes[SF_C].spans[channel].first;
}

static bool rearranges_channels(const sf_layer *layer) {
    const sf_rearrange *view = &layer->rearrange;
    bool does = layer->operand_count;
    for (const sf_digit *digit = view->digits; digit < view->digits + view->count; digit++)
        does &= digit->along == digit->axis &&
                (digit->axis == SF_C ||
                 (digit->step == 1 && digit->length == layer->size[digit->axis]));
    return does;
}

static bool gathers_channels(const sf_layer *layer) {
    const sf_axis *axes = layer->gather.axes, *channels = &axes[SF_C];
    bool does = channels->spans && !axes[SF_N].spans && !axes[SF_Y].spans && !axes[SF_X].spans &&
                !layer->gather.transposes;
    for (ptrdiff_t c = 0; does && c < layer->size[SF_C]; c++)
        does = channels->spans[c].count == 1 && channels->weights[c * channels->taps] == 1;
    return does;
}

static bool takes(const sf_cpu *cpu, const sf_step *step) {
    (void)cpu;
    const sf_layer *layer = step->layer;
    return layer->kind == SF_JOIN || (layer->kind == SF_GATHER && gathers_channels(layer)) ||
           (layer->kind == SF_REARRANGE && rearranges_channels(layer));
}

typedef struct picking {
    sf_pick *picks;
    int *starts; /* of each plane's picks, and the end of the last */
} picking;

static sfumo_status prepare(sf_cpu *cpu, sf_step *step, sf_heap *heap) {
    const sf_layer *layer = step->layer;
    const int lanes = cpu->kernels->lanes, channels = layer->size[SF_C];
    picking *made = step->state = sf_heap_new(heap, 1, sizeof *made);
    if (!made || !(made->starts = sf_heap_new(heap, (size_t)channels / lanes + 2, sizeof(int))))
        return SF_OUT_OF_MEMORY();
    for (int c = 0, count = 0; c < channels; c++) {
        const int source = source_of(layer, c), operand = source >= sf_inputs(layer),
                  channel = source - operand * sf_inputs(layer);
        int i = made->starts[c / lanes];
        while (i < count &&
               (made->picks[i].operand != operand || made->picks[i].plane != channel / lanes))
            i++;
        if (i == count) {
            if (!(made->picks = sf_heap_grow(heap, made->picks, count++, sizeof(sf_pick))))
                return SF_OUT_OF_MEMORY();
            made->picks[i] = (sf_pick){.operand = operand, .plane = channel / lanes};
            memset(made->picks[i].from, -1, sizeof made->picks[i].from);
        }
        made->picks[i].from[c % lanes] = channel % lanes;
        made->starts[c / lanes + 1] = count;
    }
    sf_format(step->name, sizeof step->name, "%s_channels", sf_layer_kind_name(layer->kind));
    return SFUMO_OK;
}

typedef struct job {
    const sf_layer_kernels *kernels;
    const picking *picking;
    const sf_layer_launch *launch;
    bool is_dense; /* each row follows on from the last */
} job;

static void pick_rows(void *context, int n, int plane, sf_span rows) {
    const job *job = context;
    const int *starts = job->picking->starts, together = job->is_dense ? rows.count : 1;
    for (int y = rows.first; y < rows.first + rows.count; y += together)
        job->kernels->pick(job->launch, job->picking->picks + starts[plane],
                           starts[plane + 1] - starts[plane], n, plane, y,
                           (ptrdiff_t)together * job->launch->out.size[SF_X]);
}

static bool launch(const sf_cpu *cpu, const sf_step *step, const sf_layer_launch *launch) {
    const sf_patch *out = &launch->out;
    const int64_t row = out->size[SF_X] * out->stride[SF_X];
    job job = {cpu->kernels->layers, step->state, launch, out->stride[SF_Y] == row};
    for (int k = 0; k < step->layer->operand_count; k++)
        job.is_dense &= launch->in[k].stride[SF_Y] == row;
    sf_share_planes(cpu, out->size, VECTOR_CYCLES, pick_rows, &job);
    return false;
}

const sf_layer_method sf_picking_channels = {takes, prepare, launch};
