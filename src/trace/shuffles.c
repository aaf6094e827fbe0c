/* Pixel shuffles, as convolutions. */
#include "trace/rules.h"

sfumo_status sf_depth_to_space(sf_tracer *tracer, int down, int across, bool by_channel,
                               sf_term *x) {
    int64_t phases = (int64_t)down * across, inputs = x->shape[SF_C];
    if (inputs % phases)
        return SF_REFUSE("%lld channels do not fill blocks of %dx%d", (long long)inputs, across,
                         down);
    SF_TRY(sf_conform(tracer, sf_nchw, x));
    x->shape[SF_C] /= phases;
    x->shape[SF_Y] *= down;
    x->shape[SF_X] *= across;
    sf_layer layer = {SF_CONV, .weights = {.outputs = (int)inputs, .groups = 1},
                      .shuffle = {{1, 1, down, across},
                                  .phase_step = by_channel ? 1 : (int)x->shape[SF_C],
                                  .channel_step = by_channel ? (int)phases : 1}};
    return sf_emit_layer(tracer, &layer, sf_nchw, x);
}

/* A strided convolution in which each output picks one tap of one input. */
sfumo_status sf_space_to_depth(sf_tracer *tracer, int down, int across, bool by_channel,
                               sf_term *x) {
    int64_t phases = (int64_t)down * across, inputs = x->shape[SF_C];
    if (x->shape[SF_Y] % down || x->shape[SF_X] % across || phases > SF_MAX_LENGTH)
        return SF_REFUSE("%s is not made of blocks of %dx%d", sf_describe_term(x).text, across,
                         down);
    SF_TRY(sf_conform(tracer, sf_nchw, x));
    sf_term picks = {SF_AXES, {inputs * phases, inputs, down, across}};
    sf_array *array;
    SF_TRY(sf_new_constant(tracer, SF_FLOAT32, &picks, &array));
    for (int64_t c = 0; c < inputs; c++)
        for (int64_t phase = 0; phase < phases; phase++)
            array->reals[((by_channel ? c * phases + phase : phase * inputs + c) * inputs + c) *
                             phases +
                         phase] = 1;
    sf_seal_array(array);
    sf_layer layer = {SF_CONV, .slide = {[SF_Y] = {down, down, 1}, {across, across, 1}}};
    SF_TRY(sf_weights_of(tracer, picks, &layer.weights));
    x->shape[SF_C] *= phases;
    x->shape[SF_Y] /= down;
    x->shape[SF_X] /= across;
    return sf_emit_layer(tracer, &layer, sf_nchw, x);
}

sfumo_status sf_rule_shuffle(sf_tracer *tracer, sf_term *x) {
    int size = (int)sf_integer(tracer, "blocksize", 0), by_channel;
    SF_TRY(sf_choice(tracer, "mode", "DCR|CRD", &by_channel));
    if (x->rank != SF_AXES || size < 1)
        return SF_REFUSE("cannot shuffle %s in blocks of %d", sf_describe_term(x).text, size);
    return (sf_is(tracer, "DepthToSpace") ? sf_depth_to_space
                                          : sf_space_to_depth)(tracer, size, size, by_channel, x);
}
