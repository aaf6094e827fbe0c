/* Sampling features at places that the network computes. */
#include "models/lower/rules.h"

/* `places` is NCHW, as ir/tensor_layers.h has them. */
static sfumo_status sample(sf_net_builder *builder, sf_grid_sample grid, sf_net_tensor places,
                           sf_net_tensor *x) {
    SF_TRY(sf_conform(builder, sf_nchw, x));
    SF_TRY(sf_conform(builder, sf_nchw, &places));
    sf_layer layer = {SF_GRID_SAMPLE, .operand_count = 2, .in = {x->source, places.source},
                      .grid = grid};
    x->shape[SF_Y] = places.shape[SF_Y], x->shape[SF_X] = places.shape[SF_X];
    return sf_emit_layer(builder, &layer, sf_nchw, x);
}

static sfumo_status mismatch(const sf_net_tensor *x, const sf_net_tensor *places) {
    return SF_REFUSE("cannot sample %s at %s: it takes two axes of space",
                     sf_describe_net_tensor(x).text, sf_describe_net_tensor(places).text);
}

/* From -1 to 1, between the outer edges or else the centres of the outer pixels. */
static sf_grid_axis spanning(int64_t length, bool centres) {
    return (sf_grid_axis){1, (float)(length - centres) / 2, 0, centres ? 0 : -0.5f};
}

sfumo_status sf_rule_grid_sample(sf_net_builder *builder, sf_net_tensor *x) {
    static const int taps[] = {2, 2, 1, 4, 4};
    sf_net_tensor places = *sf_input(builder, 1);
    int mode, padding;
    SF_TRY(sf_choice(builder, "mode", "linear|bilinear|nearest|cubic|bicubic", &mode));
    SF_TRY(sf_choice(builder, "padding_mode", "zeros|border|reflection", &padding));
    if (x->rank != SF_AXES || places.rank != SF_AXES || *places.shape != *x->shape ||
        places.shape[3] != 2)
        return mismatch(x, &places);
    const bool centres = sf_integer(builder, "align_corners", 0);
    const sfumo_border borders[] = {SFUMO_BORDER_CONSTANT, SFUMO_BORDER_REPLICATE,
                                    centres ? SFUMO_BORDER_REFLECT101 : SFUMO_BORDER_REFLECT};
    sf_swap_axes(&places, 2, 3);
    sf_swap_axes(&places, 1, 2);
    builder->network.needs_single = true; /* f16 has only 2,048 steps across half of a picture */
    return sample(builder,
                  (sf_grid_sample){spanning(x->shape[SF_X], centres),
                                   spanning(x->shape[SF_Y], centres), taps[mode], borders[padding]},
                  places, x);
}

static sf_grid_axis resizing(int64_t from, int64_t to) {
    const float step = (float)from / (float)to;
    return (sf_grid_axis){0, 1, step, (step - 1) / 2};
}

/* A linear resize to the size of the second input, which moves each group's places by so many
 * pixels of the first. Offsets are small numbers, so f16 holds them well. */
sfumo_status sf_rule_offset_sample(sf_net_builder *builder, sf_net_tensor *x) {
    const sf_net_tensor *offsets = sf_input(builder, 1);
    const int64_t groups = offsets->shape[SF_C] / 2;
    if (x->rank != SF_AXES || offsets->rank != SF_AXES || *offsets->shape != *x->shape || !groups ||
        offsets->shape[SF_C] % 2 || x->shape[SF_C] % groups)
        return mismatch(x, offsets);
    return sample(builder,
                  (sf_grid_sample){resizing(x->shape[SF_X], offsets->shape[SF_X]),
                                   resizing(x->shape[SF_Y], offsets->shape[SF_Y]), 2,
                                   SFUMO_BORDER_REPLICATE},
                  *offsets, x);
}
