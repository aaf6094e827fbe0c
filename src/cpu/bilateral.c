/* Two pixels weigh the same for each other, so each weight is computed once. A row finds those
 * towards its right and the rows below. It adds itself to the sums of those rows, which wait in a
 * ring, and finishes its own. A strip is cut into blocks of one line, each with rings of its own.
 */
#include "cpu/bilateral.h"

#include "cpu/block.h"
#include "ir/bilateral.h"

enum { USUAL_WEIGHTS = 12, MOST_WEIGHTS = 2 * SF_MAX_BILATERAL_RADIUS + 1 }; /* lines at a time */

typedef struct filter {
    const sf_band *band;
    const sf_bilateral_kernels *kernels;
    const sf_bilateral *parameters;
    int radius, channels;
    float *spare, *weights; /* lines that all blocks use: one for each channel, and the others */
    int reaches[SF_MAX_BILATERAL_RADIUS + 1];

    int x, pixels;                            /* what the block reads of the padded rows */
    float *rows[SF_MAX_BILATERAL_RADIUS + 1]; /* its ring from this row on: samples, then sums */
} filter;

static float *line_at(float *lines, int64_t index) {
    return lines + index * SF_LINE_PITCH;
}

static int weight_lines(int radius) {
    return SF_MAX(2 * radius + 1, USUAL_WEIGHTS);
}

static int ring_lines(int radius, int channels) {
    return (radius + 1) * (2 * channels + 1);
}

/* Kernels read up to a radius beyond both ends of a line, for results that are not used. */
int64_t sf_bilateral_bytes(const sf_node *node, int64_t columns) {
    int radius = node->window.anchor_x, channels = sf_channels(&node->input->tensor);
    int64_t blocks = sf_ceil_div(columns, SF_LINE_PIXELS - 2 * radius);
    return (channels + weight_lines(radius) + blocks * ring_lines(radius, channels)) *
           SF_LINE_PITCH * (int64_t)sizeof(float);
}

static void enter_ring(filter *filter, float *ring, int y) {
    for (int slots = filter->radius + 1, slot = (y + slots) % slots, dy = 0; dy < slots; dy++) {
        filter->rows[dy] = line_at(ring, (int64_t)slot * (2 * filter->channels + 1));
        slot = slot + 1 < slots ? slot + 1 : 0;
    }
}

static void move_down(filter *filter) {
    float *carried = filter->rows[0];
    for (int dy = filter->radius; dy >= 0; dy--) {
        float *next = filter->rows[dy];
        filter->rows[dy] = carried;
        carried = next;
    }
}

/* Rows count from the band's first. */
static void split_channels(const filter *filter, float *lines, int row) {
    const sf_kernels *kernels = filter->band->kernels;
    const sf_link *link = filter->band->link;
    const char *pixels = filter->band->input[row + filter->radius];
    pixels += (ptrdiff_t)filter->x * filter->channels * link->size;
    if (link->type == SFUMO_U8 && filter->channels == 3) {
        filter->kernels->split_rgb(lines, (const uint8_t *)pixels, filter->pixels);
        return;
    }
    for (int c = 0; c < filter->channels; c++, pixels += link->size) {
        const void *channel = pixels;
        if (filter->channels > 1) {
            kernels->pick_channel(filter->weights, pixels, link->size, filter->channels, 1,
                                  filter->pixels);
            channel = filter->weights;
        }
        kernels->to_f32(line_at(lines, c), link->type, channel, filter->pixels, NULL);
    }
}

static void take_row(const filter *filter, int row, int dy) {
    float *samples = filter->rows[dy];
    split_channels(filter, samples, row + dy);
    for (int c = 0; c < filter->channels && filter->band->link->type == SFUMO_F32; c++)
        filter->kernels->bound(line_at(samples, c), filter->pixels);
}

static void add(const filter *filter, int dy, bool goes_on, const sf_neighbours *neighbours,
                int count) {
    filter->kernels->add(line_at(filter->rows[dy], filter->channels), goes_on, filter->rows[dy],
                         neighbours, count, filter->channels, filter->pixels);
}

/* Finds the weights between a row and as many rows from `dy` on as there is room for, and adds each
 * to the other's sums. Returns the next row. No sum reads a weight that has only just been stored,
 * as a load that straddles two stores waits for both. */
