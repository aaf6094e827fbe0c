/* Pixel shuffles, as convolutions. */
#include "models/lower/rules.h"

sfumo_status sf_depth_to_space(sf_net_builder *builder, int down, int across, bool by_channel,
                               sf_net_tensor *x) {
    int64_t phases = (int64_t)down * across, inputs = x->shape[SF_C];
    if (inputs % phases)
        return SF_REFUSE("%lld channels do not fill blocks of %dx%d", (long long)inputs, across,
                         down);
    SF_TRY(sf_conform(builder, sf_nchw, x));
    x->shape[SF_C] /= phases;
    x->shape[SF_Y] *= down;
    x->shape[SF_X] *= across;
    sf_layer layer = {SF_CONV, .weights = {.outputs = (int)inputs, .groups = 1},
                      .shuffle = {{1, 1, down, across},
                                  .phase_step = by_channel ? 1 : (int)x->shape[SF_C],
                                  .channel_step = by_channel ? (int)phases : 1}};
    return sf_emit_layer(builder, &layer, sf_nchw, x);
}

/* A strided convolution in which each output picks one tap of one input. */
sfumo_status sf_space_to_depth(sf_net_builder *builder, int down, int across, bool by_channel,
                               sf_net_tensor *x) {
    int64_t phases = (int64_t)down * across, inputs = x->shape[SF_C];
    if (x->shape[SF_Y] % down || x->shape[SF_X] % across || phases > SF_MAX_LENGTH)
        return SF_REFUSE("%s is not made of blocks of %dx%d", sf_describe_net_tensor(x).text,
                         across, down);
    SF_TRY(sf_conform(builder, sf_nchw, x));
    sf_net_tensor picks = {SF_AXES, {inputs * phases, inputs, down, across}};
    sf_array *array;
    SF_TRY(sf_new_constant(builder, SF_FLOAT32, &picks, &array));
    for (int64_t c = 0; c < inputs; c++)
        for (int64_t phase = 0; phase < phases; phase++)
            array->reals[((by_channel ? c * phases + phase : phase * inputs + c) * inputs + c) *
                             phases +
                         phase] = 1;
    sf_seal_array(array);
    sf_layer layer = {SF_CONV, .slide = {[SF_Y] = {down, down, 1}, {across, across, 1}}};
    SF_TRY(sf_weights_of(builder, picks, &layer.weights));
    x->shape[SF_C] *= phases;
    x->shape[SF_Y] /= down;
    x->shape[SF_X] /= across;
    return sf_emit_layer(builder, &layer, sf_nchw, x);
}

sfumo_status sf_rule_shuffle(sf_net_builder *builder, sf_net_tensor *x) {
    int size = (int)sf_integer(builder, "blocksize", 0), by_channel;
    SF_TRY(sf_choice(builder, "mode", "DCR|CRD", &by_channel));
    if (x->rank != SF_AXES || size < 1)
        return SF_REFUSE("cannot shuffle %s in blocks of %d", sf_describe_net_tensor(x).text, size);
    return (sf_is(builder, "DepthToSpace") ? sf_depth_to_space
                                           : sf_space_to_depth)(builder, size, size, by_channel, x);
}
