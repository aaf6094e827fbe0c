/* Linear layers that follow one another. A layer that only mixes the channels of each pixel goes
 * into the weights of the convolution before or after it, unless that would add arithmetic. */
#include <math.h>

#include "plan/fusion_weights.h"

/* Zero channels cost a convolution less than a pass that inserts them, up to this ratio. */
enum { MOST_PADDING = 2 };

/* Each output channel is a weighted sum of a span of the input's, plus an offset. */
typedef struct mix {
    sf_axis rows;
    float *offsets;
} mix;

static bool reads_padding(const sf_layer *conv) {
    for (int axis = SF_Y; axis <= SF_X; axis++) {
        const sf_slide *slide = &conv->slide[axis];
        const int64_t crop = conv->shuffle.crop[axis], factor = conv->shuffle.factor[axis],
                      last = (conv->size[axis] - 1 + crop) / factor;
        if (crop / factor * slide->stride < slide->pad || crop < 0 ||
            last * slide->stride - slide->pad + sf_extent(slide) > conv->in->box.size[axis])
            return true;
    }
    return false;
}

static bool is_mix(const sf_fusion *fusion, const sf_layer *layer) {
    if (layer->kind == SF_FORMULA)
        return layer->operand_count == 1 && sf_is_linear(fusion, layer);
    if (!sf_is_dense(layer))
        return sf_gathers_channels(layer) && isfinite(layer->gather.fill);
    for (int axis = SF_Y; axis <= SF_X; axis++)
        if (layer->slide[axis].stride > 1 || layer->slide[axis].pad || layer->shuffle.crop[axis])
            return false;
    return sf_taps(layer) == 1 && sf_phases(layer) == 1 && !layer->formula.count &&
           !layer->stores && !reads_padding(layer);
}

static float offset_of(const sf_layer *layer, int c) {
    switch (layer->kind) {
    case SF_FORMULA: return (float)sf_offset_of(&layer->formula, c);
    case SF_GATHER: return layer->gather.axes[SF_C].spans[c].count ? 0 : layer->gather.fill;
    default: return layer->map.offset ? layer->map.offset[c] : 0;
    }
}

static bool has_offset(const sf_layer *layer) {
    for (int c = 0; c < layer->size[SF_C]; c++)
        if (offset_of(layer, c) != 0)
            return true;
    return false;
}

static bool find_mix(sf_fusion *fusion, const sf_layer *layer, mix *found) {
    const int count = layer->size[SF_C];
    sf_span *spans = sf_fusion_new(fusion, (size_t)count, sizeof *spans);
    float *offsets = sf_fusion_new(fusion, 2 * (size_t)count, sizeof *offsets);
    sf_written_weights matrix = {0};
    if (!spans || !offsets || (layer->kind == SF_CONV && !sf_write_weights(fusion, layer, &matrix)))
        return false;
    float *scales = offsets + count;
    for (int c = 0; c < count; c++) {
        offsets[c] = offset_of(layer, c);
        spans[c] = matrix.data ? (sf_span){0, matrix.inputs} : (sf_span){c, 1};
        if (layer->kind == SF_FORMULA)
            scales[c] = (float)sf_scale_of(&layer->formula, 0, c);
    }
    found->offsets = offsets;
    found->rows = layer->kind == SF_GATHER ? layer->gather.axes[SF_C]
                  : matrix.data
                      ? (sf_axis){.spans = spans, .weights = matrix.data, .taps = matrix.inputs}
                      : (sf_axis){.spans = spans, .weights = scales, .taps = 1};
    return true;
}

static const float *row_of(const mix *mix, int channel) {
    return mix->rows.weights + (ptrdiff_t)channel * mix->rows.taps;
}

static double flops_of(const sf_layer *layer) {
    return layer->kind == SF_CONV ? sf_layer_flops(layer, layer->size) : 0;
}

/* ---- Before a convolution ---- */

/* The convolution pads with zeros and not with the mix's offset, so it may have only one of them.
 */
bool sf_fold_mix_before(sf_fusion *fusion, const sf_layer *layer, sf_layer *merged) {
    const sf_layer *source = &fusion->layers[layer->in->layer];
    if (!sf_is_dense(layer) || fusion->readers[layer->in->layer] > 1 || !is_mix(fusion, source))
        return false;
    *merged = *layer;
    *merged->in = *source->in;
    sf_crop_operand(merged->in, &layer->in->box);
    merged->in->box.size[SF_C] = sf_inputs(source);
    if (flops_of(merged) > flops_of(layer) + flops_of(source) ||
        (reads_padding(layer) && has_offset(source)))
        return false;

    mix mix;
    sf_written_weights old, made;
    if (!find_mix(fusion, source, &mix) || !sf_write_weights(fusion, layer, &old) ||
        !sf_blank_weights(fusion, merged, (double)(old.bias - old.data) * mix.rows.taps, &made))
        return false;
    for (int o = 0; o < made.outputs; o++) {
        double bias = old.bias[o];
        for (int tap = 0; tap < made.taps; tap++) {
            const float *weights = sf_weights_at(&old, o, tap);
            for (int c = 0; c < old.inputs; c++) {
                const sf_span span = mix.rows.spans[c];
                if (span.count)
                    sf_add_times(sf_weights_at(&made, o, tap) + span.first, weights[c],
                                 row_of(&mix, c), span.count);
                bias += (double)weights[c] * mix.offsets[c];
            }
        }
        made.bias[o] = (float)bias;
    }
    sf_use_weights(merged, &made);
    return true;
}

/* ---- After a convolution ---- */

bool sf_fold_mix_after(sf_fusion *fusion, const sf_layer *layer, sf_layer *merged) {
    sf_layer conv;
    if (!is_mix(fusion, layer) || !sf_crop_sums(fusion, layer->in, &conv) || !sf_is_dense(&conv) ||
        sf_phases(&conv) > 1 || conv.operand_count > 1 ||
        (conv.formula.count && !sf_only_picks(layer)) ||
        (fusion->readers[layer->in->layer] > 1 && !sf_is_split(fusion, layer->in->layer)))
        return false;
    *merged = conv;
    memcpy(merged->size, layer->size, sizeof merged->size);
    merged->weights.outputs = layer->size[SF_C];
    if (flops_of(merged) >
        flops_of(&conv) * (layer->kind == SF_GATHER ? MOST_PADDING : 1) + flops_of(layer))
        return false;

    mix mix;
    sf_written_weights old, made;
    const int64_t each = (int64_t)sf_taps(&conv) * sf_inputs(&conv);
    if (!find_mix(fusion, layer, &mix) || !sf_write_weights(fusion, &conv, &old) ||
        !sf_blank_weights(fusion, merged, (double)each * layer->size[SF_C] * mix.rows.taps, &made))
        return false;
    for (int o = 0; o < made.outputs; o++) {
        const sf_span span = mix.rows.spans[o];
        double bias = mix.offsets[o];
        for (int i = 0; i < span.count; i++) {
            const float factor = row_of(&mix, o)[i];
            sf_add_times(sf_weights_at(&made, o, 0), factor, sf_weights_at(&old, span.first + i, 0),
                         each);
            bias += (double)factor * old.bias[span.first + i];
        }
        made.bias[o] = (float)bias;
    }
    sf_use_weights(merged, &made);
    return sf_pick_terms(fusion, &mix.rows, merged);
}
