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

static bool gathers_channels(const sf_layer *layer) {
    const sf_axis *axes = layer->gather.axes;
    return layer->kind == SF_GATHER && axes[SF_C].spans && !axes[SF_N].spans && !axes[SF_Y].spans &&
           !axes[SF_X].spans && !layer->gather.transposes;
}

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
        return gathers_channels(layer) && isfinite(layer->gather.fill);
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

/* Narrows `to`, the gather's operand, to what a range of a gather shows between zeros. Returns how
 * many zeros come first, or -1 if the gather does anything else. */
static int zeros_before(const sf_axis *table, const sf_bounds *range, int axis, sf_bounds *to) {
    int first = range->from[axis], end = first + range->size[axis];
    while (table->spans && first < end && !table->spans[first].count)
        first++;
    while (table->spans && first < end && !table->spans[end - 1].count)
        end--;
    if (first == end)
        return -1;
    const int start = table->spans ? table->spans[first].first : first;
    for (int i = first; table->spans && i < end; i++)
        if (table->spans[i].first != start + i - first || table->spans[i].count != 1 ||
            table->weights[(ptrdiff_t)i * table->taps] != 1)
            return -1;
    to->from[axis] += start;
    to->size[axis] = end - first;
    return first - range->from[axis];
}

/* Rows and columns of zeros become the layer's own padding. A 1x1 leaves them for a larger kernel
 * that it may yet merge with. */
bool sf_fold_zeros_before(sf_fusion *fusion, const sf_layer *layer, sf_layer *merged) {
    const sf_layer *source = &fusion->layers[layer->in->layer];
    const sf_gather *gather = &source->gather;
    if (!sf_has_plain_weights(layer) || sf_taps(layer) == 1 || source->kind != SF_GATHER ||
        gather->transposes || gather->fill != 0 || gather->axes[SF_N].spans ||
        gather->axes[SF_C].spans)
        return false;
    *merged = *layer;
    *merged->in = *source->in;
    for (int axis = 0; axis < SF_AXES; axis++) {
        int zeros = zeros_before(&gather->axes[axis], &layer->in->box, axis, &merged->in->box);
        if (zeros < 0)
            return false;
        merged->slide[axis].pad += zeros;
    }
    return true;
}

/* ---- After a convolution ---- */

/* Whether each channel is a channel of the operand. */
static bool only_picks(const sf_layer *layer) {
    const sf_axis *table = &layer->gather.axes[SF_C];
    if (!gathers_channels(layer))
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

/* Whether a layer is only split into parts, each of which had better be a convolution of its own.
 */
static bool is_split(const sf_fusion *fusion, int index) {
    enum { FARTHEST_READER = 256 };
    int64_t channels = 0;
    int readers = fusion->readers[index];
    bool costs = false;
    for (int i = index + 1; readers && i < SF_MIN(index + FARTHEST_READER, fusion->count); i++) {
        const sf_layer *reader = &fusion->layers[i];
        if (!fusion->readers[i] || !only_picks(reader) || reader->in->layer != index)
            continue;
        channels += reader->size[SF_C];
        costs |= !is_free(reader);
        readers--;
    }
    return !readers && costs && channels <= fusion->layers[index].size[SF_C];
}

/* The formula of a convolution, for the channels that `table` picks. */
static bool pick_terms(sf_fusion *fusion, const sf_axis *table, sf_layer *conv) {
    const int count = conv->formula.count;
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

bool sf_fold_mix_after(sf_fusion *fusion, const sf_layer *layer, sf_layer *merged) {
    sf_layer conv;
    if (!is_mix(fusion, layer) || !sf_crop_sums(fusion, layer->in, &conv) || !sf_is_dense(&conv) ||
        sf_phases(&conv) > 1 || conv.operand_count > 1 ||
        (conv.formula.count && !only_picks(layer)) ||
        (fusion->readers[layer->in->layer] > 1 && !is_split(fusion, layer->in->layer)))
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
    return !conv.formula.count || pick_terms(fusion, &mix.rows, merged);
}
