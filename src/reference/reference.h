/* The device that defines each kind of node, in plain scalar C. */
#pragma once

#include "run/turns.h"

/* The condition of a loop over rows, which ends early if the run is cancelled. */
static inline bool sf_goes_on(const sf_launch *launch, int y, int height) {
    return y < height && !sf_must_stop(launch, true, (double)y / height);
}

#define SF_REFERENCE_NAME "plain scalar C, which defines the results"

sfumo_status sf_open_reference(const sfumo_device_options *options, sfumo_device **device);

typedef void sf_definition(const sf_node *node, const sf_launch *launch);

sf_definition sf_define_in_doubles, sf_define_expression, sf_define_convert, sf_define_gray,
    sf_define_separable, sf_define_integer_sums, sf_define_dense, sf_define_resample,
    sf_define_susan, sf_define_peaks, sf_define_copy, sf_define_lookup, sf_define_reduce,
    sf_define_label, sf_define_warp, sf_define_pad, sf_define_fast, sf_define_bilateral,
    sf_define_integer_resample, sf_define_top;

sfumo_status sf_prepare_definition(sfumo_device *device, sf_step *step, sf_heap *heap);
sfumo_status sf_define_attention(const sf_layer *layer, const sf_layer_launch *launch);
sfumo_status sf_define_layer(sfumo_device *device, const sf_step *step,
                             const sf_layer_launch *launch);

static inline float sf_read(const sfumo_tensor *picture, int x, int y, int channel) {
    return (float)sf_load(picture->type, sf_sample_at(picture, x, y, channel));
}

static inline void sf_write(const sfumo_tensor *picture, int x, int y, int channel, double value) {
    sf_store(picture->type, sf_sample_at(picture, x, y, channel), value);
}

/* The sample under tap (i, j) of the window of output pixel (x, y). */
static inline float sf_read_tap(const sfumo_tensor *picture, const sf_window *window, int x, int y,
                                int i, int j, int channel) {
    x = sf_border_index(x + i - window->anchor_x, sf_width(picture), window->border);
    y = sf_border_index(y + j - window->anchor_y, sf_height(picture), window->border);
    return x < 0 || y < 0 ? window->outside : sf_read(picture, x, y, channel);
}
void sf_define_tensor_layer(const sf_layer *layer, const sf_layer_launch *launch);
