/* What keeps an upscaled picture with alpha free of fringes. */
#include <math.h>

#include "stages/upscale.h"

enum { REACH = 12, TAPS = 2 * REACH + 1 };

/* Each output is one channel of `x` times `gain`: channel `from`, or with SF_ABSENT its own. */
static sfumo_status pick(sf_net_builder *builder, int outputs, int from, float gain,
                         const float *bias, sf_net_tensor *x) {
    float matrix[SF_RGBA_CHANNELS * SF_RGBA_CHANNELS] = {0};
    int64_t channels = x->shape[SF_C];
    for (int o = 0; o < outputs; o++)
        if (from != SF_ABSENT || o < channels - 1)
            matrix[o * channels + (from == SF_ABSENT ? o : from)] = gain;
    return sf_net_mix(builder, outputs, matrix, bias, x);
}

/* A weighted mean of the visible pixels, whose weights fall so fast that the nearest decide.
 * Out of their reach, a trace of mid-grey does. */
static sfumo_status spread(sf_net_builder *builder, int colours, sf_net_tensor *x) {
    static const float grey[] = {0.5e-20f, 0.5e-20f, 0.5e-20f}, trace[] = {1e-20f, 1e-20f, 1e-20f};
    float taps[TAPS];
    for (int i = 0; i < TAPS; i++)
        taps[i] = ldexpf(1, -2 * (i < REACH ? REACH - i : i - REACH));
    SF_TRY(sf_net_pool(builder, TAPS, 1, taps, x));
    SF_TRY(sf_net_pool(builder, 1, TAPS, taps, x));
    sf_net_tensor weight = *x;
    SF_TRY(pick(builder, colours, colours, 1, trace, &weight));
    SF_TRY(pick(builder, colours, SF_ABSENT, 1, grey, x));
    return sf_net_combination(builder, SF_DIVIDE, x, weight);
}

sfumo_status sf_net_unhide(sf_net_builder *builder, sf_net_tensor *x) {
    static const float last_is_one[] = {0, 0, 0, 1};
    int channels = (int)x->shape[SF_C], colours = channels - 1;
    sf_net_tensor visible = *x, hidden = *x;
    SF_TRY(pick(builder, 1, colours, 0x1p24f, NULL, &visible));
    SF_TRY(sf_net_map(builder, (sf_map){.curve = SF_CLIP, .high = 1}, &visible));
    SF_TRY(pick(builder, 1, colours, -0x1p24f, &last_is_one[3], &hidden));
    SF_TRY(sf_net_map(builder, (sf_map){.curve = SF_CLIP, .high = 1}, &hidden));
    SF_TRY(pick(builder, channels, SF_ABSENT, 1, &last_is_one[3 - colours], x));
    SF_TRY(sf_net_combination(builder, SF_MULTIPLY, x, visible));
    sf_net_tensor near = *x;
    SF_TRY(spread(builder, colours, &near));
    SF_TRY(sf_net_combination(builder, SF_MULTIPLY, &near, hidden));
    SF_TRY(pick(builder, colours, SF_ABSENT, 1, NULL, x));
    return sf_net_combination(builder, SF_ADD, x, near);
}

sfumo_status sf_net_confine(sf_net_builder *builder, sf_net_tensor original, sf_net_tensor *x) {
    static const float minus_one = -1;
    const sf_map negate = {.scale = &minus_one};
    sf_net_tensor highest = original, lowest = original;
    SF_TRY(sf_net_pool(builder, 3, 3, NULL, &highest));
    SF_TRY(sf_net_resize(builder, SFUMO_RESIZE_NEAREST, x->shape[SF_Y], x->shape[SF_X], &highest));
    SF_TRY(sf_net_combination(builder, SF_SMALLER, x, highest));
    SF_TRY(sf_net_map(builder, negate, &lowest));
    SF_TRY(sf_net_pool(builder, 3, 3, NULL, &lowest));
    SF_TRY(sf_net_map(builder, negate, &lowest));
    SF_TRY(sf_net_resize(builder, SFUMO_RESIZE_NEAREST, x->shape[SF_Y], x->shape[SF_X], &lowest));
    return sf_net_combination(builder, SF_LARGER, x, lowest);
}
