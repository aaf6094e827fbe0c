#include "ir/reach.h"

enum { FAR = 64 }; /* pixels, beyond any window */

bool sf_sees_far(const sf_network *network) {
    for (const sf_layer *layer = network->layers; layer < network->layers + network->count;
         layer++) {
        sf_bounds pixel = {{0, 0, layer->size[SF_Y] / 2, layer->size[SF_X] / 2}, {1, 1, 1, 1}};
        for (int k = layer->loads; k < layer->operand_count && layer->kind != SF_MEAN; k++) {
            sf_bounds needed = sf_needed(layer, k, &pixel);
            for (int axis = SF_Y; axis <= SF_X; axis++)
                if (needed.size[axis] > SF_MAX(layer->in[k].box.size[axis] / 2, FAR))
                    return true;
        }
    }
    return false;
}

int sf_window_period(const sf_network *network, int period) {
    for (const sf_layer *layer = network->layers; layer < network->layers + network->count;
         layer++) {
        const sf_windows *both[] = {&layer->attention.down, &layer->attention.across};
        for (int k = 0; layer->kind == SF_WINDOW_ATTENTION && k < 2; k++)
            if (both[k]->step <= 1 && both[k]->length > 1 && both[k]->length <= FAR &&
                period <= FAR)
                period *= both[k]->length / (int)sf_common_divisor(period, both[k]->length);
    }
    return period;
}
