/* A layer that only pads with zeros, before one that can pad for itself. */
#include "plan/fusion_weights.h"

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
