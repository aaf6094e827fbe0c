/* A model that maps a picture to a picture, with what its graph shows about sizes. */
#pragma once

#include "models/lower/builder.h"

typedef struct sf_upscaler {
    sf_model model;
    const char *name; /* for messages */
    int channels;     /* 3, 1 for luma, or 4 with alpha */
    bool gives_channels_last;

    int mirror;   /* pixels around the picture, beyond those that the graph loses */
    int enlarge;  /* by repeating pixels, before the graph */
    double gain;  /* the graph's own scale */
    int64_t lost; /* output pixels, over both ends of an axis */

    /* The graph takes lengths of `length` plus any multiple of `period`. */
    int length, period;
    int64_t only[SF_AXES]; /* or else just these rows and columns */
    bool too_deep;         /* for a network, at any length */
} sf_upscaler;

/* Measures a model that has been read. `stated_scale` may be 0; then its name may have to say. */
sfumo_status sf_measure_upscaler(sf_upscaler *upscaler, int stated_scale);

static inline double sf_upscaler_scale(const sf_upscaler *upscaler) {
    return upscaler->enlarge * upscaler->gain;
}

/* Runs `x`, of the upscaler's channels, through it. Edges are extended by what the graph loses. */
sfumo_status sf_net_upscaler(sf_net_builder *builder, const sf_upscaler *upscaler,
                             sf_net_tensor *x);
