/* Merging layers. A layer that can finish its only reader's work takes that reader's place, which
 * is after everything that either of them reads. */
#include <string.h>

#include "ir/network.h"

enum { MAX_LOADED_CHANNELS = 4 };

typedef struct fusion {
    sf_layer *layers;
    int *readers;
    sf_heap *heap;
    bool failed;
} fusion;

static bool same_size(const int a[SF_AXES], const int b[SF_AXES]) {
    return !memcmp(a, b, SF_AXES * sizeof *a);
}

/* The layer behind an operand, if nothing else reads it. It may be cropped only if `may_crop`. */
static const sf_layer *sole_source(const fusion *fusion, const sf_operand *operand, bool may_crop) {
    const sf_layer *source = &fusion->layers[operand->layer];
    bool fits = same_size(source->size, operand->box.size) ||
                (may_crop && source->size[SF_N] == operand->box.size[SF_N]);
    return fusion->readers[operand->layer] == 1 && fits ? source : NULL;
}

/* A convolution that yields just the operand, and can still take more work. */
static bool open_conv(const fusion *fusion, const sf_operand *operand, sf_layer *conv) {
    const sf_layer *source = sole_source(fusion, operand, true);
    if (!source || source->kind != SF_CONV)
        return false;
    bool cropped = !same_size(source->size, operand->box.size);
    if (cropped && source->repeat > 1 && (operand->box.from[SF_Y] || operand->box.from[SF_X]))
        return false;
    *conv = *source;
    for (int axis = SF_Y; axis <= SF_X; axis++) {
        conv->size[axis] = operand->box.size[axis];
        conv->shuffle.crop[axis] += operand->box.from[axis];
        if (conv->repeat) {
            conv->in[1].box.from[axis] += operand->box.from[axis];
            conv->in[1].box.size[axis] -= operand->box.from[axis];
        }
    }
    return true;
}

/* `first`, then `second`, as one map. `into` is the layer that has the first. */
static void compose(fusion *fusion, sf_layer *into, const sf_map *second) {
    const sf_map *first = &into->map;
    int count = into->kind == SF_CONV ? into->weights.outputs : into->size[SF_C];
    float *scale = sf_heap_new(fusion->heap, 3 * (size_t)count, sizeof *scale);
    if ((fusion->failed |= !scale))
        return;
    float *offset = scale + count, *slope = offset + count;
    for (int phase = 0; phase < sf_phases(into); phase++) {
        for (int c = 0; c < into->size[SF_C]; c++) {
            int at = phase * into->shuffle.phase_step + c * into->shuffle.channel_step;
            float factor = second->scale ? second->scale[c] : 1;
            scale[at] = (first->scale ? first->scale[at] : 1) * factor;
            offset[at] = (first->offset ? first->offset[at] : 0) * factor +
                         (second->offset ? second->offset[c] : 0);
            slope[at] = second->slope ? second->slope[c] : 0;
        }
    }
    into->map = (sf_map){scale, offset, second->curve, slope, second->low, second->high};
}

static bool is_uniform(const float *terms, int count) {
    return !terms || !memcmp(terms, terms + 1, (size_t)(count - 1) * sizeof *terms);
}

static bool fuse_map(fusion *fusion, const sf_layer *layer, sf_layer *merged) {
    const sf_map *map = &layer->map;
    const sf_layer *source = sole_source(fusion, layer->in, false);
    if (source && source->kind == SF_LOAD && map->curve == SF_LINEAR &&
        is_uniform(map->scale, layer->size[SF_C]) && is_uniform(map->offset, layer->size[SF_C])) {
        float factor = map->scale ? *map->scale : 1;
        *merged = *source;
        merged->load.scale *= factor;
        merged->load.offset = source->load.offset * factor + (map->offset ? *map->offset : 0);
        return true;
    }
    if (source && source->kind == SF_MAP)
        *merged = *source;
    else if (!open_conv(fusion, layer->in, merged))
        return false;
    if (merged->map.curve != SF_LINEAR || merged->repeat)
        return false;
    compose(fusion, merged, map);
    return true;
}

/* A pixel shuffle alone is a convolution without weights. */
static bool fuse_shuffle(const fusion *fusion, const sf_layer *layer, sf_layer *merged) {
    const sf_layer *source = sole_source(fusion, layer->in, false);
    if (layer->weights.data || !source || source->kind != SF_CONV || sf_phases(source) > 1 ||
        source->repeat || source->weights.transposed)
        return false;
    *merged = *source;
    merged->shuffle = layer->shuffle;
    for (int axis = 0; axis < SF_AXES; axis++) {
        merged->size[axis] = layer->size[axis];
        merged->shuffle.crop[axis] += source->shuffle.crop[axis] * layer->shuffle.factor[axis];
    }
    return true;
}

/* How far a step along an axis of its operand moves an element of a rearrangement, or 0. */
static int64_t step_along(const sf_layer *layer, int axis) {
    const sf_rearrange *view = &layer->rearrange;
    const int *size = layer->in->box.size;
    int64_t stride = 1, step = 1;
    for (int inner = axis + 1; inner < SF_AXES; inner++)
        stride *= size[inner];
    for (int i = view->rank - 1; i >= 0; step *= view->shape[i--])
        if (view->strides[i] && stride % view->strides[i] == 0 &&
            view->strides[i] * view->shape[i] % (stride * size[axis]) == 0)
            return step * (stride / view->strides[i]);
    return 0;
}

