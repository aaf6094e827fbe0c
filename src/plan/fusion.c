/* Merging layers. A layer that can finish its only reader's work takes that reader's place, which
 * is after everything that either of them reads. */
#include "plan/fusion.h"

void *sf_fusion_new(sf_fusion *fusion, size_t count, size_t size) {
    void *made = fusion->failed ? NULL : sf_heap_new(fusion->heap, count, size);
    fusion->failed = !made;
    return made;
}

const sf_layer *sf_sole_source(const sf_fusion *fusion, const sf_operand *operand) {
    const sf_layer *source = &fusion->layers[operand->layer];
    return fusion->readers[operand->layer] == 1 && sf_same_size(source->size, operand->box.size)
               ? source
               : NULL;
}

void sf_crop_operand(sf_operand *operand, const sf_bounds *box) {
    for (int axis = 0; axis < SF_AXES; axis++) {
        if (operand->box.size[axis] > 1) {
            operand->box.from[axis] += box->from[axis];
            operand->box.size[axis] = box->size[axis];
        }
    }
}

bool sf_crop_sums(const sf_fusion *fusion, const sf_operand *operand, sf_layer *source) {
    const sf_layer *layer = &fusion->layers[operand->layer];
    const sf_bounds *box = &operand->box;
    if (!sf_has_sums(layer) || layer->size[SF_N] != box->size[SF_N] ||
        layer->size[SF_C] != box->size[SF_C])
        return false;
    *source = *layer;
    if (sf_same_size(layer->size, box->size))
        return true;
    if (layer->kind != SF_CONV || (layer->repeat > 1 && (box->from[SF_Y] || box->from[SF_X])))
        return false;
    for (int axis = SF_Y; axis <= SF_X; axis++) {
        source->size[axis] = box->size[axis];
        source->shuffle.crop[axis] += box->from[axis];
    }
    for (int k = 1; layer->repeat == 1 && k < layer->operand_count; k++)
        sf_crop_operand(&source->in[k], box);
    return true;
}

bool sf_open_sums(const sf_fusion *fusion, const sf_operand *operand, sf_layer *source) {
    return fusion->readers[operand->layer] == 1 && sf_crop_sums(fusion, operand, source);
}

/* A pixel shuffle alone is a convolution without weights. */
static bool fuse_shuffle(sf_fusion *fusion, const sf_layer *layer, sf_layer *merged) {
    const sf_layer *source = sf_sole_source(fusion, layer->in);
    if (layer->weights.data || layer->map.offset || layer->formula.count || layer->stores ||
        !source || source->kind != SF_CONV || sf_phases(source) > 1 || source->repeat ||
        source->weights.transposed)
        return false;
    *merged = *source;
    merged->shuffle = layer->shuffle;
    for (int axis = 0; axis < SF_AXES; axis++) {
        merged->size[axis] = layer->size[axis];
        merged->shuffle.crop[axis] += source->shuffle.crop[axis] * layer->shuffle.factor[axis];
    }
    return true;
}

/* A dense layer on flattened images is a convolution with a kernel of their size. */
static bool fuse_flattening(sf_fusion *fusion, const sf_layer *layer, sf_layer *merged) {
    const sf_layer *flat = sf_sole_source(fusion, layer->in);
    if (!flat || flat->kind != SF_REARRANGE || !flat->operand_count || !layer->weights.data ||
        layer->weights.transposed || layer->weights.groups > 1 || sf_taps(layer) > 1 ||
        layer->slide[SF_Y].pad || layer->slide[SF_X].pad || layer->size[SF_Y] > 1 ||
        layer->size[SF_X] > 1)
        return false;
    const int *size = flat->in->box.size;
    if (size[SF_N] != flat->size[SF_N] ||
        sf_volume(size) != (int64_t)size[SF_N] * flat->size[SF_C] ||
        sf_volume(size) != sf_volume(flat->size) ||
        (size[SF_N] > 1 && !sf_flattened_step(flat, SF_N)))
        return false;
    *merged = *layer;
    merged->in[0] = *flat->in;
    for (int axis = SF_C; axis <= SF_X; axis++) {
        if (size[axis] > 1 && !sf_flattened_step(flat, axis))
            return false;
        merged->weights.strides[axis] =
            layer->weights.strides[SF_C] * sf_flattened_step(flat, axis);
        merged->slide[axis] = (sf_slide){axis == SF_C ? 1 : size[axis], 1, 1, 0};
    }
    merged->weights.digest =
        sf_hash(layer->weights.digest, merged->weights.strides, sizeof merged->weights.strides);
    return true;
}

