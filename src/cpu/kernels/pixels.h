/* Lines of pixels with few channels, as floats side by side: from features, or through a load. */
#pragma once

#include "cpu/kernels/conv.h"

enum { AHEAD = 4 }; /* rows of the picture, to prefetch */

static void load_each_pixel(const sf_conv *conv, float *to, const char *row, int x, int count) {
    const sf_load_spec *load = &conv->layer->load;
    const sf_patch *in = conv->launch->in;
    const int channels = sf_inputs(conv->layer), last = in->size[SF_X] * load->enlarge - 1;
    for (int end = x + count; x < end; x++) {
        int at = SF_MIN(SF_MAX(x - load->pad[SF_X], 0), last);
        const char *sample =
            row + (load->enlarge == 1 ? at : at / load->enlarge) * in->stride[SF_X];
        for (int c = 0; c < channels; c++, sample += in->stride[SF_C])
            *to++ = in->type == SFUMO_U8 ? (float)*(const uint8_t *)sample
                                         : (float)sf_load(in->type, sample);
    }
}

SF_INLINE vfloat load_samples(sfumo_type type, const char *from) {
    return type == SFUMO_U8 ? to_floats(load_u8(from)) : load_floats(from);
}

/* LANES pixels or more, whose channels lie in planes. */
SF_INLINE void interleave_planes(float *to, const sf_patch *in, const char *from, int count,
                                 int channels) {
    vint lanes;
    REPEAT(lane, LANES)
        lanes[lane] = lane;
    for (int x = 0; x < count; x += LANES) {
        const ptrdiff_t at = SF_MIN(x, count - LANES);
        vint planes[SF_FEW_INPUTS];
        REPEAT(c, channels)
            planes[c] =
                (vint)load_samples(in->type, from + c * in->stride[SF_C] + at * in->stride[SF_X]);
        REPEAT(c, channels)
            __builtin_prefetch(from + AHEAD * in->stride[SF_Y] + c * in->stride[SF_C] +
                                   at * in->stride[SF_X],
                               0, 2);
        REPEAT(v, channels) {
            const vint sample = lanes + v * LANES;
            vint mixed = {0};
            REPEAT(c, channels)
                mixed |= shuffle(planes[c], sample / channels) & (sample % channels == c);
            store_ints(to + at * channels + v * LANES, mixed);
        }
    }
}

/* Returns false if the picture's type or layout has no quick way. */
static bool load_pixel_vectors(const sf_patch *in, float *to, const char *from, int count,
                               int channels) {
    const int64_t size = in->type == SFUMO_U8 ? 1 : sizeof(float),
                  samples = (int64_t)count * channels;
    if (in->type != SFUMO_U8 && in->type != SFUMO_F32)
        return false;
    if (samples >= LANES && in->stride[SF_X] == channels * size &&
        (channels == 1 || in->stride[SF_C] == size)) {
        for (int64_t i = 0; i < samples; i += LANES) {
            int64_t at = SF_MIN(i, samples - LANES);
            __builtin_prefetch(from + AHEAD * in->stride[SF_Y] + at * size, 0, 2);
            store_floats(to + at, load_samples(in->type, from + at * size));
        }
        return true;
    }
    if (count < LANES || in->stride[SF_X] != size || channels != 3)
        return false;
    interleave_planes(to, in, from, count, 3);
    return true;
}

/* Positions count in the operand, which the load would have made. */
static void load_pixels(const sf_conv *conv, float *to, int n, int y, int x, int count) {
    const sf_load_spec *load = &conv->layer->load;
    const sf_patch *in = conv->launch->in;
    const ptrdiff_t channels = sf_inputs(conv->layer);
    const char *row = sf_patch_at(in, n, 0, sf_loaded_index(load, SF_Y, y, in->size[SF_Y]), 0);
    const int left = x - load->pad[SF_X];
    int first = (int)sf_clamp(-left, 0, count),
        end = (int)sf_clamp(in->size[SF_X] - left, first, count);
    if (load->enlarge > 1 ||
        !load_pixel_vectors(in, to + first * channels, row + (left + first) * in->stride[SF_X],
                            end - first, (int)channels))
        end = first;
    if (first)
        load_each_pixel(conv, to, row, x, first);
    if (end < count)
        load_each_pixel(conv, to + end * channels, row, x + end, count - end);
    bool changes = load->scale != 1;
    for (int c = 0; c < channels; c++)
        changes |= load->offsets[c] != 0;
    if (!changes)
        return;
    float offsets[LANES + SF_LOADED_CHANNELS];
    for (int i = 0, c = 0; i < SF_COUNT(offsets); i++, c = c + 1 < channels ? c + 1 : 0)
        offsets[i] = load->offsets[c];
    const vfloat scale = floats_of(load->scale);
    for (ptrdiff_t i = 0, c = 0, turn = LANES % (int)channels; i < count * channels; i += LANES) {
        store_floats(to + i, multiply_add(load_floats(to + i), scale, load_floats(offsets + c)));
        c += c + turn < channels ? turn : turn - channels;
    }
}

/* `count` pixels from column `x` of a row of in[0], with zeros for the padding. It writes up to
 * two vectors more. */
static void pack_pixels(const sf_conv *conv, float *to, int n, int y, int x, int count) {
    const sf_layer *layer = conv->layer;
    const sf_patch *in = conv->launch->in;
    const ptrdiff_t channels = sf_inputs(layer);
    const int *size = layer->loads ? layer->in->box.size : in->size;
    const int first = y < 0 || y >= size[SF_Y] ? count : (int)sf_clamp(-x, 0, count),
              end = (int)sf_clamp(size[SF_X] - x, first, count);
    for (ptrdiff_t i = 0; i < first * channels; i += LANES)
        store_floats(to + i, (vfloat){0});
    if (layer->loads && first < end)
        load_pixels(conv, to + first * channels, conv->launch->out.from[SF_N] + n, y, x + first,
                    end - first);
    for (int i = first; i < end && !layer->loads; i++)
        store_quad(to + i * channels, load_quad(sf_patch_at(in, n, 0, y, x + i)));
    for (ptrdiff_t i = end * channels; i < count * channels; i += LANES)
        store_floats(to + i, (vfloat){0});
}
