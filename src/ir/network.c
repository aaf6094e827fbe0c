#include "ir/network.h"

#include <limits.h>
#include <string.h>

#define MAX_ELEMENTS 0x1p46

sfumo_status sf_add_layer(sf_network *network, sf_heap *heap, const sf_layer *layer,
                          sf_operand *result) {
    double elements = 1;
    for (int axis = 0; axis < SF_AXES; axis++)
        elements *= layer->size[axis] > SF_MAX_LENGTH ? MAX_ELEMENTS : layer->size[axis];
    if (elements >= MAX_ELEMENTS)
        return SF_FAIL(SFUMO_BAD_DATA, "its result of %dx%dx%dx%d is too large", layer->size[SF_N],
                       layer->size[SF_C], layer->size[SF_Y], layer->size[SF_X]);
    if (network->count == SF_MAX_LAYERS)
        return SF_FAIL(SFUMO_BAD_DATA, "the network has more than %d layers", SF_MAX_LAYERS);
    sf_layer *layers = sf_heap_grow(heap, network->layers, network->count, sizeof *layers);
    if (!layers)
        return SF_OUT_OF_MEMORY();
    sf_layer *added = &layers[network->count];
    *added = *layer;
    for (int axis = 0; axis < SF_AXES; axis++) {
        added->shuffle.factor[axis] = SF_MAX(added->shuffle.factor[axis], 1);
        if (!added->slide[axis].taps)
            added->slide[axis] = (sf_slide){1, 1, 1, 0};
    }
    added->shuffle.channel_step = SF_MAX(added->shuffle.channel_step, 1);
    network->layers = layers;
    *result = (sf_operand){network->count++, sf_whole(added->size)};
    return SFUMO_OK;
}

/* A convolution that loads keeps its first operand's size, but reads no layer. */
int *sf_count_readers(const sf_network *network, sf_heap *heap) {
    int *readers = sf_heap_new(heap, (size_t)network->count + 1, sizeof *readers);
    for (int i = 0; readers && i < network->count; i++)
        for (int k = network->layers[i].loads; k < network->layers[i].operand_count; k++)
            readers[network->layers[i].in[k].layer]++;
    return readers;
}

sfumo_status sf_prune(sf_network *network, sf_heap *heap) {
    int *places = sf_heap_new(heap, (size_t)network->count + 1, sizeof *places), kept = 0;
    if (!places)
        return SF_OUT_OF_MEMORY();
    for (int i = network->count - 1; i >= 0; i--) {
        const sf_layer *layer = &network->layers[i];
        places[i] |= i == network->count - 1;
        for (int k = layer->loads; places[i] && k < layer->operand_count; k++)
            places[layer->in[k].layer] = true;
    }
    for (int i = 0; i < network->count; i++) {
        if (!places[i])
            continue;
        sf_layer *layer = memmove(&network->layers[kept], &network->layers[i], sizeof *layer);
        places[i] = kept++;
        for (int k = layer->loads; k < layer->operand_count; k++)
            layer->in[k].layer = places[layer->in[k].layer];
    }
    network->count = kept;
    return SFUMO_OK;
}

typedef struct range {
    int64_t first, last;
} range;

static int64_t floor_div(int64_t n, int64_t divisor) {
    return (n - sf_mod(n, divisor)) / divisor;
}

/* The positions of a convolution whose phases cover these outputs. */
static range unshuffled(const sf_layer *layer, int axis, range outputs) {
    int factor = layer->shuffle.factor[axis], crop = layer->shuffle.crop[axis];
    return (range){floor_div(outputs.first + crop, factor), floor_div(outputs.last + crop, factor)};
}

static range under_taps(const sf_slide *slide, range at) {
    return (range){at.first * slide->stride - slide->pad,
                   at.last * slide->stride - slide->pad + sf_extent(slide) - 1};
}

static range under_spans(const sf_axis *axis, range at) {
    range found = {INT_MAX, 0};
    for (const sf_span *span = axis->spans + at.first; span <= axis->spans + at.last; span++)
        if (span->count)
            found = (range){SF_MIN(found.first, span->first),
                            SF_MAX(found.last, span->first + span->count - 1)};
    return found;
}