static bool fuse_store(sf_fusion *fusion, const sf_layer *layer, sf_layer *merged) {
    if (!sf_open_sums(fusion, layer->in, merged) || merged->kind != SF_CONV)
        return false;
    merged->stores = true;
    merged->store_scale = layer->store_scale;
    return true;
}

/* In the order in which they are tried. */
static const struct {
    sf_layer_kind kind;
    sf_merger *merge;
} rules[] = {
    {SF_FORMULA, sf_merge_formulas},
    {SF_FORMULA, sf_fold_into_source},
    {SF_FORMULA, sf_merge_added_branches},
    {SF_FORMULA, sf_fuse_into_store},
    {SF_CONV, fuse_shuffle},
    {SF_CONV, fuse_flattening},
    {SF_CONV, sf_fold_mix_before},
    {SF_CONV, sf_fold_zeros_before},
    {SF_CONV, sf_fold_mix_after},
    {SF_CONV, sf_fuse_enlargement},
    {SF_POOL, sf_fold_zeros_before},
    {SF_GATHER, sf_fold_mix_after},
    {SF_GATHER, sf_split_pool},
    {SF_JOIN, sf_merge_joined_branches},
    {SF_STORE, fuse_store},
};

/* A layer that loses its last reader no longer counts as a reader itself. */
static void count_reads(sf_fusion *fusion, const sf_layer *layer, int change) {
    for (int k = 0; k < layer->operand_count; k++)
        if (!(fusion->readers[layer->in[k].layer] += change))
            count_reads(fusion, &fusion->layers[layer->in[k].layer], change);
}

static bool merge_once(sf_fusion *fusion, sf_layer *layer) {
    sf_layer merged;
    for (int i = 0; i < SF_COUNT(rules); i++) {
        if (rules[i].kind == layer->kind && rules[i].merge(fusion, layer, &merged)) {
            count_reads(fusion, &merged, 1);
            count_reads(fusion, layer, -1);
            *layer = merged;
            return true;
        }
    }
    return false;
}

static void take_load(sf_layer *conv, const sf_layer *load) {
    if (load->kind != SF_LOAD || load->size[SF_C] > SF_LOADED_CHANNELS ||
        load->size[SF_N] != conv->size[SF_N])
        return;
    conv->loads = true;
    conv->load = load->load;
    for (int axis = SF_Y; axis <= SF_X; axis++)
        conv->load.pad[axis] -= conv->in->box.from[axis];
}

sfumo_status sf_fuse_layers(sf_network *network, sf_heap *heap, bool loads) {
    sf_fusion fusion = {network->layers, network->count,
                        sf_heap_new(heap, (size_t)network->count + 1, sizeof(int)), heap};
    if (!fusion.readers)
        return SF_OUT_OF_MEMORY();
    sf_layer *end = network->layers + network->count;
    for (const sf_layer *layer = network->layers; layer < end; layer++) {
        count_reads(&fusion, layer, 1);
        for (int i = 0; i < layer->formula.count; i++)
            fusion.has_jumps |= sf_functions[layer->formula.steps[i].function].has_jumps;
    }
    for (sf_layer *layer = network->layers; layer < end; layer++)
        while (merge_once(&fusion, layer))
            continue;
    sf_align_slices_of_heads(&fusion);
    SF_TRY(fusion.failed ? SF_OUT_OF_MEMORY() : sf_prune(network, heap));
    fusion.count = network->count;
    sf_merge_siblings(&fusion);
    for (int i = 0; loads && i < network->count; i++)
        if (network->layers[i].kind == SF_CONV)
            take_load(&network->layers[i], &network->layers[network->layers[i].in->layer]);
    return fusion.failed ? SF_OUT_OF_MEMORY() : sf_prune(network, heap);
}
