/* The layers that several architectures are made of. */
#include "models/architectures/assembly.h"

sf_features sf_operate(sf_features x, const char *type, int count, const int *wires) {
    x.wire = sf_apply_operator(x.net->model, type, x.name, count, wires);
    return x;
}

sf_features sf_expect_channels(sf_features x, int64_t channels) {
    if (x.channels != channels)
        SF_REJECT(x.net, "'%s' gives %d channels, not %lld", x.name, x.channels,
                  (long long)channels);
    return x;
}

sf_features sf_conv_by(sf_features x, sf_conv_form form, const sf_array *weights,
                       const sf_array *bias) {
    if (!weights)
        return x;
    int kernel = SF_WIRE(x, weights), stride = SF_MAX(form.stride, 1);
    int pad = form.unpadded ? 0 : form.taps / 2;
    if (weights->rank == 2)
        kernel = SF_OPERATE(x, "Reshape", kernel, SF_SIZES(x, 0, 0, 1, 1)).wire;
    x = SF_OPERATE(x, "Conv", x.wire, kernel, bias ? SF_WIRE(x, bias) : SF_ABSENT);
    SF_SET(x, "pads", pad, pad, pad, pad);
    if (stride > 1)
        SF_SET(x, "strides", stride, stride);
    if (form.depthwise)
        SF_SET(x, "group", x.channels);
    x.channels = (int)*weights->shape;
    x.scale /= stride;
    return x;
}

sf_features sf_conv_as(sf_features x, sf_conv_form form, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    x.name = sf_vname(x.net, format, arguments);
    va_end(arguments);
    const sf_parameter *found =
        form.taps == 1 ? sf_find_parameter(x.net->dict, sf_name(x.net, "%s.weight", x.name)) : NULL;
    const int64_t shape[] = {form.depthwise ? x.channels : SF_ANY, form.depthwise ? 1 : x.channels,
                             form.taps, form.taps};
    bool is_matrix = found && found->array && found->array->rank == 2;
    const sf_array *weights = sf_take(x.net, x.name, "weight", is_matrix ? 2 : 4, shape);
    bool biased = weights && !form.unbiased;
    return sf_conv_by(x, form, weights,
                      biased ? SF_TAKE(x.net, x.name, "bias", *weights->shape) : NULL);
}

/* Over the channels of each pixel. The two transpositions are only views. */
sf_features sf_normalise(sf_features x, float epsilon, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    x.name = sf_vname(x.net, format, arguments);
    va_end(arguments);
    int scale = SF_WIRE(x, SF_TAKE(x.net, x.name, "weight", x.channels));
    int offset = SF_WIRE(x, SF_TAKE(x.net, x.name, "bias", x.channels));
    x = sf_activate(x, "Transpose");
    SF_SET(x, "perm", 0, 2, 3, 1);
    x = SF_OPERATE(x, "LayerNormalization", x.wire, scale, offset);
    SF_SET_REAL(x, "epsilon", epsilon);
    x = sf_activate(x, "Transpose");
    SF_SET(x, "perm", 0, 3, 1, 2);
    return x;
}

sf_features sf_activate(sf_features x, const char *type) {
    return SF_OPERATE(x, type, x.wire);
}

sf_features sf_leaky(sf_features x, float slope) {
    x = sf_activate(x, "LeakyRelu");
    SF_SET_REAL(x, "alpha", slope);
    return x;
}

sf_features sf_silu(sf_features x) {
    return sf_times(x, sf_activate(x, "Sigmoid"));
}

sf_features sf_with_number(sf_features x, const char *type, float number) {
    return SF_OPERATE(x, type, x.wire, SF_WIRE(x, SF_REALS(x.net->model, number)));
}

sf_features sf_with_terms(sf_features x, const char *type, const float *terms) {
    int list = SF_WIRE(x, sf_list_reals(x.net->model, x.channels, terms));
    return SF_OPERATE(x, type, x.wire, SF_OPERATE(x, "Reshape", list, SF_SIZES(x, -1, 1, 1)).wire);
}

sf_features sf_with_mean_colour(sf_features x, const char *type) {
    static const float mean[] = {0.4488f, 0.4371f, 0.4040f};
    return x.channels == SF_COUNT(mean) ? sf_with_terms(x, type, mean) : x;
}

sf_features sf_plus(sf_features x, sf_features y) {
    return SF_OPERATE(sf_expect_channels(x, y.channels), "Add", x.wire, y.wire);
}

sf_features sf_times(sf_features x, sf_features y) {
    if (y.channels > 1)
        sf_expect_channels(y, x.channels);
    return SF_OPERATE(x, "Mul", x.wire, y.wire);
}

sf_features sf_joined(sf_features x, sf_features y) {
    y = SF_OPERATE(y, "Concat", x.wire, y.wire);
    SF_SET(y, "axis", 1);
    y.channels += x.channels;
    return y;
}

sf_features sf_part(sf_features x, int first, int count) {
    if (count < 1 || first + count > x.channels) {
        SF_REJECT(x.net, "'%s' gives too few channels", x.name);
        return x;
    }
    x.channels = count;
    return SF_OPERATE(x, "Slice", x.wire, SF_SIZES(x, first), SF_SIZES(x, first + count),
                      SF_SIZES(x, 1));
}
