/* A join whose first operand ends within a plane must move every channel. If only convolutions read
 * it, the rest of that plane can stay as a gap, to which they give weights of zero. */
#include "plan/tiling.h"

#define MOST_WIDENING 1.35 /* of what those convolutions read */

typedef struct gaps {
    int width;       /* the layer's channels, if every join had gaps */
    bool is_refused; /* a reader needs the channels without any */
    int *places;     /* where each channel has gone, or NULL */
} gaps;

static bool takes_gaps(const sf_layer *reader, int operand, const gaps *own) {
    if (reader->kind == SF_JOIN)
        return !own->is_refused;
    return reader->kind == SF_CONV && !operand && reader->weights.data &&
           reader->weights.groups == 1 && !reader->weights.transposed;
}

static void find_refusals(const sf_network *network, int multiple, gaps *all) {
    for (int i = 0; i < network->count; i++) {
        const sf_layer *layer = &network->layers[i];
        all[i].width = layer->size[SF_C];
        if (layer->kind == SF_JOIN)
            all[i].width = (int)SF_MIN(sf_round_up(all[layer->in[0].layer].width, multiple) +
                                           all[layer->in[1].layer].width,
                                       SF_MAX_LENGTH);
    }
    for (int i = network->count - 1; i >= 0; i--) {
        const sf_layer *layer = &network->layers[i];
        all[i].is_refused |= (double)sf_round_up(all[i].width, multiple) >
                             MOST_WIDENING * (double)sf_round_up(layer->size[SF_C], multiple);
        for (int k = layer->loads; k < layer->operand_count; k++)
            all[layer->in[k].layer].is_refused |= !takes_gaps(layer, k, &all[i]);
    }
}

static sfumo_status widen_join(sf_network *network, int index, int multiple, gaps *all,
                               sf_heap *heap) {
    sf_layer *join = &network->layers[index];
    if (all[index].width == join->size[SF_C])
        return SFUMO_OK;
    int *places = all[index].places = sf_heap_new(heap, (size_t)join->size[SF_C], sizeof *places);
    if (!places)
        return SF_OUT_OF_MEMORY();
    int end = 0;
    for (int k = 0; k < 2; k++) {
        const int *own = all[join->in[k].layer].places;
        int *count = &join->in[k].box.size[SF_C];
        for (int c = 0; c < *count; c++)
            *places++ = end + (own ? own[c] : c);
        *count = network->layers[join->in[k].layer].size[SF_C];
        end += *count = (int)sf_round_up(*count, k ? 1 : multiple);
    }
    join->size[SF_C] = end;
    return SFUMO_OK;
}

static sfumo_status widen_weights(sf_layer *conv, const int *places, int width, sf_heap *heap) {
    sf_weights *weights = &conv->weights;
    const int64_t taps = sf_taps(conv), across = conv->slide[SF_X].taps,
                  *strides = weights->strides;
    float *data =
        sf_heap_new(heap, (size_t)weights->outputs * (size_t)width, (size_t)taps * sizeof *data);
    if (!data)
        return SF_OUT_OF_MEMORY();
    for (int64_t output = 0; output < weights->outputs; output++)
        for (int input = 0; input < sf_inputs(conv); input++)
            for (int64_t tap = 0; tap < taps; tap++)
                data[(output * width + places[input]) * taps + tap] =
                    weights->data[output * strides[SF_N] + input * strides[SF_C] +
                                  tap / across * strides[SF_Y] + tap % across * strides[SF_X]];
    *weights =
        (sf_weights){data,
                     {width * taps, taps, across, 1},
                     weights->outputs,
                     1,
                     sf_hash(weights->digest, places, (size_t)sf_inputs(conv) * sizeof *places)};
    conv->in->box.size[SF_C] = width;
    return SFUMO_OK;
}

sfumo_status sf_leave_gaps(sf_network *network, int multiple, sf_heap *heap) {
    gaps *all = sf_heap_new(heap, (size_t)network->count + 1, sizeof *all);
    if (!all)
        return SF_OUT_OF_MEMORY();
    find_refusals(network, multiple, all);
    for (int i = 0; i < network->count; i++) {
        sf_layer *layer = &network->layers[i];
        int source = layer->in->layer;
        if (layer->kind == SF_JOIN && !all[i].is_refused)
            SF_TRY(widen_join(network, i, multiple, all, heap));
        else if (layer->kind == SF_CONV && !layer->loads && all[source].places)
            SF_TRY(
                widen_weights(layer, all[source].places, network->layers[source].size[SF_C], heap));
    }
    return SFUMO_OK;
}
