/* Tracing: running a model on shapes. What depends only on constants and shapes is computed on the
 * spot, and the rest becomes the layers of a network. */
#pragma once

#include "core/network.h"
#include "models/model.h"

/* A tensor of the model: a view, in elements, of constants or of a crop of a layer's map. Reshaping
 * and transposing only change the view; features move when a layer needs them elsewhere. */
typedef struct sf_term {
    int rank;
    int64_t shape[SFUMO_MAX_RANK], strides[SFUMO_MAX_RANK];
    const sf_array *constant;
    int64_t offset; /* of constants */
    sf_operand source;
    sf_element type; /* as the model has it, once the term is on a wire */
} sf_term;

typedef struct sf_tracer {
    sf_region *region;
    sf_network network;
    const char *name; /* given to new layers */

    /* While in a model. */
    const sf_model *model;
    const sf_operator *op;
    sf_term *terms;   /* for each wire */
    bool has_unbaked; /* a Reshape's size, to fit the input */
    bool frees_sizes; /* each Resize to a size becomes one by a scale, in the model itself */
} sf_tracer;

/* For each axis of a term, the axis of the map that holds it. */
typedef const int *sf_layout;
extern const int sf_nchw[SF_AXES];

/* Refuses a model with operators that cannot be traced, naming them all, or with an input or
 * attribute that its operator would not heed. */
sfumo_status sf_check_operators(const sf_model *model);

sf_shape_text sf_describe_term(const sf_term *x);
void sf_swap_axes(sf_term *x, int first, int second);

/* Most of these turn `x` into their result. */

sfumo_status sf_trace_model(sf_tracer *tracer, const sf_model *model, sf_term *x);

/* `x` has its rank and shape set, with the padding and enlargement counted in. */
sfumo_status sf_trace_load(sf_tracer *tracer, sf_layout layout, sf_load_spec load, sf_term *x);
sfumo_status sf_trace_store(sf_tracer *tracer, sf_layout layout, float scale, const sf_term *x);

/* The layout that a tensor of some rank gets when nothing speaks for another. */
sf_layout sf_plain_layout(int rank);

/* Finds how a term lies in its map, moving it if it lies in no plain way. Beyond four axes, some of
 * length 1 get -1. */
sfumo_status sf_find_layout(sf_tracer *tracer, sf_term *x, int layout[SFUMO_MAX_RANK]);

/* Makes a term, even a constant one, a whole operand in that layout. */
sfumo_status sf_conform(sf_tracer *tracer, sf_layout layout, sf_term *x);

/* `map` has entries for the channels of x's map. */
sfumo_status sf_trace_map(sf_tracer *tracer, sf_map map, sf_term *x);
sfumo_status sf_trace_combination(sf_tracer *tracer, sf_combination how, sf_term *x, sf_term other);
sfumo_status sf_trace_concat(sf_tracer *tracer, int axis, sf_term *x, sf_term other);

/* Takes `count` elements of an axis, from `start` on. */
sfumo_status sf_trace_slice(sf_tracer *tracer, int axis, int64_t start, int64_t step, int64_t count,
                            sf_term *x);
sfumo_status sf_trace_pad(sf_tracer *tracer, const int64_t *before, const int64_t *after,
                          sfumo_border border, double fill, sf_term *x);

/* Exchanges rows and columns in a way that can be tiled. */
sfumo_status sf_trace_transpose(sf_tracer *tracer, sf_term *x);

/* A centred window on each channel: its sum by `weights`, or without them its largest value. */
sfumo_status sf_trace_pool(sf_tracer *tracer, int height, int width, const float *weights,
                           sf_term *x);

/* Interpolates rows and columns by pixel centres. SFUMO_RESIZE_LANCZOS stands for cubic with
 * antialiasing.
 */
sfumo_status sf_trace_resize(sf_tracer *tracer, sfumo_resize_method method, int64_t height,
                             int64_t width, sf_term *x);

/* A 1x1 convolution by `matrix`, which is outputs x channels. The bias must outlast the plan. */
sfumo_status sf_trace_mix(sf_tracer *tracer, int outputs, const float *matrix, const float *bias,
                          sf_term *x);
