/* OmniSR (Wang et al., 2023): each block attends between pixels and between channels, first within
 * windows, and then across them. */
#include "models/architectures/transformer.h"

enum { HEADS = 4, USUAL_WINDOW = 8 };

#define FIRST_TABLE "residual_layer.0.residual_layer.0.layer.2.fn.rel_pos_bias.weight"
#define MAP_EPSILON 1e-6f /* of the normalisations before convolutions */

static const sf_conv_form linear = {1, .unbiased = true};
static const sf_conv_form depthwise = {3, .depthwise = true, .unbiased = true};

/* Each of these four takes the name of a layer of a block, and adds its result to `x`. */

static sf_features bottleneck(sf_features x, const char *name) {
    sf_features inner = sf_activate(sf_linear(x, "%s.fn.0", name), "Gelu");
    inner = sf_activate(sf_depthwise(inner, "%s.fn.2", name), "Gelu");
    sf_features gate =
        sf_conv_as(sf_activate(inner, "GlobalAveragePool"), linear, "%s.fn.4.gate.1", name);
    gate = sf_activate(sf_conv_as(sf_silu(gate), linear, "%s.fn.4.gate.3", name), "Sigmoid");
    return sf_plus(sf_linear(sf_times(inner, gate), "%s.fn.5", name), x);
}

static sf_features feed_forward(sf_features x, const char *name) {
    sf_features both = sf_normalise(x, MAP_EPSILON, "%s.norm", name);
    both = sf_conv_as(sf_conv_as(both, linear, "%s.fn.project_in", name), depthwise, "%s.fn.dwconv",
                      name);
    int half = both.channels / 2;
    sf_features gated = sf_times(sf_activate(sf_part(both, 0, half), "Gelu"),
                                 sf_part(both, half, both.channels - half));
    return sf_plus(sf_conv_as(gated, linear, "%s.fn.project_out", name), x);
}

static sf_features between_pixels(sf_features x, const char *name, int side, bool across) {
    const sf_array *bias = NULL;
    if (sf_has(x.net, FIRST_TABLE)) {
        sf_table_order order = sf_centred_order(side, side);
        const sf_array *table =
            SF_TAKE(x.net, name, "fn.rel_pos_bias.weight", sf_table_length(&order), SF_ANY);
        bias = sf_position_bias(x.net, 1, &table, &order);
    }
    sf_features qkv =
        sf_conv_as(sf_normalise(x, SF_EPSILON, "%s.norm", name), linear, "%s.fn.to_qkv", name);
    sf_features attended = sf_attend_in_windows(qkv, HEADS, bias, side, side);
    SF_SET(x, "grid", across);
    return sf_plus(sf_conv_as(attended, linear, "%s.fn.to_out.0", name), x);
}

static sf_features between_channels(sf_features x, const char *name, int side, bool across) {
    sf_features qkv =
        sf_conv_as(sf_normalise(x, MAP_EPSILON, "%s.norm", name), linear, "%s.fn.qkv", name);
    qkv = sf_conv_as(qkv, depthwise, "%s.fn.qkv_dwconv", name);
    sf_features attended = sf_attend_to_channels(qkv, sf_name(x.net, "%s.fn", name));
    SF_SET(x, "window", side, side);
    SF_SET(x, "grid", across);
    return sf_plus(sf_conv_as(attended, linear, "%s.fn.project_out", name), x);
}

static sf_features block(sf_features x, const char *name, int side) {
    x = bottleneck(x, sf_name(x.net, "%s.0", name));
    for (int across = 0, at = 2; across < 2; across++, at += 6) {
        x = between_pixels(x, sf_name(x.net, "%s.%d", name, at), side, across);
        x = feed_forward(x, sf_name(x.net, "%s.%d", name, at + 2));
        x = between_channels(x, sf_name(x.net, "%s.%d", name, at + 3), side, across);
        x = feed_forward(x, sf_name(x.net, "%s.%d", name, at + 4));
    }
    return x;
}

/* Weighs each value by what a far coarser map shows around it. */
static sf_features gate_by_surroundings(sf_features x, const char *name) {
    const sf_features fine = sf_linear(x, "%s.conv1", name);
    sf_features coarse = sf_conv_as(fine, (sf_conv_form){3, 2, .unpadded = true}, "%s.conv2", name);
    coarse = sf_activate(coarse, "MaxPool");
    SF_SET(x, "kernel_shape", 7, 7);
    SF_SET(x, "strides", 3, 3);
    coarse = sf_expect_channels(sf_conv(coarse, "%s.conv3", name), fine.channels);
    coarse = SF_OPERATE(coarse, "Resize", coarse.wire, SF_ABSENT, SF_ABSENT,
                        sf_activate(fine, "Shape").wire);
    SF_SET_TEXT(x, "mode", "linear");
    sf_features gate =
        sf_linear(sf_plus(sf_linear(fine, "%s.conv_f", name), coarse), "%s.conv4", name);
    return sf_times(x, sf_activate(gate, "Sigmoid"));
}

sf_features sf_omnisr(sf_assembly *net) {
    int side = sf_has(net, FIRST_TABLE) ? sf_window_of_table(net, FIRST_TABLE) : USUAL_WINDOW;
    const sf_conv_form conv = {3, .unbiased = !sf_has(net, "input.bias")};
    const sf_features picture = sf_picture(net, sf_length_of(net, 1, "input.weight"));
    sf_features x = sf_pad_to(sf_grow_picture(picture, 16, 1), "constant", side, 0);
    const sf_features shallow = x = sf_conv_as(x, conv, "input");
    int blocks = 0;
    for (int group = 0; sf_has(net, "residual_layer.%d.esa.conv1.weight", group); group++) {
        const char *layers = sf_name(net, "residual_layer.%d.residual_layer", group);
        sf_features branch = x;
        int place = 0;
        for (; sf_has(net, "%s.%d.layer.0.fn.0.weight", layers, place); place++, blocks++)
            branch = block(branch, sf_name(net, "%s.%d.layer", layers, place), side);
        branch = sf_conv_as(branch, (sf_conv_form){1, .unbiased = conv.unbiased}, "%s.%d", layers,
                            place);
        x = gate_by_surroundings(sf_plus(branch, x), sf_name(net, "residual_layer.%d.esa", group));
    }
    sf_describe_trunk(x, "OmniSR", blocks, "block");
    x = sf_plus(sf_conv_as(x, conv, "output"), shallow);
    return sf_shuffle_to(sf_conv_as(x, conv, "up.0"), picture.channels);
}