static range needed_along(const sf_layer *layer, int operand, const sf_bounds *box, int axis) {
    const range all = {0, INT_MAX};
    int along = layer->kind == SF_GATHER ? sf_gathered_axis(&layer->gather, axis) : axis;
    range at = {box->from[along], box->from[along] + box->size[along] - 1};
    if (axis == SF_C)
        return all;
    switch (layer->kind) {
    case SF_CONV:
    case SF_CASCADE:
    case SF_POOL:
        if (operand)
            return axis == SF_N ? at : (range){at.first / layer->repeat, at.last / layer->repeat};
        return under_taps(&layer->slide[axis], unshuffled(layer, axis, at));
    case SF_GATHER:
        return layer->gather.axes[along].spans ? under_spans(&layer->gather.axes[along], at) : at;
    case SF_WINDOW_ATTENTION:
    case SF_CHANNEL_ATTENTION:
        if (axis != SF_N)
            sf_widen_to_windows(&layer->attention, axis == SF_Y, &at.first, &at.last);
        return at;
    case SF_MEAN: return axis == SF_N ? at : all;
    default: return at;
    }
}

sf_bounds sf_needed(const sf_layer *layer, int operand, const sf_bounds *box) {
    if (sf_is_tensor_layer(layer))
        return sf_needed_by_tensor_layer(layer, operand, box);
    sf_bounds needed;
    for (int axis = 0; axis < SF_AXES; axis++) {
        range at = needed_along(layer, operand, box, axis);
        int last = layer->in[operand].box.size[axis] - 1;
        needed.from[axis] = (int)sf_clamp(at.first, 0, last);
        needed.size[axis] = (int)sf_clamp(at.last, needed.from[axis], last) - needed.from[axis] + 1;
    }
    return needed;
}

sf_sweep sf_sweep_along(const sf_layer *layer, const sf_layer_launch *launch, int axis) {
    int from = launch->out.from[axis];
    range at = unshuffled(layer, axis, (range){from, from + launch->out.size[axis] - 1});
    return (sf_sweep){(int)(at.last - at.first + 1),
                      (int)under_taps(&layer->slide[axis], at).first - launch->in->from[axis],
                      (int)at.first * layer->shuffle.factor[axis] - layer->shuffle.crop[axis] -
                          from};
}

/* The output of the weights that a sum stands for, or -1. */
static int output_of(const sf_layer *conv, int pitch, int sum) {
    int phase = sum / pitch, channel = sum % pitch;
    if (phase >= sf_phases(conv) || channel >= conv->size[SF_C])
        return -1;
    return phase * conv->shuffle.phase_step + channel * conv->shuffle.channel_step;
}

/* The transposed convolution's tap that a phase takes at `tap`, or -1. */
static int transposed_tap(const sf_layer *conv, int axis, int phase, int tap) {
    int at = phase + (conv->slide[axis].taps - 1 - tap) * conv->shuffle.factor[axis];
    int dilation = conv->weights.dilation[axis];
    return at % dilation || at / dilation >= conv->weights.taps[axis] ? -1 : at / dilation;
}

float sf_weight(const sf_layer *conv, int pitch, int sum, int input, int y, int x) {
    const sf_weights *weights = &conv->weights;
    int output = output_of(conv, pitch, sum);
    if (output < 0 || y >= conv->slide[SF_Y].taps || x >= conv->slide[SF_X].taps)
        return 0;
    float scale = conv->map.scale ? conv->map.scale[output] : 1;
    if (!weights->data)
        return output == input ? scale : 0;
    int inputs = sf_inputs(conv) / weights->groups, outputs = weights->outputs / weights->groups;
    if (input / inputs != output / outputs)
        return 0;
    if (weights->transposed) { /* here it is the inputs that run through all the groups */
        int across = conv->shuffle.factor[SF_X];
        y = transposed_tap(conv, SF_Y, sum / pitch / across, y);
        x = transposed_tap(conv, SF_X, sum / pitch % across, x);
        output %= outputs;
    } else {
        input %= inputs;
    }
    const int64_t *strides = weights->strides;
    return y < 0 || x < 0 ? 0
                          : scale * weights->data[output * strides[SF_N] + input * strides[SF_C] +
                                                  y * strides[SF_Y] + x * strides[SF_X]];
}

