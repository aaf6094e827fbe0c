#include "io/formats/gif_palette.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_COLOURS = 255, REFINEMENTS = 2 };

#define TOLERATED_GROWTH 1.3 /* of the error, before a palette is replaced */

static int channel(uint32_t colour, int c) {
    return (int)(colour >> 8 * c & 255);
}

static int cell_of(uint32_t colour) {
    return (int)((colour >> 2 & 0x3f) | (colour >> 4 & 0xfc0) | (colour >> 6 & 0x3f000));
}

/* The slot that holds the colour, or else the empty one where it belongs. */
static uint16_t *slot_of(sf_palette *palette, uint32_t colour) {
    for (uint32_t i = colour * 0x9e3779b1 >> 16;; i++) {
        uint16_t *slot = &palette->entries[i % SF_PALETTE_SLOTS];
        if (!*slot || palette->colours[*slot - 1] == colour)
            return slot;
    }
}

bool sf_find_exact_palette(const uint32_t *pixels, int64_t count, int most, sf_palette *palette) {
    palette->count = 0;
    palette->is_exact = true;
    memset(palette->entries, 0, SF_PALETTE_SLOTS * sizeof *palette->entries);
    for (int64_t i = 0; i < count; i++) {
        uint16_t *slot = pixels[i] ? slot_of(palette, pixels[i]) : NULL;
        if (!slot || *slot)
            continue;
        if (palette->count == most)
            return false;
        palette->colours[palette->count++] = pixels[i];
        *slot = (uint16_t)palette->count;
    }
    return true;
}

/* The index rides in the lowest byte, so that compilers make vectors of the loop. */
static int search(const sf_palette *palette, uint32_t colour) {
    int best = INT32_MAX;
    for (int i = 0; i < palette->count; i++) {
        int distance = 0;
        for (int c = 0; c < 3; c++) {
            int16_t difference = (int16_t)(channel(palette->colours[i], c) - channel(colour, c));
            distance += difference * difference;
        }
        best = SF_MIN(best, distance << 8 | i);
    }
    return best & 255;
}

static int nearest(sf_palette *palette, uint32_t colour) {
    uint16_t *entry = &palette->entries[cell_of(colour)];
    if (!*entry)
        *entry = (uint16_t)(1 + search(palette, colour));
    return *entry - 1;
}

/* The pixels of one cell, or of several. */
typedef struct cluster {
    double weight, sum[3];
} cluster;

static void join(cluster *all, const cluster *part) {
    all->weight += part->weight;
    for (int c = 0; c < 3; c++)
        all->sum[c] += part->sum[c];
}

static uint32_t mean_of(const cluster *cluster) {
    uint32_t colour = SF_OPAQUE;
    for (int c = 0; c < 3; c++)
        colour |= (uint32_t)(cluster->sum[c] / cluster->weight + 0.5) << 8 * c;
    return colour;
}

typedef struct histogram {
    int count, places[SF_PALETTE_CELLS]; /* 1 more than each cell's index */
    cluster cells[SF_PALETTE_CELLS];
} histogram;

static void count_pixels(const uint32_t *pixels, int64_t count, histogram *histogram) {
    for (int64_t i = 0; i < count; i++) {
        uint32_t pixel = pixels[i];
        if (!pixel)
            continue;
        int *place = &histogram->places[cell_of(pixel)];
        *place = *place ? *place : ++histogram->count;
        join(&histogram->cells[*place - 1],
             &(cluster){1, {channel(pixel, 0), channel(pixel, 1), channel(pixel, 2)}});
    }
}

static double measure_error(const histogram *histogram, sf_palette *palette) {
    double error = 0, weight = 0;
    for (const cluster *cell = histogram->cells; cell < histogram->cells + histogram->count;
         cell++) {
        uint32_t colour = mean_of(cell), shown = palette->colours[nearest(palette, colour)];
        for (int c = 0; c < 3; c++) {
            int difference = channel(colour, c) - channel(shown, c);
            error += cell->weight * difference * difference;
        }
        weight += cell->weight;
    }
    return error / SF_MAX(weight, 1);
}

/* A run of the cells, and the cut through it that would lower the squared error most. */
typedef struct box {
    cluster *cells, all;
    int count, axis, level;
    double gain;
} box;

static int level_of(const cluster *cell, int axis) {
    return (int)(cell->sum[axis] / cell->weight);
}

