/* Layers that pick channels from the result of a convolution, as a Split does. */
#include "plan/fusion.h"

bool sf_gathers_channels(const sf_layer *layer) {
    const sf_axis *axes = layer->gather.axes;
    return layer->kind == SF_GATHER && axes[SF_C].spans && !axes[SF_N].spans && !axes[SF_Y].spans &&
           !axes[SF_X].spans && !layer->gather.transposes;
}

bool sf_only_picks(const sf_layer *layer) {
    const sf_axis *table = &layer->gather.axes[SF_C];
    if (!sf_gathers_channels(layer))
        return false;
    for (int c = 0; c < layer->size[SF_C]; c++)
        if (table->spans[c].count != 1 || table->weights[(ptrdiff_t)c * table->taps] != 1)
            return false;
    return true;
}

/* Planes of channels in their order cost nothing as they are: see tiling_homes.c. */
static bool is_free(const sf_layer *layer) {
    const sf_span *spans = layer->gather.axes[SF_C].spans;
    for (int c = 0; c < layer->size[SF_C]; c++)
        if (spans[c].first != spans->first + c)
            return false;
    return spans->first % SF_WIDEST_PLANE == 0;
}

/* Parts that are free are still worth it if they only meet in a formula, as a gate's halves do:
 * that then goes into the store of the later part. A pool can be split only where they are free. */
bool sf_is_split(const sf_fusion *fusion, int index) {
    enum { FARTHEST_READER = 64 };
    const sf_layer *layers = fusion->layers;
    int64_t channels = 0;
    int readers = fusion->readers[index];
    bool are_free = true, only_meet = true;
    for (int i = index + 1; i < SF_MIN(index + FARTHEST_READER, fusion->count); i++) {
        for (int k = 0; fusion->readers[i] && k < layers[i].operand_count; k++) {
            const sf_layer *source = &layers[layers[i].in[k].layer];
            if (source->kind == SF_GATHER && source->in->layer == index)
                only_meet &= layers[i].kind == SF_FORMULA;
        }
        if (fusion->readers[i] && layers[i].in->layer == index && sf_only_picks(&layers[i])) {
            channels += layers[i].size[SF_C];
            are_free &= is_free(&layers[i]);
            readers--;
        }
    }
    return !readers && channels <= layers[index].size[SF_C] &&
           (are_free ? only_meet : layers[index].kind == SF_CONV);
}

bool sf_pick_terms(sf_fusion *fusion, const sf_axis *table, sf_layer *conv) {
    const int count = conv->formula.count;
    if (!count)
        return true;
    sf_formula_step *steps = sf_fusion_new(fusion, (size_t)count, sizeof *steps);
    for (int i = 0; steps && i < count; i++) {
        const float *terms = (steps[i] = conv->formula.steps[i]).terms;
        float *picked =
            terms ? sf_fusion_new(fusion, (size_t)conv->size[SF_C], sizeof *picked) : NULL;
        for (int c = 0; picked && c < conv->size[SF_C]; c++)
            picked[c] = terms[table->spans[c].first];
        steps[i].terms = picked;
    }
    conv->formula.steps = steps;
    return !fusion->failed;
}

/* The part reads a run of its input's channels where they lie. */
bool sf_split_pool(sf_fusion *fusion, const sf_layer *layer, sf_layer *merged) {
    const int index = layer->in->layer, count = layer->size[SF_C];
    if (fusion->layers[index].kind != SF_POOL || !sf_only_picks(layer) || !is_free(layer) ||
        !sf_crop_sums(fusion, layer->in, merged) || merged->operand_count > 1 ||
        (fusion->readers[index] > 1 && !sf_is_split(fusion, index)))
        return false;
    const int first = layer->gather.axes[SF_C].spans->first;
    sf_weights *weights = &merged->weights;
    merged->in->box.from[SF_C] += first;
    merged->in->box.size[SF_C] = merged->size[SF_C] = weights->outputs = weights->groups = count;
    weights->data += first * weights->strides[SF_N];
    weights->digest = sf_hash(weights->digest, &first, sizeof first);
    if (merged->map.scale)
        merged->map.scale += first;
    if (merged->map.offset)
        merged->map.offset += first;
    return sf_pick_terms(fusion, &layer->gather.axes[SF_C], merged);
}
