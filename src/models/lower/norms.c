/* Normalising by what is measured over groups of channels, or along an axis. */
#include "models/lower/rules.h"

/* The groups of an InstanceNormalization may already be runs of the channels of a map: that is how
 * a GroupNorm was exported before ONNX had one. */
static sfumo_status put_groups_on_channels(sf_net_builder *builder, int64_t groups,
                                           sf_net_tensor *x) {
    const int *size = x->source.box.size;
    if (sf_shows_each_once(x) && sf_is_packed(x) && size[SF_N] == *x->shape &&
        size[SF_C] % groups == 0)
        return SFUMO_OK;
    int layout[SFUMO_MAX_RANK] = {SF_N, SF_C};
    for (int axis = 2; axis < x->rank; axis++)
        layout[axis] = axis == x->rank - 1 ? SF_X : SF_Y;
    return sf_conform(builder, layout, x);
}

static sfumo_status standardise(sf_net_builder *builder, sf_group_moments moments,
                                sf_net_tensor *x) {
    SF_TRY(put_groups_on_channels(builder, moments.groups, x));
    sf_net_tensor map = sf_whole_map(x->source), means = map;
    const int channels = (int)map.shape[SF_C];
    means.shape[SF_C] = 2 * (int64_t)sf_deviations_at(channels);
    means.shape[SF_Y] = means.shape[SF_X] = 1;
    SF_TRY(sf_emit_layer(builder, &(sf_layer){SF_MEAN, .moments = moments}, sf_nchw, &means));
    sf_net_tensor factors = means;
    SF_TRY(sf_net_slice(builder, SF_C, 0, 1, channels, &means));
    SF_TRY(sf_net_slice(builder, SF_C, sf_deviations_at(channels), 1, channels, &factors));
    SF_TRY(sf_net_combination(builder, SF_SUBTRACT, &map, means));
    SF_TRY(sf_net_combination(builder, SF_MULTIPLY, &map, factors));
    SF_TRY(sf_conform(builder, sf_nchw, &map));
    x->source = map.source;
    return SFUMO_OK;
}

/* Applies input 1 or 2, which has a number for each channel or, in opset 18, for each group. */
static sfumo_status adjust(sf_net_builder *builder, int input, int64_t groups, sf_net_tensor *x) {
    sf_net_tensor terms = *sf_input(builder, input);
    const int64_t channels = x->shape[SF_C];
    if (terms.rank != 1 || (*terms.shape != channels && *terms.shape != groups))
        return SF_REFUSE("its scale and bias must be %lld numbers each", (long long)channels);
    bool changes = !terms.constant;
    for (int64_t i = 0; !changes && i < *terms.shape; i++)
        changes = sf_value_of(&terms, i) != (input == 1);
    if (!changes)
        return SFUMO_OK;
    sf_insert_axis(&terms, 1);
    terms.shape[1] = channels / *terms.shape;
    SF_TRY(sf_reshape(builder, x->rank - 1, (int64_t[]){channels, 1, 1, 1, 1, 1, 1}, &terms));
    return sf_net_combination(builder, input == 1 ? SF_MULTIPLY : SF_ADD, x, terms);
}

sfumo_status sf_rule_group_norm(sf_net_builder *builder, sf_net_tensor *x) {
    const int64_t channels = x->rank > 1 ? x->shape[SF_C] : 0;
    const int64_t groups =
        sf_is(builder, "GroupNormalization") ? sf_integer(builder, "num_groups", 0) : channels;
    if (!channels || groups < 1 || channels % groups)
        return SF_REFUSE("cannot split the channels of %s into %lld groups",
                         sf_describe_net_tensor(x).text, (long long)groups);
    SF_TRY(standardise(builder, (sf_group_moments){(int)groups, sf_real(builder, "epsilon", 1e-5f)},
                       x));
    SF_TRY(adjust(builder, 1, groups, x));
    return adjust(builder, 2, groups, x);
}

/* LRN. The sums over neighbouring channels are a product with a band of the squares. */
sfumo_status sf_rule_local_norm(sf_net_builder *builder, sf_net_tensor *x) {
    const int64_t size = sf_integer(builder, "size", 0), channels = x->shape[SF_C];
    if (x->rank < 2 || size < 1)
        return SF_REFUSE("cannot take %lld channels at a time of %s", (long long)size,
                         sf_describe_net_tensor(x).text);
    sf_net_tensor band = {2, {channels, channels}}, sums = *x;
    sf_array *weights;
    SF_TRY(sf_new_constant(builder, SF_FLOAT32, &band, &weights));
    for (int64_t c = 0; c < channels; c++)
        for (int64_t i = SF_MAX(c - (size - 1) / 2, 0); i <= SF_MIN(c + size / 2, channels - 1);
             i++)
            weights->reals[c * channels + i] = sf_real(builder, "alpha", 1e-4f) / (float)size;
    sf_seal_array(weights);
    SF_TRY(sf_net_combination(builder, SF_MULTIPLY, &sums, *x));
    SF_TRY(sf_multiply_along(builder, SF_C, band, NULL, &sums));
    SF_TRY(sf_net_with_number(builder, SF_ADD, &sums, sf_real(builder, "bias", 1)));
    SF_TRY(sf_net_with_number(builder, SF_POWER, &sums, -sf_real(builder, "beta", 0.75f)));
    return sf_net_combination(builder, SF_MULTIPLY, x, sums);
}

/* Zeros stay zeros. */
sfumo_status sf_rule_lp_norm(sf_net_builder *builder, sf_net_tensor *x) {
    const int64_t power = sf_integer(builder, "p", 2);
    sf_net_tensor norm = *x;
    int axis;
    SF_TRY(sf_get_axis(builder, -1, x->rank, &axis));
    if (power != 1 && power != 2)
        return SF_REFUSE("its p must be 1 or 2");
    SF_TRY(sf_net_reduce(builder, power == 1 ? SF_AXIS_L1 : SF_AXIS_L2, axis, &norm));
    sf_net_tensor is_zero = norm;
    SF_TRY(sf_net_with_number(builder, SF_EQUAL, &is_zero, 0));
    SF_TRY(sf_net_combination(builder, SF_ADD, &norm, is_zero));
    return sf_net_combination(builder, SF_DIVIDE, x, norm);
}
