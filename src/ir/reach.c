#include "ir/reach.h"

bool sf_sees_far(const sf_network *network) {
    enum { FAR = 64 }; /* beyond any window */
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
