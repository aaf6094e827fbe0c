/* Attentions read their heads at any channel, but a slice is free only if it starts on a plane. So
 * a convolution that both read gets a few outputs of zeros before the slice. */
#include "plan/fusion_weights.h"

enum { FARTHEST_READER = 256 };

static bool attends(const sf_layer *layer) {
    return layer->kind == SF_WINDOW_ATTENTION || layer->kind == SF_CHANNEL_ATTENTION;
}

/* Whether all readers of a layer but one are attentions whose heads lie to one side of `channel`.
 */
static bool leaves_room(const sf_fusion *fusion, int index, int channel) {
    int readers = 0;
    for (int i = index + 1; i < SF_MIN(index + FARTHEST_READER, fusion->count); i++) {
        const sf_layer *reader = &fusion->layers[i];
        for (int k = 0; attends(reader) && k < SF_ROLES; k++)
            readers += reader->in[k].layer == index &&
                       (reader->attention.first[k] >= channel ||
                        reader->attention.first[k] + reader->size[SF_C] <= channel);
    }
    return readers && readers + 1 == fusion->readers[index];
}

static bool insert_zeros(sf_fusion *fusion, sf_layer *conv, int first, int count) {
    sf_layer wider = *conv;
    sf_written_weights old, made;
    wider.size[SF_C] = wider.weights.outputs += count;
    if (!sf_write_weights(fusion, conv, &old) || !sf_blank_weights(fusion, &wider, 0, &made))
        return false;
    for (int output = 0; output < old.outputs; output++) {
        const int place = output < first ? output : output + count;
        memcpy(sf_weights_at(&made, place, 0), sf_weights_at(&old, output, 0),
               (size_t)old.taps * (size_t)old.inputs * sizeof(float));
        made.bias[place] = old.bias[output];
    }
    sf_use_weights(&wider, &made);
    *conv = wider;
    return true;
}

static void align(sf_fusion *fusion, sf_layer *slice, int first) {
    const int index = slice->in->layer, gap = (int)sf_round_up(first, SF_WIDEST_PLANE) - first;
    sf_layer *conv = &fusion->layers[index];
    if (!gap || !sf_is_dense(conv) || sf_phases(conv) > 1 || conv->formula.count ||
        !leaves_room(fusion, index, first))
        return;
    sf_span *spans = sf_fusion_new(fusion, (size_t)slice->size[SF_C], sizeof *spans);
    if (!spans || !insert_zeros(fusion, conv, first, gap))
        return;
    for (int c = 0; c < slice->size[SF_C]; c++)
        spans[c] = (sf_span){first + gap + c, 1};
    slice->gather.axes[SF_C].spans = spans;
    slice->in->box.size[SF_C] += gap;
    for (int i = index + 1; i < SF_MIN(index + FARTHEST_READER, fusion->count); i++) {
        sf_layer *reader = &fusion->layers[i];
        for (int k = 0; attends(reader) && k < SF_ROLES; k++) {
            if (reader->in[k].layer == index) {
                reader->in[k].box.size[SF_C] += gap;
                reader->attention.first[k] += reader->attention.first[k] < first ? 0 : gap;
            }
        }
    }
}

void sf_align_slices_of_heads(sf_fusion *fusion) {
    for (sf_layer *layer = fusion->layers; layer < fusion->layers + fusion->count; layer++) {
        const sf_span *spans = layer->kind == SF_GATHER ? layer->gather.axes[SF_C].spans : NULL;
        bool is_slice = spans && sf_only_picks(layer) && fusion->readers[layer - fusion->layers];
        for (int c = 0; is_slice && c < layer->size[SF_C]; c++)
            is_slice = spans[c].first == spans->first + c;
        if (is_slice)
            align(fusion, layer, spans->first);
    }
}