static int exchange(const filter *filter, int first) {
    const float *centres = filter->rows[0];
    sf_neighbours own[MOST_WEIGHTS + SF_MAX_BILATERAL_RADIUS], theirs[MOST_WEIGHTS];
    const int left = first ? 0 : filter->radius; /* neighbours in its own row, which come first */
    int end = first, used = 0;
    for (; end <= filter->radius; end++) {
        const int reach = filter->reaches[end], start = used;
        if (used + 2 * reach + 1 > weight_lines(filter->radius))
            break;
        for (int dx = end ? -reach : 1; dx <= reach; dx++, used++) {
            float *weights = line_at(filter->weights, used);
            filter->kernels->weigh(weights, centres, filter->rows[end] + dx, filter->channels,
                                   filter->parameters->reciprocal,
                                   filter->parameters->nearness[dx * dx + end * end],
                                   filter->pixels);
            own[left + used] = (sf_neighbours){weights, filter->rows[end] + dx};
            (end ? theirs : own)[start + reach - dx] = (sf_neighbours){weights - dx, centres - dx};
        }
    }
    add(filter, 0, true, own, left + used);
    for (int dy = SF_MAX(first, 1), start = left; dy < end; start += 2 * filter->reaches[dy++] + 1)
        add(filter, dy, dy < filter->radius, theirs + start, 2 * filter->reaches[dy] + 1);
    return end;
}

static void finish_row(const filter *filter, int row, void *out) {
    const sf_kernels *kernels = filter->band->kernels;
    const sf_link *link = filter->band->link;
    const int channels = filter->channels, count = filter->pixels - 2 * filter->radius;
    float *centres = filter->rows[0], *sums = line_at(centres, channels);
    if (link->type == SFUMO_U8 && channels % 2) {
        filter->kernels->finish_bytes(out, sums + filter->radius, centres + filter->radius,
                                      channels, count);
        return;
    }
    if (link->type == SFUMO_F32) /* again, without bounds */
        split_channels(filter, centres, row);
    filter->kernels->finish(sums, centres, channels, filter->pixels);
    for (int c = 0; c < channels; c++)
        kernels->from_f32(link->type, channels > 1 ? line_at(filter->spare, c) : out,
                          line_at(sums, c + 1) + filter->radius, count);
    if (channels > 1)
        kernels->interleave(out, (sf_rows){(char *)filter->spare, SF_LINE_PITCH * sizeof(float)},
                            link->size, channels, count);
}

/* Below a band that it did not make, a block first goes through the rows above. */
static void filter_block(filter *filter, float *ring, const block *block) {
    const sf_band *band = filter->band;
    int row = band->follows ? 0 : -filter->radius;
    enter_ring(filter, ring, band->y + row);
    for (int dy = 0; dy < filter->radius && !band->follows; dy++)
        take_row(filter, row, dy);
    for (; row < band->rows; row++, move_down(filter)) {
        take_row(filter, row, filter->radius);
        for (int dy = 0; dy <= filter->radius;)
            dy = exchange(filter, dy);
        if (row < 0)
            continue;
        finish_row(filter, row, sf_row(block->results, row));
        emit(band, block, row);
    }
}

void sf_bilateral_band(const sf_band *band) {
    const sf_node *node = band->link->node;
    const int radius = node->window.anchor_x, channels = band->link->channels;
    filter filter = {band,     band->kernels->bilateral, node->bilateral, radius,
                     channels, sf_row(band->line, 0)};
    filter.weights = line_at(filter.spare, channels);
    for (int dy = 0; dy <= radius; dy++)
        filter.reaches[dy] = sf_disc_reach(radius, dy);
    float *ring = line_at(filter.weights, weight_lines(radius));
    for (int count; filter.x < band->columns->count; filter.x += count) {
        count = SF_MIN(band->columns->count - filter.x, SF_LINE_PIXELS - 2 * radius);
        filter.pixels = count + 2 * radius;
        block block;
        set_block(band, &block, filter.x * channels, count * channels);
        filter_block(&filter, ring, &block);
        ring = line_at(ring, ring_lines(radius, channels));
    }
}