static box make_box(cluster *cells, int count) {
    box made = {cells, .count = count};
    cluster slices[3][256] = {0};
    for (int i = 0; i < count; i++) {
        join(&made.all, &cells[i]);
        for (int axis = 0; axis < 3; axis++)
            join(&slices[axis][level_of(&cells[i], axis)], &cells[i]);
    }
    for (int axis = 0; axis < 3; axis++) {
        cluster below = {0};
        for (int level = 0; level < 256; level++) {
            join(&below, &slices[axis][level]);
            double above = made.all.weight - below.weight, gain = 0;
            for (int c = 0; c < 3 && slices[axis][level].weight && above; c++) {
                double apart =
                    below.sum[c] / below.weight - (made.all.sum[c] - below.sum[c]) / above;
                gain += apart * apart * below.weight * above / made.all.weight;
            }
            if (gain > made.gain)
                made.gain = gain, made.axis = axis, made.level = level;
        }
    }
    return made;
}

static void cut_boxes(histogram *histogram, sf_palette *palette) {
    box boxes[MOST_COLOURS] = {make_box(histogram->cells, histogram->count)};
    int count = 1;
    for (; count < MOST_COLOURS; count++) {
        box *best = boxes;
        for (int i = 1; i < count; i++)
            best = boxes[i].gain > best->gain ? &boxes[i] : best;
        if (!best->gain)
            break;
        int below = 0;
        for (int i = 0; i < best->count; i++) {
            cluster cell = best->cells[i];
            if (level_of(&cell, best->axis) <= best->level)
                best->cells[i] = best->cells[below], best->cells[below++] = cell;
        }
        boxes[count] = make_box(best->cells + below, best->count - below);
        *best = make_box(best->cells, below);
    }
    palette->count = count;
    for (int i = 0; i < count; i++)
        palette->colours[i] = mean_of(&boxes[i].all);
}

/* Moves each colour to the mean of the cells that are nearest to it. */
static void refine(const histogram *histogram, sf_palette *palette) {
    cluster near[MOST_COLOURS] = {0};
    for (const cluster *cell = histogram->cells; cell < histogram->cells + histogram->count; cell++)
        join(&near[search(palette, mean_of(cell))], cell);
    for (int i = 0; i < palette->count; i++)
        if (near[i].weight)
            palette->colours[i] = mean_of(&near[i]);
}

sfumo_status sf_adapt_palette(const uint32_t *pixels, int64_t count, sf_palette *palette) {
    histogram *histogram = calloc(1, sizeof *histogram);
    if (!histogram)
        return SF_OUT_OF_MEMORY();
    count_pixels(pixels, count, histogram);
    if (!palette->count ||
        measure_error(histogram, palette) > TOLERATED_GROWTH * palette->error + 1) {
        cut_boxes(histogram, palette);
        for (int i = 0; i < REFINEMENTS; i++)
            refine(histogram, palette);
        memset(palette->entries, 0, sizeof palette->entries);
        palette->error = measure_error(histogram, palette);
    }
    free(histogram);
    return SFUMO_OK;
}

/* Bayer's matrix of 8x8, from 0 to 63. */
static int threshold_at(int x, int y) {
    int threshold = 0;
    for (int bit = 0; bit < 3; bit++)
        threshold = threshold << 2 | ((x ^ y) >> bit & 1) << 1 | (y >> bit & 1);
    return threshold;
}

/* Mixes the nearest colour with one from the pixel's other side, each by its share. */
static int dither(sf_palette *palette, uint32_t pixel, int threshold) {
    int first = nearest(palette, pixel), miss[3];
    uint32_t beyond = 0;
    for (int c = 0; c < 3; c++) {
        miss[c] = channel(pixel, c) - channel(palette->colours[first], c);
        beyond |= (uint32_t)sf_clamp(channel(pixel, c) + 2 * miss[c], 0, 255) << 8 * c;
    }
    int second = nearest(palette, beyond), along = 0, length = 0;
    for (int c = 0; c < 3; c++) {
        int step = channel(palette->colours[second], c) - channel(palette->colours[first], c);
        along += miss[c] * step;
        length += step * step;
    }
    return 128 * along > (2 * threshold + 1) * length ? second : first;
}

void sf_map_to_palette(sf_palette *palette, const uint32_t *pixels, int count, int y,
                       uint8_t *indices) {
    int thresholds[8];
    for (int i = 0; i < 8; i++)
        thresholds[i] = threshold_at(i, y);
    for (int i = 0; i < count; i++)
        indices[i] = (uint8_t)(!pixels[i]          ? palette->count
                               : palette->is_exact ? *slot_of(palette, pixels[i]) - 1
                                                   : dither(palette, pixels[i], thresholds[i % 8]));
}
