/* One band of each primitive that has a window, from the kernels. */
#include <string.h>

#include "cpu/chain.h"

static int samples_in(const sf_band *band) {
    return band->columns->padded * band->link->channels;
}

static int samples_out(const sf_band *band) {
    return band->columns->count * band->link->channels;
}

static void separable(const sf_band *band) {
    const sf_kernels *kernels = band->kernels;
    const sf_window *window = &band->link->node->window;
    const sf_separable *filter = &band->link->node->separable;
    int channels = band->link->channels;
    sf_sum down = {filter->column, 1, window->height, 0, 0};
    sf_sum across = {filter->row, window->width, 1, channels, filter->delta};
    kernels->sum_band(band->line, band->window, &down, samples_in(band));
    for (int r = 0; r < band->rows; r++) {
        const void *line = sf_row(band->line, r);
        const float *centre = band->window[r + window->anchor_y];
        kernels->sum_row(sf_row(band->result, r), &line, &across, samples_out(band));
        if (filter->sharpen)
            kernels->sharpen(sf_row(band->result, r), centre + window->anchor_x * channels,
                             filter->sharpen, samples_out(band));
    }
}

static void dense(const sf_band *band) {
    const sf_node *node = band->link->node;
    sf_sum sum = {node->dense.taps, node->window.width, node->window.height, band->link->channels,
                  node->dense.delta};
    band->kernels->sum_band(band->result, band->window, &sum, samples_out(band));
}

static void fixed(const sf_band *band) {
    const sf_kernels *kernels = band->kernels;
    const sf_link *link = band->link;
    void *line = band->line.data;
    for (int r = 0; r < band->rows; r++) {
        if (link->row_pairs.count) {
            kernels->gaussian_column(line, band->window + r, link->column_pairs, samples_in(band));
            kernels->gaussian_row(sf_row(band->result, r), line, link->row_pairs, samples_out(band));
        } else {
            kernels->fixed_column(line, link->node, band->window + r, samples_in(band));
            kernels->fixed_row(sf_row(band->result, r), link->node, line, samples_out(band));
        }
    }
}

/* The column sums move down a row at a time, so their cost does not depend on the height. */
static void box(const sf_band *band) {
    const sf_kernels *kernels = band->kernels;
    const sf_node *node = band->link->node;
    sfumo_type type = band->link->ring_type;
    int32_t *sums = sf_row(band->line, 0);
    int height = node->window.height;
    if (!band->follows) {
        memset(sums, 0, (size_t)samples_in(band) * sizeof *sums);
        for (int j = 0; j < height; j++)
            kernels->box_slide(sums, type, band->window[j], NULL, samples_in(band));
    }
    for (int r = 0; r < band->rows; r++) {
        kernels->box_slide(sums, type, band->window[r + height], band->window[r], samples_in(band));
        kernels->box_row(sf_row(band->result, r), node, sums, sf_row(band->line, 1), samples_out(band));
    }
}

static void resample(const sf_band *band) {
    const sf_resample *axes = &band->link->node->resample;
    const sf_columns *columns = band->columns;
    const sf_span *spans = axes->y.spans + band->y;
    float *line = sf_row(band->line, 0);
    for (int r = 0; r < band->rows; r++) {
        const float *weights = axes->y.weights + (ptrdiff_t)(band->y + r) * axes->y.taps;
        band->kernels->sum_row(line, band->window + (spans[r].first - spans->first),
                               &(sf_sum){weights, 1, spans[r].count, 0, -0.0f}, samples_in(band));
        band->kernels->resample_row(sf_row(band->result, r), line, columns->window, &axes->x,
                                    columns->first, columns->count, band->link->channels);
    }
}

static void susan(const sf_band *band) {
    for (int r = 0; r < band->rows; r++)
        band->kernels->susan(sf_row(band->result, r), band->link->node, band->window + r,
                             samples_out(band));
}

void sf_compute_band(const sf_band *band) {
    static void (*const by_kind[])(const sf_band *) = {
        [SF_SEPARABLE] = separable, [SF_FIXED] = fixed,        [SF_DENSE] = dense,       [SF_BOX] = box,
        [SF_SUSAN] = susan,         [SF_PEAKS] = sf_add_peaks, [SF_RESAMPLE] = resample,
    };
    by_kind[band->link->node->kind](band);
}
