/* Real-CUGAN: a U-Net that enlarges, and a second that corrects it. No convolution pads, so the
 * picture is mirrored first by as much as they lose. */
#include "models/architectures/assembly.h"

#define SLOPE 0.1f

/* The "pro" models keep black and white away from the ends of their range. */
#define PRO_RANGE 0.7f
#define PRO_BLACK 0.15f

static const sf_conv_form unpadded = {3, .unpadded = true}, halving = {2, 2, .unpadded = true};

static sf_features transposed(sf_features x, int taps, int stride, int pad, const char *name) {
    const sf_array *weights = SF_TAKE(x.net, name, "weight", x.channels, SF_ANY, taps, taps);
    x.name = name;
    x.channels = weights ? (int)weights->shape[1] : 1;
    x.scale *= stride;
    x = SF_OPERATE(x, "ConvTranspose", x.wire, SF_WIRE(x, weights),
                   SF_WIRE(x, SF_TAKE(x.net, name, "bias", x.channels)));
    SF_SET(x, "strides", stride, stride);
    SF_SET(x, "pads", pad, pad, pad, pad);
    return x;
}

/* All pairs but a U-Net's first weigh their channels by the picture's means. */
static sf_features pair(sf_features x, const char *unet, int number) {
    const char *name = sf_name(x.net, "%s.conv%d", unet, number);
    x = sf_leaky(sf_conv_as(x, unpadded, "%s.conv.0", name), SLOPE);
    x = sf_leaky(sf_conv_as(x, unpadded, "%s.conv.2", name), SLOPE);
    if (number == 1)
        return x;
    sf_features gate = sf_linear(sf_activate(x, "GlobalAveragePool"), "%s.seblock.conv1", name);
    gate = sf_linear(sf_activate(gate, "Relu"), "%s.seblock.conv2", name);
    return sf_times(x, sf_activate(gate, "Sigmoid"));
}

/* Pair `level` and all below it, of a U-Net that goes down to pair `deepest`. */
static sf_features descend(sf_features x, const char *unet, int level, int deepest) {
    x = pair(x, unet, level);
    if (level == deepest)
        return x;
    sf_features below = sf_leaky(sf_conv_as(x, halving, "%s.conv%d_down", unet, level), SLOPE);
    below = descend(below, unet, level + 1, deepest);
    int returning = 2 * deepest - level - 1;
    if (returning > deepest)
        below = pair(below, unet, returning);
    below = transposed(below, 2, 2, 0, sf_name(x.net, "%s.conv%d_up", unet, returning));
    return sf_plus(sf_leaky(below, SLOPE), sf_trim(x, returning > deepest ? 16 : 4));
}

static sf_features unet(sf_features x, const char *name, int levels) {
    x = descend(x, name, 1, levels);
    return sf_leaky(sf_conv_as(x, unpadded, "%s.conv%d", name, 2 * levels - 1), SLOPE);
}

sf_features sf_cugan(sf_assembly *net) {
    int inputs = sf_length_of(net, 1, "unet1.conv1.conv.0.weight");
    bool triples = sf_length_of(net, 2, "unet1.conv_bottom.weight") == 5;
    bool shuffles = sf_has(net, "conv_final.weight");
    bool fast = shuffles && sf_length_of(net, 0, "conv_final.weight") == inputs && inputs % 4 == 0;
    bool pro = !fast && sf_take_flag(net, "pro");
    int margin = fast ? 38 : shuffles ? 19 : triples ? 14 : 18;
    net->model->architecture = fast ? "Real-CUGAN, fast" : pro ? "Real-CUGAN, pro" : "Real-CUGAN";

    sf_features x = sf_picture(net, fast ? inputs / 4 : inputs);
    x = fast ? sf_grow_picture(x, 40, 4) : sf_grow_picture(x, 32, 1);
    x = sf_pad_to(x, "reflect", triples ? 4 : 2, margin);
    if (pro)
        x = sf_with_number(sf_with_number(x, "Mul", PRO_RANGE), "Add", PRO_BLACK);
    const sf_features picture = x;
    x = unet(sf_unshuffle(x, fast ? 2 : 1), "unet1", 2);
    x = triples ? transposed(x, 5, 3, 2, "unet1.conv_bottom")
                : transposed(x, 4, 2, 3, "unet1.conv_bottom");
    x = sf_plus(sf_conv_as(unet(x, "unet2", 3), unpadded, "unet2.conv_bottom"), sf_trim(x, 20));
    if (shuffles) {
        x = sf_expect_channels(sf_conv_as(sf_trim(x, 1), unpadded, "conv_final"),
                               INT64_C(4) * picture.channels);
        x = sf_shuffle_to(x, picture.channels);
        x = sf_plus(x, sf_repeat_pixels(sf_trim(picture, margin), (int)x.scale));
    }
    return pro ? sf_with_number(sf_with_number(x, "Sub", PRO_BLACK), "Mul", 1 / PRO_RANGE) : x;
}
