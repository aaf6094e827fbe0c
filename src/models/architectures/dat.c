/* DAT (Chen et al., 2023): attention in oblong windows and attention between channels take turns.
 * Each has a depthwise convolution beside it, and the two gate each other. */
#include <math.h>

#include "models/architectures/transformer.h"

#define FIRST "layers.0.blocks.0.attn"

/* ---- Position biases, which a perceptron makes of each distance in a window ---- */

/* These two take a row for each distance. */
static sf_array *project(sf_assembly *net, const sf_array *rows, const char *name, int outputs) {
    int64_t inputs = rows ? rows->shape[1] : 0;
    const sf_array *weights = SF_TAKE(net, name, "weight", outputs, inputs);
    const sf_array *bias = SF_TAKE(net, name, "bias", outputs);
    sf_array *result = rows ? SF_NEW_WEIGHTS(net, *rows->shape, outputs) : NULL;
    for (int64_t at = 0; result && at < result->count; at++) {
        float sum = bias->reals[at % outputs];
        for (int64_t i = 0; i < inputs; i++)
            sum +=
                weights->reals[at % outputs * inputs + i] * rows->reals[at / outputs * inputs + i];
        result->reals[at] = sum;
    }
    return result;
}

static void normalise_and_rectify(sf_assembly *net, sf_array *rows, const char *name) {
    int64_t width = rows ? rows->shape[1] : 0;
    const sf_array *scale = SF_TAKE(net, name, "weight", width);
    const sf_array *offset = SF_TAKE(net, name, "bias", width);
    for (int64_t first = 0; rows && offset && first < rows->count; first += width) {
        float *row = rows->reals + first;
        double mean = 0, variance = 0;
        for (int64_t i = 0; i < width; i++)
            mean += (double)row[i] / (double)width;
        for (int64_t i = 0; i < width; i++)
            variance += (row[i] - mean) * (row[i] - mean) / (double)width;
        double gain = 1 / sqrt(variance + SF_EPSILON);
        for (int64_t i = 0; i < width; i++)
            row[i] = fmaxf((float)((row[i] - mean) * gain) * scale->reals[i] + offset->reals[i], 0);
    }
}

static const sf_array *make_table(sf_features x, const char *name, const sf_table_order *order) {
    sf_assembly *net = x.net;
    int width = x.channels / 32, heads = sf_length_of(net, 0, "%s.pos.pos3.2.bias", name);
    const sf_array *distances = SF_TAKE(net, name, "rpe_biases", sf_table_length(order), 2);
    sf_array *rows = project(net, distances, sf_name(net, "%s.pos.pos_proj", name), width);
    for (int layer = 1; layer <= 3; layer++) {
        normalise_and_rectify(net, rows, sf_name(net, "%s.pos.pos%d.0", name, layer));
        rows = project(net, rows, sf_name(net, "%s.pos.pos%d.2", name, layer),
                       layer < 3 ? width : heads);
    }
    if (rows)
        sf_seal_array(rows);
    return rows;
}

/* ---- Blocks ---- */

/* Half of the heads have the window upright, and half have it on its side. */
static sf_features attend_in_windows(sf_features x, sf_features qkv, const sf_frame *frame,
                                     const char *name, bool shifts) {
    int rows = frame->rows, columns = frame->columns, longer = SF_MAX(rows, columns);
    const sf_table_order orders[] = {sf_centred_order(rows, columns),
                                     sf_centred_order(columns, rows)};
    const sf_array *tables[2];
    for (int half = 0; half < 2; half++)
        tables[half] = make_table(x, sf_name(x.net, "%s.attns.%d", name, half), &orders[half]);
    if (tables[0] && tables[1] && tables[0]->count != tables[1]->count)
        SF_REJECT(x.net, "the halves of '%s' differ in their heads", name);
    x = sf_attend_in_windows(qkv, 1, sf_position_bias(x.net, 2, tables, orders), rows, columns);
    SF_SET(x, "crossed", 1);
    SF_SET(x, "multiple", longer, longer);
    if (shifts)
        SF_SET(x, "shift", rows / 2, columns / 2);
    return x;
}

