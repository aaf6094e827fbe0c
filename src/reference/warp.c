/* Warps and pads. ir/warp_math.h has the part of the definition that every device compiles. */
#include "ir/warp.h"

#include <string.h>

#include "reference/reference.h"

enum { MOST_TAPS = 8 };

/* The first tap on one axis, and how far the position lies past the pixel below it. */
typedef struct place {
    int first;
    float fraction;
} place;

/* NULL stands for the fill. */
static const void *find_sample(const sfumo_tensor *picture, const sf_canvas *canvas, int x, int y,
                               int c) {
    x = sf_border_index(x, sf_width(picture), canvas->border);
    y = sf_border_index(y, sf_height(picture), canvas->border);
    return x < 0 || y < 0 ? NULL : sf_sample_at(picture, x, y, c);
}

static void copy_sample(const sfumo_tensor *out, const sf_canvas *canvas, int x, int y, int c,
                        const void *sample) {
    if (sample)
        memcpy(sf_sample_at(out, x, y, c), sample, (size_t)sf_size_of(out->type));
    else
        sf_write(out, x, y, c, canvas->fill[c % SF_RGBA_CHANNELS]);
}

void sf_define_pad(const sf_node *node, const sf_launch *launch) {
    const sf_pad *pad = node->pad;
    for (int y = 0; sf_goes_on(launch, y, pad->canvas.height); y++)
        for (int x = 0; x < pad->canvas.width; x++)
            for (int c = 0; c < sf_channels(&launch->output); c++)
                copy_sample(
                    &launch->output, &pad->canvas, x, y, c,
                    find_sample(&launch->input, &pad->canvas, x - pad->left, y - pad->top, c));
}

/* Right on a pixel, the others do not count, even if they are NaN. */
static float interpolate(const float *samples, int taps, float fraction) {
    if (!fraction)
        return samples[SF_TAPS_BEFORE(taps)];
    if (taps == 2)
        return fmaf(fraction, samples[1] - samples[0], samples[0]);
    float weights[MOST_TAPS] = {0};
    sf_warp_weights(weights, taps, fraction);
    float sum = weights[0] * samples[0];
    for (int i = 1; i < taps; i++)
        sum = fmaf(weights[i], samples[i], sum);
    return sum;
}

/* Linear, for bytes. It is exact in doubles, and then rounded to a `step`, with ties up. */
static float interpolate_bytes(const float *samples, double fraction, double step) {
    return (float)(floor((samples[0] + (samples[1] - samples[0]) * fraction) / step + 0.5) * step);
}

/* Along the rows, then down. */
static double mix(const sf_warp *warp, const sfumo_tensor *in, place x, place y, int c) {
    const double fill = warp->canvas.fill[c % SF_RGBA_CHANNELS];
    const bool counts_steps = sf_counts_steps(warp, in->type);
    float row[MOST_TAPS] = {0}, column[MOST_TAPS] = {0};
    bool meets_picture = false;
    for (int j = 0; j < warp->taps; j++) {
        for (int i = 0; i < warp->taps; i++) {
            const void *sample = find_sample(in, &warp->canvas, x.first + i, y.first + j, c);
            row[i] = (float)(sample ? sf_load(in->type, sample) : fill);
            meets_picture |= sample != NULL;
        }
        column[j] = counts_steps ? interpolate_bytes(row, x.fraction, 1.0 / SF_WARP_UNIT)
                                 : interpolate(row, warp->taps, x.fraction);
    }
    return !meets_picture ? fill
           : counts_steps ? interpolate_bytes(column, y.fraction, 1)
                          : interpolate(column, warp->taps, y.fraction);
}

static place place_at(int origin, float position, int taps) {
    position = fminf(fmaxf(position, -SF_WARP_FAR), SF_WARP_FAR);
    float whole = taps == 1 ? rintf(position) : floorf(position);
    return (place){origin + (int)whole - SF_TAPS_BEFORE(taps), position - whole};
}

/* From the frame's origin; NaN behind the horizon. */
static float position_of(const sf_frame *frame, int axis, int x, int y) {
    int i = x % SF_WARP_TILE - SF_WARP_TILE / 2, j = y % SF_WARP_TILE - SF_WARP_TILE / 2;
    float w = sf_frame_row(frame->m + 6, (float)i, (float)j);
    return w > 0 ? sf_frame_row(axis ? frame->m + 3 : frame->m, (float)i, (float)j) * (1 / w) : NAN;
}

static void warp_pixel(const sf_warp *warp, const sf_launch *launch, const sf_frame *frame, int x,
                       int y) {
    const sfumo_tensor *in = &launch->input, *out = &launch->output;
    place along[2];
    bool has_position = true;
    for (int axis = 0; axis < 2; axis++) {
        float position = warp->guide == SF_BY_MAP ? sf_read(&launch->inputs[1], x, y, axis)
                                                  : position_of(frame, axis, x, y);
        if (sf_counts_steps(warp, in->type))
            position = rintf(position * SF_WARP_STEPS) / SF_WARP_STEPS;
        has_position &= !isnan(position);
        along[axis] = place_at(frame->origin[axis], isnan(position) ? 0 : position, warp->taps);
    }
    for (int c = 0; c < sf_channels(in); c++) {
        if (!has_position)
            copy_sample(out, &warp->canvas, x, y, c, NULL);
        else if (warp->taps == 1)
            copy_sample(out, &warp->canvas, x, y, c,
                        find_sample(in, &warp->canvas, along[0].first, along[1].first, c));
        else
            sf_write(out, x, y, c, mix(warp, in, along[0], along[1], c));
    }
}

void sf_define_warp(const sf_node *node, const sf_launch *launch) {
    const sf_warp *warp = node->warp;
    const sf_matrix matrix = sf_matrix_of(warp, &launch->input, &launch->inputs[1]);
    sf_frame frame = {0};
    for (int y = 0; sf_goes_on(launch, y, warp->canvas.height); y++) {
        for (int x = 0; x < warp->canvas.width; x++) {
            if (warp->guide != SF_BY_MAP && x % SF_WARP_TILE == 0)
                frame = sf_frame_at(&matrix, x, y - y % SF_WARP_TILE);
            warp_pixel(warp, launch, &frame, x, y);
        }
    }
}
