#include "models/architectures/transformer.h"

#include <math.h>

/* ---- Attention ---- */

int sf_check_window(sf_assembly *net, const char *name, double side) {
    if (side >= 1 && side <= SF_MAX_WINDOW_SIDE && side == floor(side))
        return (int)side;
    SF_REJECT(net, "'%s' is for windows of side %g, not 1 to %d", name, side, SF_MAX_WINDOW_SIDE);
    return 1;
}

int sf_window_of_table(sf_assembly *net, const char *name) {
    return sf_check_window(net, name, (sqrt(sf_length_of(net, 0, "%s", name)) + 1) / 2);
}

/* An entry before the table's start counts from its end, as in Python. */
static float *spread_head(const sf_array *table, int head, const sf_table_order *order, float *to) {
    int64_t length = table->shape[0], heads = table->shape[1];
    int key_rows = order->rows + order->overlap, key_columns = order->columns + order->overlap;
    int pitch = order->columns + key_columns - 1;
    for (int query = 0; query < order->rows * order->columns; query++) {
        for (int y = 0; y < key_rows; y++) {
            int distance = (query / order->columns - y) * pitch + query % order->columns;
            for (int x = 0; x < key_columns; x++) {
                int64_t entry = order->origin + order->sign * (distance - x);
                *to++ = table->reals[(entry < 0 ? entry + length : entry) * heads + head];
            }
        }
    }
    return to;
}

const sf_array *sf_position_bias(sf_assembly *net, int count, const sf_array *const *tables,
                                 const sf_table_order *orders) {
    if (sf_has_failed(net))
        return NULL;
    int64_t heads = 0, rows = orders->rows, columns = orders->columns;
    int64_t keys = (rows + orders->overlap) * (columns + orders->overlap);
    for (int i = 0; i < count; i++)
        heads += tables[i]->shape[1];
    sf_array *bias = SF_NEW_WEIGHTS(net, heads, rows * columns, keys);
    if (!bias)
        return NULL;
    /* The tables are far shorter, and decide it all. */
    bias->digest = sf_hash(SF_HASH_SEED, orders, (size_t)count * sizeof *orders);
    float *to = bias->reals;
    for (int i = 0; i < count; i++) {
        bias->digest = sf_hash(bias->digest, &tables[i]->digest, sizeof bias->digest);
        for (int head = 0; head < tables[i]->shape[1]; head++)
            to = spread_head(tables[i], head, &orders[i], to);
    }
    return bias;
}

static sf_features attend(sf_features qkv, const char *type, int heads, const sf_array *terms) {
    int channels = qkv.channels / 3;
    sf_expect_channels(qkv, sf_round_up(qkv.channels, INT64_C(3) * heads));
    sf_features q = sf_part(qkv, 0, channels), k = sf_part(qkv, channels, channels),
                v = sf_part(qkv, 2 * channels, channels);
    sf_features x =
        SF_OPERATE(q, type, q.wire, k.wire, v.wire, terms ? SF_WIRE(q, terms) : SF_ABSENT);
    SF_SET(x, "heads", heads);
    return x;
}

sf_features sf_attend_in_windows(sf_features qkv, int heads, const sf_array *bias, int rows,
                                 int columns) {
    sf_features x = attend(qkv, "sfumo.WindowAttention", bias ? (int)*bias->shape : heads, bias);
    SF_SET(x, "window", rows, columns);
    return x;
}

sf_features sf_attend_to_channels(sf_features qkv, const char *module) {
    const sf_array *temperatures = SF_TAKE(qkv.net, module, "temperature", SF_ANY, 1, 1);
    return attend(qkv, "sfumo.ChannelAttention", temperatures ? (int)temperatures->count : 1,
                  temperatures);
}

/* ---- The frame ---- */

/* One convolution, or to save weights, three through a narrow waist. */
static sf_features mix(sf_features x, const sf_frame *frame, const char *name) {
    if (sf_has(x.net, "conv_after_body.0.weight")) {
        x = sf_leaky(sf_conv(x, "%s.0", name), 0.2f);
        return sf_conv(sf_leaky(sf_linear(x, "%s.2", name), 0.2f), "%s.4", name);
    }
    bool has_conv = !frame->may_lack_convs || sf_has(x.net, "conv_after_body.weight");
    return has_conv ? sf_conv(x, "%s", name) : x;
}

static sf_features run_groups(sf_features x, const sf_frame *frame) {
    sf_assembly *net = x.net;
    int blocks = 0;
    for (int group = 0; sf_has(net, "layers.%d.%s.0.norm1.weight", group, frame->blocks); group++) {
        const char *name = sf_name(net, "layers.%d", group);
        sf_features branch = x;
        for (int place = 0; sf_has(net, "%s.%s.%d.norm1.weight", name, frame->blocks, place);
             place++, blocks++)
            branch = frame->block(
                branch, frame, sf_name(net, "%s.%s.%d", name, frame->blocks, place), group, place);
        if (frame->end_group)
            branch = frame->end_group(branch, frame, name);
        x = sf_plus(mix(branch, frame, sf_name(net, "%s.conv", name)), x);
    }
    sf_describe_trunk(x, frame->architecture, blocks, "block");
    return x;
}

/* The four ways from features to a picture: light models shuffle at once, restoring ones correct
 * the input, those for real photographs repeat pixels, and the rest shuffle in steps. */
static sf_features make_picture(sf_features x, sf_features input) {
    sf_assembly *net = x.net;
    if (!sf_has(net, "conv_before_upsample.0.weight"))
        return sf_has(net, "upsample.0.weight")
                   ? sf_shuffle_to(sf_conv(x, "upsample.0"), input.channels)
                   : sf_plus(sf_conv(x, "conv_last"), input);
    x = sf_leaky(sf_conv(x, "conv_before_upsample.0"), 0.01f);
    if (sf_has(net, "conv_up1.weight")) {
        for (int i = 1; sf_has(net, "conv_up%d.weight", i); i++)
            x = sf_leaky(sf_conv(sf_repeat_pixels(x, 2), "conv_up%d", i), 0.2f);
        x = sf_leaky(sf_conv(x, "conv_hr"), 0.2f);
    } else {
        for (int i = 0; sf_has(net, "upsample.%d.weight", i); i += 2)
            x = sf_shuffle_to(sf_conv(x, "upsample.%d", i), x.channels);
    }
    return sf_expect_channels(sf_conv(x, "conv_last"), input.channels);
}

sf_features sf_run_frame(sf_features picture, const sf_frame *frame) {
    sf_features input = sf_with_mean_colour(picture, "Sub");
    if (frame->range != 1)
        input = sf_with_number(input, "Mul", frame->range);
    const sf_features shallow = sf_conv(sf_unshuffle(input, frame->fold), "%s", frame->first_conv);
    sf_features x = shallow;
    if (frame->first_norm)
        x = sf_normalise(x, SF_EPSILON, "%s", frame->first_norm);
    x = sf_normalise(run_groups(x, frame), SF_EPSILON, "norm");
    x = make_picture(sf_plus(mix(x, frame, "conv_after_body"), shallow), input);
    if (frame->range != 1)
        x = sf_with_number(x, "Mul", 1 / frame->range);
    return sf_with_mean_colour(x, "Add");
}
