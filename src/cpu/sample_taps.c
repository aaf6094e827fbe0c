/* A resampling's taps along a row, laid out so that each lane of a vector can have its own. */
#include "cpu/chain.h"

enum { FEWEST_PIXELS = 3 }; /* in a vector; fewer do not pay for the shuffles */

/* The longest run of pixels whose first inputs always lie within one vector. */
static int pixels_in_vector(const sf_span *spans, int width, int channels, int lanes) {
    const int room = lanes / channels;
    int pixels = room;
    for (int x = 0; x < width; x++)
        while (pixels && spans[SF_MIN(x + pixels, width) - 1].first - spans[x].first >= room)
            pixels--;
    return pixels;
}

sfumo_status sf_spread_taps(sf_link *link, int lanes, sf_heap *heap) {
    const sf_axis *axis = &link->node->resample.x;
    const int width = sf_width(&link->node->output->tensor), channels = link->channels;
    const int pixels = pixels_in_vector(axis->spans, width, channels, lanes);
    /* Their kernel reads every tap, even past the end of a row. */
    if (pixels < FEWEST_PIXELS || axis->taps > SF_OVERRUN / (int)sizeof(float) / channels - lanes)
        return SFUMO_OK;

    const size_t pitch = (size_t)width * (size_t)channels + (size_t)lanes;
    int32_t *firsts = sf_heap_new(heap, pitch, sizeof *firsts);
    int32_t *counts = sf_heap_new(heap, pitch, sizeof *counts);
    float *weights = sf_heap_new(heap, pitch * (size_t)axis->taps, sizeof *weights);
    if (!firsts || !counts || !weights)
        return SF_OUT_OF_MEMORY();
    for (size_t x = 0, i = 0; x < (size_t)width; x++) {
        const float *own = axis->weights + x * (size_t)axis->taps;
        for (int c = 0; c < channels; c++, i++) {
            firsts[i] = axis->spans[x].first * channels + c;
            counts[i] = axis->spans[x].count;
            for (int n = 0; n < axis->taps; n++)
                weights[(size_t)n * pitch + i] = n < counts[i] ? own[n] : -0.0f;
        }
    }
    link->spread = (sf_sample_taps){firsts,     counts,   weights,          (ptrdiff_t)pitch,
                                    axis->taps, channels, pixels * channels};
    return SFUMO_OK;
}
