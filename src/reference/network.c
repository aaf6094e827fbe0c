/* Layers, unfused and one element at a time. A plane is one channel here, and sums are in double.
 */
#include <math.h>
#include <string.h>

#include "reference/reference.h"

/* `at` counts from the operand's corner. */
static double read_at(const sf_patch *in, const int at[SF_AXES]) {
    return sf_load(in->type, sf_patch_at(in, at[SF_N] - in->from[SF_N], at[SF_C],
                                         at[SF_Y] - in->from[SF_Y], at[SF_X] - in->from[SF_X]));
}

static double load(const sf_layer *layer, const sf_patch *in, int at[SF_AXES]) {
    for (int axis = SF_Y; axis <= SF_X; axis++)
        at[axis] = sf_loaded_index(&layer->load, axis, at[axis], in->size[axis]);
    return read_at(in, at) * layer->load.scale + layer->load.offsets[at[SF_C] % SF_LOADED_CHANNELS];
}

static int tap_position(const sf_layer *layer, int axis, int at, int tap) {
    const sf_slide *slide = &layer->slide[axis];
    return at * slide->stride + tap * slide->dilation - slide->pad;
}

static bool is_within(int at, int first, int end) {
    return at >= first && at < end;
}

/* The first channel under a tap, or NULL in the padding. */
static const char *under_tap(const sf_layer *layer, const sf_patch *in, const int at[SF_AXES],
                             int j, int i) {
    int y = tap_position(layer, SF_Y, at[SF_Y], j), x = tap_position(layer, SF_X, at[SF_X], i);
    const int *size = layer->in->box.size;
    if (!is_within(y, 0, size[SF_Y]) || !is_within(x, 0, size[SF_X]))
        return NULL;
    return sf_patch_at(in, at[SF_N] - in->from[SF_N], 0, y - in->from[SF_Y], x - in->from[SF_X]);
}

/* In four sums, so that one addition need not wait for the last. */
static double dot(const float *weights, const char *pixel, int64_t stride, int count) {
    double sums[4] = {0};
    int at = 0;
    for (; at + SF_COUNT(sums) <= count; at += SF_COUNT(sums))
        for (int i = 0; i < SF_COUNT(sums); i++)
            sums[i] += (double)weights[at + i] * *(const float *)(pixel + (at + i) * stride);
    for (; at < count; at++)
        *sums += (double)weights[at] * *(const float *)(pixel + at * stride);
    return sums[0] + sums[1] + sums[2] + sums[3];
}

static double convolve(const sf_layer *layer, const sf_patch *in, const float *weights,
                       int at[SF_AXES]) {
    int phase = 0, inputs = sf_inputs(layer);
    for (int axis = SF_Y; axis <= SF_X; axis++) {
        int factor = layer->shuffle.factor[axis], uncropped = at[axis] + layer->shuffle.crop[axis];
        phase = phase * factor + uncropped % factor;
        at[axis] = uncropped / factor;
    }
    int index = phase * layer->size[SF_C] + at[SF_C];
    double sum = sf_term_of_sum(layer, layer->map.offset, layer->size[SF_C], index);
    weights += (ptrdiff_t)index * sf_taps(layer) * inputs;
    for (int j = 0; j < layer->slide[SF_Y].taps; j++) {
        for (int i = 0; i < layer->slide[SF_X].taps; i++, weights += inputs) {
            const char *pixel = under_tap(layer, in, at, j, i);
            sum += pixel ? dot(weights, pixel, in->stride[SF_C], inputs) : 0;
        }
    }
    return sum;
}

static double pool(const sf_layer *layer, const sf_patch *in, const int at[SF_AXES]) {
    const sf_pool_spec *pool = &layer->pool;
    double sum = 0, largest = -INFINITY, counted = 0;
    for (int j = 0; j < layer->slide[SF_Y].taps; j++) {
        for (int i = 0; i < layer->slide[SF_X].taps; i++) {
            counted += is_within(tap_position(layer, SF_Y, at[SF_Y], j), pool->counted[SF_Y][0],
                                 pool->counted[SF_Y][1]) &&
                       is_within(tap_position(layer, SF_X, at[SF_X], i), pool->counted[SF_X][0],
                                 pool->counted[SF_X][1]);
            const char *pixel = under_tap(layer, in, at, j, i);
            if (!pixel)
                continue;
            double value = *(const float *)(pixel + at[SF_C] * in->stride[SF_C]);
            largest = fmax(largest, value);
            sum += value * (pool->kind == SF_WEIGHTED
                                ? sf_weight(layer, layer->size[SF_C], at[SF_C], at[SF_C], j, i)
                                : 1);
        }
    }
    return pool->kind == SF_LARGEST   ? largest
           : pool->kind == SF_AVERAGE ? sum / fmax(counted, 1)
                                      : sum;
}

