/* Convolutions that feed only each other may run as one layer, which stores no inner maps. */
#include <string.h>

#include "plan/tiling.h"

/* Whether a layer's map is all that the next one convolves, and nothing else needs it. */
static bool feeds_next(const sf_tiling *tiling, const int *readers, int index) {
    const sf_layer *layer = &tiling->network.layers[index], *next = layer + 1;
    const sf_bounds whole = sf_whole(layer->size);
    return index + 1 < tiling->network.count && layer->kind == SF_CONV && next->kind == SF_CONV &&
           layer->operand_count <= 1 && sf_phases(layer) == 1 && !layer->shuffle.crop[SF_Y] &&
           !layer->shuffle.crop[SF_X] && readers[index] == 1 &&
           tiling->homes[index].layer == index && !next->loads && next->in->layer == index &&
           !memcmp(&next->in->box, &whole, sizeof whole);
}

/* It reads as its first link does, through the taps of all, and writes as its last does. */
static sf_layer cascade_of(const sf_layer *links, int count) {
    sf_layer cascade = links[count - 1];
    cascade.kind = SF_CASCADE;
    cascade.cascade = (sf_cascade){links, count};
    cascade.in[0] = links->in[0];
    cascade.loads = links->loads;
    cascade.load = links->load;
    for (int axis = SF_Y; axis <= SF_X; axis++) {
        for (int i = 0; i < count - 1; i++) {
            cascade.slide[axis].taps += links[i].slide[axis].taps - 1;
            cascade.slide[axis].pad += links[i].slide[axis].pad;
        }
    }
    return cascade;
}

sfumo_status sf_form_cascades(sf_tiling *tiling, sf_heap *heap) {
    const sfumo_device *device = tiling->device;
    const int count = tiling->network.count;
    if (!device->backend->cascade || tiling->type != SFUMO_F16 || !count)
        return SFUMO_OK;
    sf_layer *layers = tiling->network.layers;
    const int *readers = sf_count_readers(&tiling->network, heap);
    int *places = sf_heap_new(heap, (size_t)count, sizeof *places), kept = 0;
    if (!readers || !places)
        return SF_OUT_OF_MEMORY();
    for (int i = 0; i < count; i++) {
        int length = 1;
        while (length < SF_LONGEST_CASCADE && feeds_next(tiling, readers, i + length - 1))
            length++;
        sf_layer layer = layers[i];
        if (length > 1 && (length = device->backend->cascade(device, &layers[i], length)) > 1) {
            const sf_layer *links = sf_heap_copy(heap, &layers[i], (size_t)length * sizeof *links);
            if (!links)
                return SF_OUT_OF_MEMORY();
            layer = cascade_of(links, length);
            i += length - 1;
        }
        for (int k = layer.loads; k < layer.operand_count; k++)
            layer.in[k].layer = places[layer.in[k].layer];
        layers[kept] = layer;
        tiling->homes[kept] = tiling->homes[i];
        places[i] = kept++;
    }
    for (int i = 0; i < kept; i++)
        tiling->homes[i].layer = places[tiling->homes[i].layer];
    tiling->network.count = kept;
    return SFUMO_OK;
}
