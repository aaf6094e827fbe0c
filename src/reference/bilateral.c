#include "ir/bilateral.h"

#include "reference/reference.h"

static void filter_pixel(const sf_node *node, const sf_launch *launch, int x, int y) {
    const sfumo_tensor *in = &launch->input;
    const int radius = node->window.anchor_x, channels = sf_channels(in);
    float weights = 1, sums[SF_RGBA_CHANNELS] = {0};
    for (int dy = -radius; dy <= radius; dy++) {
        for (int reach = sf_disc_reach(radius, dy), dx = -reach; dx <= reach; dx++) {
            if (!dx && !dy)
                continue;
            float differences[SF_RGBA_CHANNELS], distance = 0;
            for (int c = 0; c < channels; c++) {
                float sample = sf_read_tap(in, &node->window, x, y, radius + dx, radius + dy, c);
                differences[c] = sf_bounded(sample) - sf_bounded(sf_read(in, x, y, c));
                distance += fabsf(differences[c]);
            }
            float weight = sf_likeness(node->bilateral, distance) *
                           node->bilateral->nearness[dx * dx + dy * dy];
            weights += weight;
            for (int c = 0; c < channels; c++)
                sums[c] = fmaf(weight, differences[c], sums[c]);
        }
    }
    for (int c = 0; c < channels; c++)
        sf_write(&launch->output, x, y, c, fmaf(sums[c], 1 / weights, sf_read(in, x, y, c)));
}

void sf_define_bilateral(const sf_node *node, const sf_launch *launch) {
    for (int y = 0; sf_goes_on(launch, y, sf_height(&launch->input)); y++)
        for (int x = 0; x < sf_width(&launch->input); x++)
            filter_pixel(node, launch, x, y);
}
