/* Where a convolution's sums go: through bias, activation, residual and pixel shuffle, to features
 * or to the network's output. */
#pragma once

#include <math.h>

#include "cpu/kernels/curves.h"
#include "cpu/outlet.h"

typedef struct place {
    int n, y, x; /* among the positions of a launch */
} place;

SF_INLINE ptrdiff_t offset_of(const ptrdiff_t steps[3], place at) {
    return at.n * steps[0] + at.y * steps[1] + at.x * steps[2];
}

SF_INLINE vint to_bytes(vfloat v) {
    return nearest(at_most(at_least(v, (vfloat){0}), floats_of(UINT8_MAX)));
}

SF_INLINE vint nan_lanes(vfloat v) {
    return ~(v <= floats_of(INFINITY));
}

SF_INLINE void store_sample(sfumo_type type, char *to, float value) {
    if (type == SFUMO_U8)
        *to = (char)to_bytes(floats_of(value))[0];
    else if (type == SFUMO_F32)
        memcpy(to, &value, sizeof value);
    else
        sf_store(type, to, value);
}

/* Each sum on its own, as at the output's edges, where only some phases lie inside. */
static void store_each(const sf_conv *conv, const sf_outlet *outlet, place at, vfloat v) {
    const sf_layer *layer = conv->layer;
    const sf_patch *out = &conv->launch->out;
    for (int lane = 0; lane < outlet->lanes; lane++) {
        int y =
            conv->down.first_output + at.y * layer->shuffle.factor[SF_Y] + outlet->phase_y[lane];
        int x =
            conv->across.first_output + at.x * layer->shuffle.factor[SF_X] + outlet->phase_x[lane];
        int channel = outlet->channels[lane];
        if ((unsigned)y >= (unsigned)out->size[SF_Y] || (unsigned)x >= (unsigned)out->size[SF_X])
            continue;
        float value = v[lane];
        if (layer->repeat)
            value += ((const float *)sf_patch_at(&conv->launch->in[1], at.n, channel / LANES,
                                                 layer->repeat > 1 ? at.y : y,
                                                 layer->repeat > 1 ? at.x : x))[channel % LANES];
        if (value != value)
            *conv->stored_nan = true;
        store_sample(out->type, sf_patch_at(out, at.n, channel, y, x), value * layer->store_scale);
    }
}

enum { LONGEST_ROW = 32 };

SF_INLINE void store_bytes(const sf_conv *conv, const sf_outlet *outlet, char *out, vfloat *sums,
                           int count) {
    const float scale = conv->layer->store_scale;
    vint is_nan = {0};
    for (int i = 0; i < count; i++) {
        is_nan |= nan_lanes(sums[i]);
        sums[i] = (vfloat)to_bytes(sums[i] * scale);
    }
    if (any(is_nan))
        for (int lane = 0; lane < outlet->lanes; lane++)
            if (is_nan[lane])
                *conv->stored_nan = true;
    const ptrdiff_t step = outlet->steps[2];
    for (int lane = 0, lanes = outlet->lanes; lane < lanes; lane++) {
        char *to = out + outlet->offsets[lane];
        for (int i = 0; i < count; i++)
            to[i * step] = ((const char *)&sums[i])[4 * lane];
    }
}

/* For any convolution. It may overwrite `sums`, which have their bias. */
static void let_out_any(const sf_conv *conv, const sf_outlet *outlet, place at, vfloat *sums,
                        int count) {
    const sf_layer *layer = conv->layer;
    const vfloat slopes = load_floats(outlet->slopes);
    for (int i = 0; i < count && layer->map.curve; i++)
        sums[i] = layer->map.curve == SF_LEAKY ? leak(sums[i], slopes)
                                               : apply_curve(&layer->map, sums[i], slopes);
    bool is_inside = at.y >= outlet->first_y && at.y < outlet->end_y;
    int first = SF_MAX(outlet->first_x - at.x, 0),
        end = is_inside ? SF_MIN(outlet->end_x - at.x, count) : 0;
    for (int i = 0; i < count && layer->stores; i++)
        if (i < first || i >= end)
            store_each(conv, outlet, (place){at.n, at.y, at.x + i}, sums[i]);

    at.x += first, sums += first, count = end - first;
    if (count <= 0)
        return;
    char *out = outlet->out + offset_of(outlet->steps, at);
    if (outlet->residual) {
        const char *from = outlet->residual + offset_of(outlet->residual_steps, at);
        for (int i = 0; i < count; i++, from += outlet->residual_steps[2])
            sums[i] += layer->stores ? (vfloat)shuffle(load_ints(from), load_ints(outlet->channels))
                                     : load_floats(from);
    }
    if (layer->stores)
        store_bytes(conv, outlet, out, sums, count);
    else
        for (ptrdiff_t i = 0, step = outlet->steps[2]; i < count; i++)
            store_floats(out + i * step, sums[i]);
}

/* Takes the first `valid` of `count` sums along a row. */
SF_INLINE void let_out_row(const sf_conv *conv, const sf_outlet *outlet, place at,
                           const vfloat *sums, int count, int valid) {
    const vfloat bias = load_floats(outlet->biases);
    if (conv->is_plain) {
        const vfloat slope = conv->layer->map.curve ? load_floats(outlet->slopes) : floats_of(1);
        vfloat *out = (vfloat *)(outlet->out + offset_of(outlet->steps, at));
        REPEAT(i, count)
            if (i < valid)
                out[i] = leak(sums[i] + bias, slope);
    } else {
        vfloat biased[LONGEST_ROW];
        REPEAT(i, count)
            biased[i] = sums[i] + bias;
        let_out_any(conv, outlet, at, biased, SF_MIN(count, valid));
    }
}