/* What follows layer `before` of a sequence. */
static sf_features normalise_batch_and_bend(sf_features x, const char *sequence, int before) {
    static const char *const leaves[] = {"weight", "bias", "running_mean", "running_var"};
    const char *name = sf_name(x.net, "%s.%d", sequence, before + 1);
    int wires[1 + SF_COUNT(leaves)] = {x.wire};
    for (int i = 0; i < SF_COUNT(leaves); i++)
        wires[1 + i] = SF_WIRE(x, SF_TAKE(x.net, name, leaves[i], x.channels));
    return sf_activate(sf_operate(x, "BatchNormalization", SF_COUNT(wires), wires), "Gelu");
}

static sf_features gate(sf_features x, const char *sequence, int first) {
    x = normalise_batch_and_bend(sf_linear(x, "%s.%d", sequence, first), sequence, first);
    return sf_activate(sf_linear(x, "%s.%d", sequence, first + 3), "Sigmoid");
}

static sf_features attention(sf_features x, const sf_frame *frame, const char *name, int group,
                             int place) {
    sf_assembly *net = x.net;
    sf_features qkv =
        sf_expect_channels(sf_conv_as(x, frame->qkv, "%s.qkv", name), INT64_C(3) * x.channels);
    sf_features attended =
        place % 2 ? sf_attend_to_channels(qkv, name)
                  : attend_in_windows(x, qkv, frame, name, place % 4 == (group % 2 ? 0 : 2));
    sf_features local = sf_depthwise(sf_part(qkv, 2 * x.channels, x.channels), "%s.dwconv.0", name);
    local = normalise_batch_and_bend(local, sf_name(net, "%s.dwconv", name), 0);

    sf_features of_pixels = place % 2 ? local : attended,
                of_channels = place % 2 ? attended : local;
    sf_features by_pixel = gate(of_pixels, sf_name(net, "%s.spatial_interaction", name), 0);
    sf_features by_channel = gate(sf_activate(of_channels, "GlobalAveragePool"),
                                  sf_name(net, "%s.channel_interaction", name), 1);
    x = sf_plus(sf_times(of_pixels, by_channel), sf_times(of_channels, by_pixel));
    return sf_linear(x, "%s.proj", name);
}

static sf_features block(sf_features x, const sf_frame *frame, const char *name, int group,
                         int place) {
    sf_features normal = sf_normalise(x, SF_EPSILON, "%s.norm1", name);
    x = sf_plus(attention(normal, frame, sf_name(x.net, "%s.attn", name), group, place), x);

    normal = sf_normalise(x, SF_EPSILON, "%s.norm2", name);
    sf_features hidden = sf_activate(sf_linear(normal, "%s.ffn.fc1", name), "Gelu");
    int half = hidden.channels / 2;
    sf_features gates = sf_part(hidden, half, hidden.channels - half);
    gates = sf_depthwise(sf_normalise(gates, SF_EPSILON, "%s.ffn.sg.norm", name), "%s.ffn.sg.conv",
                         name);
    return sf_plus(sf_linear(sf_times(sf_part(hidden, 0, half), gates), "%s.ffn.fc2", name), x);
}

sf_features sf_dat(sf_assembly *net) {
    sf_frame frame = {"DAT",
                      "conv_first",
                      "before_RG.1",
                      "blocks",
                      .range = 1,
                      .fold = 1,
                      .qkv = {1, .unbiased = !sf_has(net, FIRST ".qkv.bias")},
                      .block = block};
    const sf_array *distances = SF_TAKE(net, FIRST ".attns.0", "rpe_biases", SF_ANY, 2);
    if (distances) { /* the last is from corner to corner */
        const float *longest = distances->reals + distances->count - 2;
        frame.rows = sf_check_window(net, FIRST, longest[0] + 1);
        frame.columns = sf_check_window(net, FIRST, longest[1] + 1);
    }
    sf_features x = sf_picture(net, sf_length_of(net, 1, "conv_first.weight"));
    return sf_run_frame(sf_grow_picture(x, 16, 1), &frame);
}
