/* SPAN (Wan et al., 2024): six blocks that each gate themselves. */
#include <string.h>

#include "models/architectures/assembly.h"

enum { BLOCKS = 6, TAPS = 9, CENTRE = 4, MAX_BRANCH_WIDTH = 512 };

typedef struct kernel {
    const sf_array *weights, *bias;
    int64_t outputs;
} kernel;

static kernel take_kernel(sf_features x, const char *part, int64_t outputs, int64_t inputs,
                          int side) {
    const char *name = sf_name(x.net, "%s.%s", x.name, part);
    const sf_array *weights = SF_TAKE(x.net, name, "weight", outputs, inputs, side, side);
    outputs = weights ? *weights->shape : 1;
    if (outputs > MAX_BRANCH_WIDTH)
        SF_REJECT(x.net, "'%s' has more than %d channels", name, MAX_BRANCH_WIDTH);
    return (kernel){weights, SF_TAKE(x.net, name, "bias", outputs), outputs};
}

/* Adds to `sum` the `count` rows of a matrix, each of `length` and times its factor. */
static void add_rows(float *restrict sum, const float *factors, int64_t step, const float *rows,
                     int64_t count, int64_t length) {
    for (int64_t row = 0; row < count; row++)
        for (int64_t i = 0; i < length; i++)
            sum[i] += factors[row * step] * rows[row * length + i];
}

/* In training, a layer is a chain of 1x1, 3x3 and 1x1 convolutions beside a fourth of 1x1. The
 * file also has them as one, but that copy may be older. */
static sf_features merge_branches(sf_features x) {
    sf_assembly *net = x.net;
    int64_t inputs = x.channels;
    kernel widen = take_kernel(x, "conv.0", SF_ANY, inputs, 1);
    kernel middle = take_kernel(x, "conv.1", SF_ANY, widen.outputs, 3);
    kernel narrow = take_kernel(x, "conv.2", SF_ANY, middle.outputs, 1);
    kernel skip = take_kernel(x, "sk", narrow.outputs, inputs, 1);
    if (sf_has(net, "%s.eval_conv.weight", x.name))
        take_kernel(x, "eval_conv", narrow.outputs, inputs, 3);
    sf_array *weights = SF_NEW_WEIGHTS(net, narrow.outputs, inputs, 3, 3);
    sf_array *bias = SF_NEW_WEIGHTS(net, narrow.outputs);
    sf_array *room = SF_NEW_WEIGHTS(net, TAPS, widen.outputs + inputs);
    if (!room || !widen.weights || !middle.weights || !narrow.weights || !skip.weights)
        return x;
    float *wide = room->reals, *by_tap = wide + TAPS * widen.outputs;
    for (int64_t output = 0; output < narrow.outputs; output++) {
        const float *mix = narrow.weights->reals + output * middle.outputs;
        float *offset = &bias->reals[output];
        memset(room->reals, 0, (size_t)room->count * sizeof(float));
        *offset = narrow.bias->reals[output] + skip.bias->reals[output];
        add_rows(offset, mix, 1, middle.bias->reals, middle.outputs, 1);
        add_rows(wide, mix, 1, middle.weights->reals, middle.outputs, TAPS * widen.outputs);
        memcpy(by_tap + CENTRE * inputs, skip.weights->reals + output * inputs,
               (size_t)inputs * sizeof(float));
        for (int tap = 0; tap < TAPS; tap++) {
            add_rows(offset, wide + tap, TAPS, widen.bias->reals, widen.outputs, 1);
            add_rows(by_tap + tap * inputs, wide + tap, TAPS, widen.weights->reals, widen.outputs,
                     inputs);
            for (int64_t input = 0; input < inputs; input++)
                weights->reals[(output * inputs + input) * TAPS + tap] =
                    by_tap[tap * inputs + input];
        }
    }
    sf_seal_array(weights);
    sf_seal_array(bias);
    return sf_conv_by(x, (sf_conv_form){3}, weights, bias);
}

static sf_features layer(sf_features x, const char *name) {
    x.name = name;
    return sf_has(x.net, "%s.sk.weight", name) ? merge_branches(x)
                                               : sf_conv(x, "%s.eval_conv", name);
}

sf_features sf_span(sf_assembly *net) {
    const char *first = sf_has(net, "conv_1.sk.weight") ? "sk" : "eval_conv";
    const sf_features picture = sf_picture(net, sf_length_of(net, 1, "conv_1.%s.weight", first));
    sf_features x = picture;
    if (!sf_take_flag(net, "no_norm")) /* the last layer has learnt to undo this */
        x = sf_with_number(sf_with_mean_colour(sf_expect_channels(x, 3), "Sub"), "Mul", 255);
    const sf_features shallow = x = layer(x, "conv_1");
    sf_features early = x, late = x;
    for (int block = 1; block <= BLOCKS; block++) {
        late = sf_silu(layer(x, sf_name(net, "block_%d.c1_r", block)));
        sf_features branch = sf_silu(layer(late, sf_name(net, "block_%d.c2_r", block)));
        branch = layer(branch, sf_name(net, "block_%d.c3_r", block));
        x = sf_times(sf_plus(branch, x),
                     sf_with_number(sf_activate(branch, "Sigmoid"), "Sub", 0.5f));
        early = block == 1 ? x : early;
    }
    sf_describe_trunk(x, "SPAN", BLOCKS, "block");
    x = sf_joined(sf_joined(sf_joined(shallow, layer(x, "conv_2")), early), late);
    return sf_shuffle_to(sf_conv(sf_linear(x, "conv_cat"), "upsampler.0"), picture.channels);
}
