/* HAT (Chen et al., 2023): SwinIR with convolutions beside each attention, and at the end of each
 * group, an attention whose keys reach into the neighbouring windows. */
#include <math.h>

#include "models/architectures/transformer.h"

#define FIRST "layers.0.residual_group.blocks.0.attn"
#define CONV_WEIGHT 0.01f /* which no file records */

static sf_features convolutions(sf_features x, const char *name) {
    x = sf_conv(sf_activate(sf_conv(x, "%s.0", name), "Gelu"), "%s.2", name);
    sf_features gate = sf_linear(sf_activate(x, "GlobalAveragePool"), "%s.3.attention.1", name);
    gate = sf_activate(sf_linear(sf_activate(gate, "Relu"), "%s.3.attention.3", name), "Sigmoid");
    return sf_times(x, sf_with_number(gate, "Mul", CONV_WEIGHT));
}

static sf_features block(sf_features x, const sf_frame *frame, const char *name, int group,
                         int place) {
    (void)group;
    sf_features normal = sf_normalise(x, SF_EPSILON, "%s.norm1", name);
    sf_features local = convolutions(normal, sf_name(x.net, "%s.conv_block.cab", name));
    sf_features attended = sf_swin_attention(normal, frame, sf_name(x.net, "%s.attn", name), place);
    return sf_add_perceptron(sf_plus(sf_plus(local, x), attended), name);
}

static sf_features overlap(sf_features x, const sf_frame *frame, const char *group) {
    sf_assembly *net = x.net;
    const char *name = sf_name(net, "%s.residual_group.overlap_attn", group);
    int side = frame->rows;
    int length = sf_length_of(net, 0, "%s.relative_position_bias_table", name);
    int keys = sf_check_window(net, name, sqrt(length) + 1 - side);
    if (keys < side || (keys - side) % 2)
        SF_REJECT(net, "'%s' cannot centre %d keys on a window of %d", name, keys, side);

    /* Its authors count from an odd origin, which puts most entries before the table's start. */
    sf_table_order order = {side, side, keys - side, (side - keys + 1) * (side + keys), -1};
    const sf_array *table = SF_TAKE(net, name, "relative_position_bias_table", length, SF_ANY);
    const sf_array *bias = sf_position_bias(net, 1, &table, &order);
    sf_features qkv =
        sf_conv_as(sf_normalise(x, SF_EPSILON, "%s.norm1", name), frame->qkv, "%s.qkv", name);
    sf_features attended = sf_attend_in_windows(qkv, 1, bias, side, side);
    SF_SET(x, "key_window", keys, keys);
    return sf_add_perceptron(sf_plus(sf_linear(attended, "%s.proj", name), x), name);
}

sf_features sf_hat(sf_assembly *net) {
    int side = sf_window_of_table(net, FIRST ".relative_position_bias_table");
    sf_frame frame = {"HAT",
                      "conv_first",
                      sf_has(net, "patch_embed.norm.weight") ? "patch_embed.norm" : NULL,
                      "residual_group.blocks",
                      .range = 1,
                      .fold = 1,
                      .rows = side,
                      .columns = side,
                      .qkv = {1, .unbiased = !sf_has(net, FIRST ".qkv.bias")},
                      .may_lack_convs = true,
                      .block = block,
                      .end_group = overlap};
    sf_features x = sf_picture(net, sf_length_of(net, 1, "conv_first.weight"));
    return sf_run_frame(sf_pad_to(sf_grow_picture(x, 16, 1), "reflect", side, 0), &frame);
}
