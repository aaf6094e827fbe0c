/* SwinIR (Liang et al., 2021): attention in square windows, which shift from block to block. */
#include "models/architectures/transformer.h"

#define FIRST "layers.0.residual_group.blocks.0.attn"

sf_features sf_swin_attention(sf_features x, const sf_frame *frame, const char *module, int place) {
    int side = frame->rows;
    sf_table_order order = sf_centred_order(side, side);
    const sf_array *table =
        SF_TAKE(x.net, module, "relative_position_bias_table", sf_table_length(&order), SF_ANY);
    const sf_array *bias = sf_position_bias(x.net, 1, &table, &order);
    x = sf_attend_in_windows(sf_conv_as(x, frame->qkv, "%s.qkv", module), 1, bias, side, side);
    if (place % 2)
        SF_SET(x, "shift", side / 2, side / 2);
    return sf_linear(x, "%s.proj", module);
}

sf_features sf_add_perceptron(sf_features x, const char *block) {
    sf_features hidden =
        sf_linear(sf_normalise(x, SF_EPSILON, "%s.norm2", block), "%s.mlp.fc1", block);
    return sf_plus(sf_linear(sf_activate(hidden, "Gelu"), "%s.mlp.fc2", block), x);
}

static sf_features block(sf_features x, const sf_frame *frame, const char *name, int group,
                         int place) {
    (void)group;
    sf_features normal = sf_normalise(x, SF_EPSILON, "%s.norm1", name);
    x = sf_plus(sf_swin_attention(normal, frame, sf_name(x.net, "%s.attn", name), place), x);
    return sf_add_perceptron(x, name);
}

sf_features sf_swinir(sf_assembly *net) {
    bool folds = sf_has(net, "conv_first.1.weight");
    int side = sf_window_of_table(net, FIRST ".relative_position_bias_table");
    sf_frame frame = {"SwinIR",
                      folds ? "conv_first.1" : "conv_first",
                      "patch_embed.norm",
                      "residual_group.blocks",
                      .range =
                          side == 7 ? 255 : 1, /* the JPEG models, which alone have that side */
                      .rows = side,
                      .columns = side,
                      .qkv = {1, .unbiased = !sf_has(net, FIRST ".qkv.bias")},
                      .block = block};
    int inputs = sf_length_of(net, 1, "%s.weight", frame.first_conv);
    int fold = frame.fold = folds ? sf_side_of(net, frame.first_conv, inputs, 3) : 1;
    sf_features x = sf_grow_picture(sf_picture(net, inputs / (fold * fold)), 16, fold * fold);
    return sf_run_frame(sf_pad_to(x, "reflect", side * fold, 0), &frame);
}