static double mean(const sf_layer *layer, const sf_layer_launch *launch, const int at[SF_AXES]) {
    const sf_patch *in = launch->in;
    int n = at[SF_N] - in->from[SF_N];
    double *sum = (double *)sf_patch_at(&launch->in[1], 0, 0, 0, 0) +
                  (ptrdiff_t)n * layer->size[SF_C] + at[SF_C];
    if (!in->from[SF_Y] && !in->from[SF_X])
        *sum = 0;
    for (int y = 0; y < in->size[SF_Y]; y++)
        for (int x = 0; x < in->size[SF_X]; x++)
            *sum += *(const float *)sf_patch_at(in, n, at[SF_C], y, x);
    return *sum / layer->in->box.size[SF_Y] / layer->in->box.size[SF_X];
}

static double pointwise(const sf_layer *layer, const sf_patch *in, const int at[SF_AXES]) {
    double operands[SF_MAX_OPERANDS] = {0};
    for (int k = 0; k < layer->operand_count; k++) {
        int there[SF_AXES];
        for (int axis = 0; axis < SF_AXES; axis++)
            there[axis] = layer->in[k].box.size[axis] > 1 ? at[axis] : 0;
        operands[k] = read_at(&in[k], there);
    }
    return sf_formula_value(&layer->formula, at[SF_C], operands);
}

static double gather(const sf_layer *layer, const sf_patch *in, const int at[SF_AXES]) {
    int counts[SF_AXES], tap[SF_AXES], there[SF_AXES];
    const sf_axis *axes = layer->gather.axes;
    for (int axis = 0; axis < SF_AXES; axis++)
        counts[axis] = axes[axis].spans ? axes[axis].spans[at[axis]].count : 1;
    double sum = 0;
    for (int64_t n = 0; n < sf_volume(counts); n++) {
        double weight = 1;
        sf_unravel(n, counts, tap);
        for (int axis = 0; axis < SF_AXES; axis++) {
            const sf_axis *table = &axes[axis];
            there[sf_gathered_axis(&layer->gather, axis)] =
                table->spans ? table->spans[at[axis]].first + tap[axis] : at[axis];
            weight *=
                table->spans ? table->weights[(ptrdiff_t)at[axis] * table->taps + tap[axis]] : 1;
        }
        sum += weight * read_at(in, there);
    }
    return sf_volume(counts) ? sum : layer->gather.fill;
}

static double element_of(const sf_step *step, const sf_layer_launch *launch, int at[SF_AXES]) {
    const sf_layer *layer = step->layer;
    const sf_patch *in = launch->in;
    switch (layer->kind) {
    case SF_LOAD: return load(layer, in, at);
    case SF_STORE: return read_at(in, at) * layer->store_scale;
    case SF_CONV: return convolve(layer, in, step->constant->bytes.data, at);
    case SF_POOL: return pool(layer, in, at);
    case SF_MEAN: return mean(layer, launch, at);
    case SF_FORMULA: return pointwise(layer, in, at);
    case SF_GATHER: return gather(layer, in, at);
    default:
        if (at[SF_C] >= in->size[SF_C])
            at[SF_C] -= in++->size[SF_C];
        return read_at(in, at);
    }
}

sfumo_status sf_define_layer(sfumo_device *device, const sf_step *step,
                             const sf_layer_launch *launch) {
    (void)device;
    if (sf_is_transformer_layer(step->layer))
        return sf_define_attention(step->layer, launch);
    if (sf_is_tensor_layer(step->layer)) {
        sf_define_tensor_layer(step->layer, launch);
        return SFUMO_OK;
    }
    const sf_patch *out = &launch->out;
    for (int n = 0; n < out->size[SF_N]; n++)
        for (int y = 0; y < out->size[SF_Y]; y++)
            for (int x = 0; x < out->size[SF_X]; x++)
                for (int c = 0; c < out->size[SF_C]; c++) {
                    int at[] = {out->from[SF_N] + n, c, out->from[SF_Y] + y, out->from[SF_X] + x};
                    double value = element_of(step, launch, at);
                    if (step->refuses_nan && isnan(value))
                        return SF_MET_NAN();
                    sf_store(out->type, sf_patch_at(out, n, c, y, x), value);
                }
    return SFUMO_OK;
}

/* As [sum][tap][input]. */
static void list_weights(void *bytes, const void *source) {
    const sf_layer *layer = source;
    float *out = bytes;
    for (int sum = 0; sum < sf_phases(layer) * layer->size[SF_C]; sum++)
        for (int y = 0; y < layer->slide[SF_Y].taps; y++)
            for (int x = 0; x < layer->slide[SF_X].taps; x++)
                for (int input = 0; input < sf_inputs(layer); input++)
                    *out++ = sf_weight(layer, layer->size[SF_C], sum, input, y, x);
}

sfumo_status sf_prepare_definition(sfumo_device *device, sf_step *step, sf_heap *heap) {
    (void)heap;
    const sf_layer *layer = step->layer;
    memcpy(step->name, sf_layer_kind_name(layer->kind), strlen(sf_layer_kind_name(layer->kind)));
    if (layer->kind != SF_CONV)
        return SFUMO_OK;
    int64_t count =
        (int64_t)sf_phases(layer) * layer->size[SF_C] * sf_taps(layer) * sf_inputs(layer);
    return sf_use_constant(device, step, sf_conv_digest(layer, layer->size[SF_C]),
                           count * (int64_t)sizeof(float), list_weights, layer);
}
