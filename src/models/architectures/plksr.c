/* PLKSR (Lee et al., 2024) gives a part of its channels one large kernel. RealPLKSR, the form that
 * most files have, adds normalisation, and may enlarge by DySample (Liu et al., 2023). */
#include "models/architectures/assembly.h"

enum { NORM_GROUPS = 4 }; /* which no file records */

typedef struct form {
    const char *mixer, *activation;
    bool gates, normalises_pixels, normalises_groups;
} form;

static sf_features any_conv(sf_features x, const char *block, const char *part) {
    int taps = sf_length_of(x.net, 2, "%s.%s.weight", block, part) | 1;
    return sf_conv_as(x, (sf_conv_form){taps}, "%s.%s", block, part);
}

static sf_features normalise_groups(sf_features x, const char *name) {
    x.name = name;
    x = SF_OPERATE(x, "GroupNormalization", x.wire,
                   SF_WIRE(x, SF_TAKE(x.net, name, "weight", x.channels)),
                   SF_WIRE(x, SF_TAKE(x.net, name, "bias", x.channels)));
    SF_SET(x, "num_groups", NORM_GROUPS);
    return sf_expect_channels(x, sf_round_up(x.channels, NORM_GROUPS));
}

static sf_features block(sf_features input, const form *form, const char *name) {
    sf_assembly *net = input.net;
    sf_features x = input;
    if (form->normalises_pixels)
        x = sf_normalise(x, 1e-6f, "%s.layer_norm", name);
    const char *mixer = sf_name(net, "%s.%s", name, form->mixer);
    x = any_conv(sf_activate(any_conv(x, mixer, "0"), form->activation), mixer, "2");
    int share = sf_length_of(net, 0, "%s.lk.conv.weight", name);
    sf_features wide = any_conv(sf_part(x, 0, share), name, "lk.conv");
    x = share < x.channels ? sf_joined(wide, sf_part(x, share, x.channels - share)) : wide;
    if (form->gates)
        x = sf_times(x, sf_activate(sf_conv(x, "%s.attn.f.0", name), "Sigmoid"));
    x = sf_linear(x, "%s.refine", name);
    if (form->normalises_groups)
        x = normalise_groups(x, sf_name(net, "%s.norm", name));
    return sf_plus(x, input);
}

/* Each pixel of the result samples each group of channels a learnt distance from its own place.
 * The offsets have the axes [across, down][group][row in a pixel][column in a pixel]. */
static sf_features sample(sf_features x, sf_features picture) {
    sf_assembly *net = x.net;
    int scale = sf_side_of(net, x.name, x.channels, picture.channels);
    int groups = scale % 2 ? picture.channels : 4;
    sf_features reach = sf_conv_as(x, (sf_conv_form){1, .unbiased = true}, "to_img.scope");
    sf_features offsets = sf_times(sf_linear(x, "to_img.offset"), sf_activate(reach, "Sigmoid"));
    sf_expect_channels(offsets, INT64_C(2) * groups * scale * scale);
    const sf_array *starts = SF_TAKE(net, "to_img", "init_pos", 1, offsets.channels, 1, 1);
    sf_array *shifts = SF_NEW_WEIGHTS(net, offsets.channels);
    if (!shifts)
        return x;
    for (int c = 0; c < offsets.channels; c++) { /* the file counts from the input pixel's centre */
        int phase = (c < offsets.channels / 2 ? c : c / scale) % scale;
        shifts->reals[c] = starts->reals[c] - (((float)phase + 0.5f) / (float)scale - 0.5f);
    }
    offsets = sf_with_terms(sf_with_number(offsets, "Mul", 0.5f), "Add", shifts->reals);
    offsets = sf_shuffle_to(offsets, 2 * groups);
    x = SF_OPERATE(x, "sfumo.OffsetSample", x.wire, offsets.wire);
    x.scale = scale;
    return scale > 1 ? sf_linear(x, "to_img.end_conv") : x;
}

/* Gives each phase of `x` its colour of the picture. */
static sf_features add_to_phases(sf_features x, sf_features picture) {
    int phases = SF_MAX(x.channels / picture.channels, 1);
    sf_array *copies = SF_NEW_WEIGHTS(x.net, x.channels, picture.channels);
    if (!copies)
        return x;
    for (int64_t c = 0; c < x.channels; c++)
        copies->reals[c * picture.channels + c / phases % picture.channels] = 1;
    sf_seal_array(copies);
    return sf_plus(x, sf_conv_by(picture, (sf_conv_form){1}, copies, NULL));
}

sf_features sf_plksr(sf_assembly *net) {
    bool is_real = sf_has(net, "feats.1.channel_mixer.0.weight");
    form form = {is_real ? "channel_mixer" : "channe_mixer" /* as its authors spelt it */,
                 is_real ? "Mish" : "Gelu", sf_has(net, "feats.1.attn.f.0.weight"),
                 is_real && sf_has(net, "feats.1.layer_norm.weight")};
    form.normalises_groups = is_real && !form.normalises_pixels;
    const sf_features picture = sf_picture(net, sf_length_of(net, 1, "feats.0.weight"));
    sf_features x = sf_conv(picture, "feats.0");
    int layer = 1;
    for (; sf_has(net, "feats.%d.lk.conv.weight", layer); layer++)
        x = block(x, &form, sf_name(net, "feats.%d", layer));
    sf_describe_trunk(x, is_real ? "RealPLKSR" : "PLKSR", layer - 1, "block");
    x = sf_conv(x, "feats.%d", layer + is_real /* which has a dropout before it */);
    if (sf_has(net, "to_img.init_pos"))
        return sample(add_to_phases(x, picture), picture);
    x = sf_shuffle_to(x, picture.channels);
    return sf_plus(x, sf_repeat_pixels(picture, (int)x.scale));
}
