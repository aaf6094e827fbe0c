#include "plan/groups.h"

#include <string.h>

enum { MIN_SPLIT_INPUTS = 32 };

static bool is_wide(const sf_layer *layer) {
    const int groups = layer->weights.groups;
    return layer->kind == SF_CONV && groups > 1 && !layer->weights.transposed &&
           groups / 2 * (sf_inputs(layer) / groups) >= MIN_SPLIT_INPUTS;
}

/* Makes a convolution read only some of its operand's channels. */
static sfumo_status slice_inputs(sf_network *network, sf_heap *heap, sf_layer *conv, int first,
                                 int count) {
    sf_span *spans = sf_heap_new(heap, (size_t)count, sizeof *spans);
    float *ones = sf_heap_new(heap, (size_t)count, sizeof *ones);
    if (!spans || !ones)
        return SF_OUT_OF_MEMORY();
    for (int c = 0; c < count; c++)
        spans[c] = (sf_span){first + c, 1}, ones[c] = 1;
    sf_layer slice = {SF_GATHER, conv->name, .operand_count = 1, .in = {*conv->in},
                      .gather.axes[SF_C] = {1, spans, ones}};
    memcpy(slice.size, conv->in->box.size, sizeof slice.size);
    slice.size[SF_C] = count;
    return sf_add_layer(network, heap, &slice, conv->in);
}

static sfumo_status add_in_halves(sf_network *network, sf_heap *heap, const sf_layer *layer,
                                  sf_operand *result) {
    if (!is_wide(layer))
        return sf_add_layer(network, heap, layer, result);
    const int groups = layer->weights.groups, inputs = sf_inputs(layer) / groups,
              outputs = layer->size[SF_C] / groups;
    sf_layer join = {SF_JOIN, layer->name, .operand_count = 2};
    memcpy(join.size, layer->size, sizeof join.size);
    for (int k = 0; k < 2; k++) {
        const int first = k * (groups / 2), count = (groups + k) / 2, skipped = first * outputs;
        sf_layer half = *layer;
        SF_TRY(slice_inputs(network, heap, &half, first * inputs, count * inputs));
        half.size[SF_C] = half.weights.outputs = count * outputs;
        half.weights.groups = count;
        half.weights.data += skipped * half.weights.strides[SF_N];
        half.weights.digest = sf_hash(half.weights.digest, &k, sizeof k);
        half.map.offset = half.map.offset ? half.map.offset + skipped : NULL;
        SF_TRY(add_in_halves(network, heap, &half, &join.in[k]));
    }
    return sf_add_layer(network, heap, &join, result);
}

sfumo_status sf_split_groups(sf_network *network, sf_heap *heap) {
    const sf_network given = *network;
    int first_wide = 0;
    while (first_wide < given.count && !is_wide(&given.layers[first_wide]))
        first_wide++;
    if (first_wide == given.count)
        return SFUMO_OK;
    sf_operand *places = sf_heap_new(heap, (size_t)given.count, sizeof *places);
    if (!places)
        return SF_OUT_OF_MEMORY();
    network->layers = NULL, network->count = 0;
    for (int i = 0; i < given.count; i++) {
        sf_layer layer = given.layers[i];
        for (int k = layer.loads; k < layer.operand_count; k++)
            layer.in[k].layer = places[layer.in[k].layer].layer;
        SF_TRY(add_in_halves(network, heap, &layer, &places[i]));
    }
    return SFUMO_OK;
}