float sf_term_of_sum(const sf_layer *conv, const float *terms, int pitch, int sum) {
    int output = output_of(conv, pitch, sum);
    return terms && output >= 0 ? terms[output] : 0;
}

uint64_t sf_conv_digest(const sf_layer *conv, int pitch) {
    const sf_weights *weights = &conv->weights;
    const int sizes[] = {pitch,
                         sf_inputs(conv),
                         conv->size[SF_C],
                         weights->groups,
                         weights->dilation[SF_Y],
                         weights->dilation[SF_X],
                         conv->slide[SF_Y].taps,
                         conv->slide[SF_X].taps,
                         conv->shuffle.factor[SF_Y],
                         conv->shuffle.factor[SF_X],
                         conv->shuffle.phase_step,
                         conv->shuffle.channel_step};
    uint64_t digest = sf_hash(weights->digest, sizes, sizeof sizes);
    int count = conv->kind == SF_FORMULA ? conv->size[SF_C] : weights->outputs;
    for (int i = -2; i < conv->formula.count; i++) {
        const float *terms = i == -2   ? conv->map.scale
                             : i == -1 ? conv->map.offset
                                       : conv->formula.steps[i].terms;
        if (terms)
            digest = sf_hash(sf_hash(digest, &i, sizeof i), terms, (size_t)count * sizeof *terms);
    }
    return digest;
}

void sf_unravel(int64_t index, const int size[SF_AXES], int at[SF_AXES]) {
    for (int axis = SF_AXES - 1; axis >= 0; index /= size[axis--])
        at[axis] = (int)(index % size[axis]);
}

const char *sf_layer_kind_name(sf_layer_kind kind) {
    static const char *const names[SF_LAYER_KINDS] = {"load",
                                                      "store",
                                                      "conv",
                                                      "pool",
                                                      "mean",
                                                      "pointwise",
                                                      "join",
                                                      "gather",
                                                      "rearrange",
                                                      "layer_norm",
                                                      "window_attention",
                                                      "channel_attention",
                                                      "reduce",
                                                      "matmul",
                                                      "sample",
                                                      "cascade"};
    return names[kind];
}

/* Each link counts as many positions as the last. */
static double cascade_flops(const sf_layer *layer, const int size[SF_AXES]) {
    const sf_layer *last = &layer->cascade.links[layer->cascade.count - 1];
    double flops = sf_layer_flops(last, size);
    for (const sf_layer *link = layer->cascade.links; link < last; link++)
        flops +=
            sf_layer_flops(link, (int[]){size[SF_N], link->size[SF_C], size[SF_Y], size[SF_X]}) /
            sf_phases(last);
    return flops;
}

double sf_layer_flops(const sf_layer *layer, const int size[SF_AXES]) {
    double results = (double)sf_volume(size);
    switch (layer->kind) {
    case SF_CONV: return 2 * results * sf_taps(layer) * sf_inputs(layer) / layer->weights.groups;
    case SF_CASCADE: return cascade_flops(layer, size);
    case SF_POOL: return 2 * results * sf_taps(layer);
    case SF_LAYER_NORM: return 6 * results;
    case SF_WINDOW_ATTENTION: return 4 * results * (double)sf_key_count(&layer->attention);
    case SF_CHANNEL_ATTENTION: return 4 * results * layer->attention.depth;
    case SF_FORMULA: return results;
    default: return sf_tensor_layer_flops(layer, size);
    }
}

bool sf_has_layer(const sf_network *network, sf_layer_kind kind) {
    for (int i = 0; i < network->count; i++)
        if (network->layers[i].kind == kind)
            return true;
    return false;
}