/* A dense layer on flattened images is a convolution with a kernel of their size. */
static bool fuse_flattening(const fusion *fusion, const sf_layer *layer, sf_layer *merged) {
    const sf_layer *flat = sole_source(fusion, layer->in, false);
    if (!flat || flat->kind != SF_REARRANGE || !flat->operand_count || !layer->weights.data ||
        layer->weights.transposed || layer->weights.groups > 1 || sf_taps(layer) > 1 ||
        layer->slide[SF_Y].pad || layer->slide[SF_X].pad || layer->size[SF_Y] > 1 ||
        layer->size[SF_X] > 1)
        return false;
    const int *size = flat->in->box.size;
    if (size[SF_N] != flat->size[SF_N] ||
        sf_volume(size) != (int64_t)size[SF_N] * flat->size[SF_C] ||
        sf_volume(size) != sf_volume(flat->size) ||
        (size[SF_N] > 1 && !flat->rearrange.keeps_images))
        return false;
    *merged = *layer;
    merged->in[0] = *flat->in;
    for (int axis = SF_C; axis <= SF_X; axis++) {
        if (size[axis] > 1 && !step_along(flat, axis))
            return false;
        merged->weights.strides[axis] = layer->weights.strides[SF_C] * step_along(flat, axis);
        merged->slide[axis] = (sf_slide){axis == SF_C ? 1 : size[axis], 1, 1, 0};
    }
    merged->weights.digest =
        sf_hash(layer->weights.digest, merged->weights.strides, sizeof merged->weights.strides);
    return true;
}

/* How many times a layer repeats each pixel of its operand, or 0 if it does anything else. */
static int repetition_of(const sf_layer *layer) {
    const sf_axis *axes = layer->gather.axes;
    if (layer->kind != SF_GATHER || axes[SF_N].spans || axes[SF_C].spans ||
        layer->gather.transposes)
        return 0;
    int repeat = layer->size[SF_X] / layer->in->box.size[SF_X];
    for (int axis = SF_Y; axis <= SF_X; axis++) {
        if (!repeat || !axes[axis].spans || axes[axis].taps != 1)
            return 0;
        for (int i = 0; i < layer->size[axis]; i++)
            if (axes[axis].spans[i].first != i / repeat || !axes[axis].spans[i].count ||
                axes[axis].weights[i] != 1)
                return 0;
    }
    return repeat;
}

static bool fuse_sum(fusion *fusion, const sf_layer *layer, sf_layer *merged) {
    if (layer->combine != SF_ADD || !same_size(layer->in[0].box.size, layer->in[1].box.size))
        return false;
    for (int k = 0; k < 2; k++) {
        if (!open_conv(fusion, &layer->in[k], merged) || merged->repeat)
            continue;
        const sf_layer *other = sole_source(fusion, &layer->in[!k], false);
        int repeat = other ? repetition_of(other) : 0;
        for (int axis = SF_Y; axis <= SF_X && repeat > 1; axis++)
            if (merged->shuffle.factor[axis] != repeat || merged->shuffle.crop[axis] % repeat)
                repeat = 0;
        merged->in[1] = repeat ? *other->in : layer->in[!k];
        merged->repeat = SF_MAX(repeat, 1);
        merged->operand_count = 2;
        return true;
    }
    return false;
}

static bool fuse(fusion *fusion, const sf_layer *layer, sf_layer *merged) {
    switch (layer->kind) {
    case SF_MAP: return fuse_map(fusion, layer, merged);
    case SF_CONV:
        return fuse_shuffle(fusion, layer, merged) || fuse_flattening(fusion, layer, merged);
    case SF_COMBINE: return fuse_sum(fusion, layer, merged);
    case SF_STORE:
        if (!open_conv(fusion, layer->in, merged))
            return false;
        merged->stores = true;
        merged->store_scale = layer->store_scale;
        return true;
    default: return false;
    }
}

static void take_load(sf_layer *conv, const sf_layer *load) {
    if (load->kind != SF_LOAD || load->size[SF_C] > MAX_LOADED_CHANNELS ||
        load->size[SF_N] != conv->size[SF_N])
        return;
    conv->loads = true;
    conv->load = load->load;
    for (int axis = SF_Y; axis <= SF_X; axis++)
        conv->load.pad[axis] -= conv->in->box.from[axis];
}

sfumo_status sf_fuse_layers(sf_network *network, sf_heap *heap, bool loads) {
    fusion fusion = {network->layers, sf_heap_new(heap, (size_t)network->count + 1, sizeof(int)),
                     heap};
    if (!fusion.readers)
        return SF_OUT_OF_MEMORY();
    sf_layer *end = network->layers + network->count, merged;
    for (const sf_layer *layer = network->layers; layer < end; layer++)
        for (int k = 0; k < layer->operand_count; k++)
            fusion.readers[layer->in[k].layer]++;
    for (sf_layer *layer = network->layers; layer < end; layer++)
        if (fuse(&fusion, layer, &merged))
            *layer = merged;
    for (sf_layer *layer = network->layers; loads && layer < end; layer++)
        if (layer->kind == SF_CONV)
            take_load(layer, &network->layers[layer->in->layer]);
    return fusion.failed ? SF_OUT_OF_MEMORY() : sf_prune(network, heap);
}
