/* The parameters of warps and pads. */
#pragma once

#include "ir/kinds.h"
#include "ir/warp_math.h"

/* What lies outside the input, and the size of the result. */
typedef struct sf_canvas {
    int width, height;
    sfumo_border border;

    /* Channel c of a constant border, and of a pixel that comes from nowhere, is fill[c % 4]. */
    double fill[SF_RGBA_CHANNELS];
} sf_canvas;

/* Where a warp's positions come from. For all but the first, that is the node's second input. */
typedef enum sf_guide {
    SF_BY_CONSTANT,
    SF_BY_MATRIX, /* 2x3 or 3x3 */
    SF_BY_ANGLE,  /* one number */
    SF_BY_MAP,    /* x and y in f32, for each pixel of the result */
} sf_guide;

/* Each pixel of the result is interpolated at a position of the input, of the same type. */
typedef struct sf_warp {
    sf_canvas canvas;
    int taps; /* on each axis: 1 for nearest, 2 for linear, 4 for cubic and 8 for Lanczos */
    sf_guide guide;
    bool is_projective; /* or else W is 1 throughout */
    bool is_inverse;    /* the second input leads from the result to the input */
    sf_matrix matrix;   /* the constant one */
} sf_warp;

/* The input, with its first pixel at (left, top) of the result. Either may be negative. */
typedef struct sf_pad {
    sf_canvas canvas;
    int left, top;
} sf_pad;

/* Writes `channels` samples of the fill. */
void sf_store_fill(const sf_canvas *canvas, sfumo_type type, int channels, void *pixel);

/* The first 48 bits of a number, as kernels find them too. */
sf_pair sf_split_double(double value);

/* The matrix of a warp whose second input, if it has one, holds `numbers` in host memory. */
sf_matrix sf_matrix_of(const sf_warp *warp, const sfumo_tensor *picture,
                       const sfumo_tensor *numbers);

static inline sf_warp_sides sf_sides_of(const sf_warp *warp, const sfumo_tensor *picture) {
    return (sf_warp_sides){sf_width(picture), sf_height(picture), warp->canvas.width,
                           warp->canvas.height};
}

/* See SF_WARP_STEPS. */
static inline bool sf_counts_steps(const sf_warp *warp, sfumo_type type) {
    return warp->taps == 2 && type == SFUMO_U8;
}

/* For the table of kinds. */
void sf_warped_shape(const sf_node *node, sfumo_tensor *shape);
double sf_warp_cost(const sf_node *node);
void sf_padded_shape(const sf_node *node, sfumo_tensor *shape);
sf_span sf_under_pad(const sf_node *node, int axis, sf_span part);
sfumo_status sf_cut_pad(sf_node *node, sf_spans from, sf_spans to, sf_heap *heap);
