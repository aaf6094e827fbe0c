/* Features are f32 planes here, one for each channel, and sums are in double. */
#include "reference/reference.h"

static float *feature_at(const sfumo_tensor *features, int x, int y, int channel) {
    const int64_t *strides = features->strides;
    return (float *)(sf_origin(features) + channel * strides[0] + y * strides[1] + x * strides[2]);
}

void sf_define_tile_load(const sf_node *node, const sf_launch *launch) {
    const sfumo_tensor *in = &launch->input, *out = &launch->output;
    const sf_tile *tile = &node->tile;
    for (int c = 0; c < out->shape[0]; c++)
        for (int y = 0; y < out->shape[1]; y++)
            for (int x = 0; x < out->shape[2]; x++)
                *feature_at(out, x, y, c) =
                    tile->scale * sf_read(in,
                                          sf_tile_source(tile, launch->tile_x + x, sf_width(in)),
                                          sf_tile_source(tile, launch->tile_y + y, sf_height(in)),
                                          sf_channels(in) > 1 ? c : 0);
}

static float convolve(const sf_layer *layer, const sfumo_tensor *in, int x, int y, int output) {
    double sum = layer->bias[output];
    for (int input = 0; input < layer->inputs; input++) {
        for (int j = 0; j < SF_CONV_SIDE; j++) {
            const float *row = feature_at(in, x, y + j, input);
            double part = 0;
            for (int i = 0; i < SF_CONV_SIDE; i++)
                part += (double)sf_weight(layer, output, input, j * SF_CONV_SIDE + i) * row[i];
            sum += part;
        }
    }
    return (float)(sum < 0 ? sum * layer->slope : sum);
}

void sf_define_conv(const sf_node *node, const sf_launch *launch) {
    const sfumo_tensor *out = &launch->output;
    for (int y = 0; y < out->shape[1]; y++)
        for (int c = 0; c < out->shape[0]; c++)
            for (int x = 0; x < out->shape[2]; x++)
                *feature_at(out, x, y, c) = convolve(node->layer, &launch->input, x, y, c);
}

void sf_define_tile_store(const sf_node *node, const sf_launch *launch) {
    const sfumo_tensor *in = &launch->input, *out = &launch->output;
    int pooled = node->input->features / sf_channels(out);
    for (int y = 0; y < in->shape[1] && launch->tile_y + y < sf_height(out); y++) {
        for (int x = 0; x < in->shape[2] && launch->tile_x + x < sf_width(out); x++) {
            for (int c = 0; c < sf_channels(out); c++) {
                double sum = 0;
                for (int i = 0; i < pooled; i++)
                    sum += *feature_at(in, x, y, c + i);
                sf_write(out, launch->tile_x + x, launch->tile_y + y, c,
                         sum / pooled * node->tile.scale);
            }
        }
    }
}
