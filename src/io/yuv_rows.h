/* Y'CbCr planes a row at a time, in loops that compilers vectorise. Floats count in the planes' own
 * steps, from black and from neutral. */
#pragma once

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "io/y4m.h"

/* For AVX2's shuffles, which interleaved pixels need. Neither version fuses its multiplications.
 * Clones are chosen before ThreadSanitizer has started, which it does not survive. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define VECTORISED
#endif

/* The planes' levels, and their matrix for RGB that counts in steps of luma. */
typedef struct coding {
    float black, white, neutral; /* `white` is counted from black */
    int top;
    float red, blue;        /* their shares of luma */
    float u_blue, v_red;    /* what a step of chroma adds to blue, or to red */
    float u_green, v_green; /* and takes from green */
} coding;

typedef struct colour {
    float r, g, b;
} colour;

typedef struct converter {
    const sf_planes *planes;
    const sf_y4m *video;
    coding coding;
    ptrdiff_t width;
    float *rows; /* see row() */
} converter;

enum { ROWS = 13, MARGIN = 8 };

static inline coding coding_of(const sf_y4m *video, sf_matrix matrix) {
    static const float shares[][2] = {
        [SF_BT601] = {.299f, .114f}, {.2126f, .0722f}, {.2627f, .0593f}};
    float step = (float)(1 << (video->bits - 8)), red = shares[matrix][0], blue = shares[matrix][1];
    bool full = video->full_range || (video->grey && !video->states_range);
    float gain = full ? 2 : 2 * 219.0f / 224, u_blue = gain * (1 - blue), v_red = gain * (1 - red);
    return (coding){.black = full ? 0 : 16 * step,
                    .white = full ? 256 * step - 1 : 219 * step,
                    .neutral = 128 * step,
                    .top = (1 << video->bits) - 1,
                    .red = red,
                    .blue = blue,
                    .u_blue = u_blue,
                    .v_red = v_red,
                    .u_green = u_blue * blue / (1 - red - blue),
                    .v_green = v_red * red / (1 - red - blue)};
}

static inline sfumo_status start(const sf_planes *planes, converter *c) {
    const sf_y4m *video = planes->video;
    *c = (converter){planes, video, coding_of(video, video->matrix), video->size[1]};
    c->rows = calloc((size_t)ROWS * (size_t)(c->width + MARGIN) + MARGIN, sizeof *c->rows);
    return c->rows ? SFUMO_OK : SF_OUT_OF_MEMORY();
}

static inline float *row(const converter *c, int index) {
    return c->rows + index * (c->width + MARGIN) + MARGIN;
}

SF_INLINE void *samples_of(const sfumo_tensor *tensor, ptrdiff_t y) {
    return sf_origin(tensor) + sf_clamp(y, 0, sf_height(tensor) - 1) * tensor->strides[0];
}

SF_INLINE int level_at(const void *samples, bool wide, ptrdiff_t at) {
    return wide ? ((const uint16_t *)samples)[at] : ((const uint8_t *)samples)[at];
}

SF_INLINE float sample_at(const void *samples, bool wide, ptrdiff_t at) {
    return (float)level_at(samples, wide, at);
}

/* Adding 1.5 x 2^23 leaves the nearest integer in a float's low bits. `offset` is whole. */
SF_INLINE void put_sample(void *samples, bool wide, ptrdiff_t at, float value, float offset,
                          int top) {
    const int32_t zero = 0x4b400000;
    int32_t level;
    memcpy(&level, &(float){value + (offset + 0x1.8p23f)}, sizeof level);
    level = SF_MIN(SF_MAX(level - zero, 0), top);
    if (wide)
        ((uint16_t *)samples)[at] = (uint16_t)level;
    else
        ((uint8_t *)samples)[at] = (uint8_t)level;
}

/* Interpolates a chroma plane to the full width, at row `y` of luma. */
SF_INLINE void read_chroma(const converter *c, bool wide, int index, int y, float *restrict out) {
    const sf_y4m *video = c->video;
    const sfumo_tensor *plane = &c->planes->plane[index];
    const float past = video->halved[0] ? ((float)(y % 2) - c->planes->site) / 2 : 0;
    const ptrdiff_t width = sf_width(plane), nearest = y >> video->halved[0];
    const void *near = samples_of(plane, nearest);
    const void *far = samples_of(plane, nearest + (past < 0 ? -1 : 1));
    const uint16_t eighths = (uint16_t)(8 * fabsf(past));
    const float neutral = c->coding.neutral;
    float *restrict line = video->halved[1] ? row(c, 2) : out;
    for (ptrdiff_t x = 0; x < width; x++) {
        int a = level_at(near, wide, x), b = level_at(far, wide, x);
        uint16_t of_bytes = (uint16_t)((a << 3) + (uint16_t)(b - a) * eighths);
        line[x] = (float)(wide ? 8 * a + (b - a) * eighths : of_bytes) / 8 - neutral;
    }
    if (!video->halved[1])
        return;
    line[-1] = line[0], line[width] = line[width - 1];
    const float before = video->cosited[1] ? 0 : 0.25f, after = video->cosited[1] ? 0.5f : 0.25f;
    for (ptrdiff_t x = 0; x < width; x++) {
        out[2 * x] = line[x] + before * (line[x - 1] - line[x]);
        out[2 * x + 1] = line[x] + after * (line[x + 1] - line[x]);
    }
}

/* Leaves Cb in row 0 and Cr in row 1, and returns the samples of luma. */
SF_INLINE const void *read_row(const converter *c, bool wide, int y) {
    for (int plane = 1; plane < 3 && !c->video->grey; plane++)
        read_chroma(c, wide, plane, y, row(c, plane - 1));
    return samples_of(c->planes->plane, y);
}

SF_INLINE colour to_rgb(const coding *k, float luma, float u, float v) {
    return (colour){luma + k->v_red * v, luma - k->v_green * v - k->u_green * u,
                    luma + k->u_blue * u};
}

/* The inverse of to_rgb(): luma, Cb and Cr. */
SF_INLINE void from_rgb(const coding *k, colour rgb, float yuv[3]) {
    yuv[0] = rgb.g + k->red * (rgb.r - rgb.g) + k->blue * (rgb.b - rgb.g);
    yuv[1] = (rgb.b - yuv[0]) / k->u_blue;
    yuv[2] = (rgb.r - yuv[0]) / k->v_red;
}
