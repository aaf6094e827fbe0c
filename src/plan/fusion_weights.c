#include "plan/fusion_weights.h"

/* In multiply-adds, for a whole network. Allocating and writing a weight counts as several. */
#define MOST_WORK 0x1p30
#define WORK_PER_WEIGHT 16

bool sf_blank_weights(sf_fusion *fusion, const sf_layer *layer, double work,
                      sf_written_weights *weights) {
    *weights = (sf_written_weights){layer->weights.outputs, sf_taps(layer),
                                    sf_inputs(layer) / layer->weights.groups};
    const double count = ((double)weights->taps * weights->inputs + 1) * weights->outputs;
    if (fusion->work + work + WORK_PER_WEIGHT * count > MOST_WORK)
        return false;
    fusion->work += work + WORK_PER_WEIGHT * count;
    if (!(weights->data = sf_fusion_new(fusion, (size_t)count, sizeof(float))))
        return false;
    weights->bias = sf_weights_at(weights, weights->outputs, 0);
    return true;
}

bool sf_write_weights(sf_fusion *fusion, const sf_layer *layer, sf_written_weights *weights) {
    if (!sf_blank_weights(fusion, layer, 0, weights))
        return false;
    const int64_t *strides = layer->weights.strides;
    const int across = layer->slide[SF_X].taps;
    for (int o = 0; o < weights->outputs; o++) {
        const float scale = layer->map.scale ? layer->map.scale[o] : 1;
        weights->bias[o] = layer->map.offset ? layer->map.offset[o] : 0;
        for (int tap = 0; tap < weights->taps; tap++) {
            const float *from = layer->weights.data + o * strides[SF_N] +
                                tap / across * strides[SF_Y] + tap % across * strides[SF_X];
            float *to = sf_weights_at(weights, o, tap);
            for (int i = 0; i < weights->inputs; i++)
                to[i] = scale * from[i * strides[SF_C]];
        }
    }
    return true;
}

void sf_use_weights(sf_layer *layer, const sf_written_weights *weights) {
    const int64_t inputs = weights->inputs, each = inputs * weights->taps;
    sf_weights *view = &layer->weights;
    *view = (sf_weights){weights->data,
                         {each, 1, inputs * layer->slide[SF_X].taps, inputs},
                         weights->outputs,
                         view->groups};
    view->digest = sf_hash_long(sf_hash(SF_HASH_SEED, view->strides, sizeof view->strides),
                                view->data, (size_t)(each * view->outputs) * sizeof(float));
    layer->map = (sf_map){.offset = weights->bias};
}
