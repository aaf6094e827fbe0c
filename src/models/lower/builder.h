/* Building a network by running a model on shapes. What depends only on constants and shapes is
 * computed on the spot, and the rest becomes the layers of a network. */
#pragma once

#include "ir/network.h"
#include "models/model.h"

/* A tensor of the model: a view, in elements, of constants or of a crop of a layer's map. Reshaping
 * and transposing only change the view; features move when a layer needs them elsewhere. */
typedef struct sf_net_tensor {
    int rank;
    int64_t shape[SFUMO_MAX_RANK], strides[SFUMO_MAX_RANK];
    const sf_array *constant;
    int64_t offset; /* of constants */
    sf_operand source;
    sf_element type; /* as the model has it, once the term is on a wire */
} sf_net_tensor;

typedef struct sf_net_builder {
    sf_heap *heap;
    sf_network network;
    const char *name; /* given to new layers */

    const sf_net_tensor *further_inputs; /* one for each that the next model has, or NULL */

    /* While in a model. */
    const sf_model *model;
    const sf_operator *op;
    sf_net_tensor *terms; /* for each wire */
    bool has_unbaked;     /* a Reshape's size, to fit the input */
    bool frees_sizes;     /* each Resize to a size becomes one by a scale, in the model itself */
} sf_net_builder;

/* For each axis of a term, the axis of the map that holds it. */
typedef const int *sf_layout;
extern const int sf_nchw[SF_AXES];

/* Refuses a model with operators that cannot be lowered, naming them all, or with an input or
 * attribute that its operator would not heed. */
sfumo_status sf_check_operators(const sf_model *model);

sf_shape_text sf_describe_net_tensor(const sf_net_tensor *x);
void sf_swap_axes(sf_net_tensor *x, int first, int second);

/* Most of these turn `x` into their result. */

/* Any further outputs that the model gives follow `x`, which is then an array. */
sfumo_status sf_net_model(sf_net_builder *builder, const sf_model *model, sf_net_tensor *x);

/* `x` has its rank and shape set, with the padding and enlargement counted in. */
sfumo_status sf_net_load(sf_net_builder *builder, sf_layout layout, sf_load_spec load,
                         sf_net_tensor *x);
sfumo_status sf_net_store(sf_net_builder *builder, sf_layout layout, float scale,
                          const sf_net_tensor *x);

/* The layout that a tensor of some rank gets when nothing speaks for another. */
sf_layout sf_plain_layout(int rank);

/* Finds how a term lies in its map, moving it if it lies in no plain way. Beyond four axes, some of
 * length 1 get -1. */
sfumo_status sf_find_layout(sf_net_builder *builder, sf_net_tensor *x, int layout[SFUMO_MAX_RANK]);

/* Makes a term, even a constant one, a whole operand in that layout. */
sfumo_status sf_conform(sf_net_builder *builder, sf_layout layout, sf_net_tensor *x);

/* `map` has entries for the channels of x's map. */
sfumo_status sf_net_map(sf_net_builder *builder, sf_map map, sf_net_tensor *x);

/* Any function of ir/formula.h, with broadcasting. `x` is its first argument. */
sfumo_status sf_net_apply(sf_net_builder *builder, sf_function function, sf_net_tensor *x);
sfumo_status sf_net_combination(sf_net_builder *builder, sf_function function, sf_net_tensor *x,
                                sf_net_tensor other);
sfumo_status sf_net_with_number(sf_net_builder *builder, sf_function function, sf_net_tensor *x,
                                float number);

sfumo_status sf_net_clip(sf_net_builder *builder, float low, float high, sf_net_tensor *x);

/* Makes `x` a constant without axes. */
sfumo_status sf_net_number(sf_net_builder *builder, float number, sf_net_tensor *x);

/* As sf_net_apply(), for any number of arguments, which it may change. The first becomes the
 * result. */
sfumo_status sf_net_call(sf_net_builder *builder, sf_function function, sf_net_tensor *arguments);

sfumo_status sf_net_concat(sf_net_builder *builder, int axis, sf_net_tensor *x,
                           sf_net_tensor other);

/* Takes `count` elements of an axis, from `start` on. */
sfumo_status sf_net_slice(sf_net_builder *builder, int axis, int64_t start, int64_t step,
                          int64_t count, sf_net_tensor *x);
sfumo_status sf_net_pad(sf_net_builder *builder, const int64_t *before, const int64_t *after,
                        sfumo_border border, double fill, sf_net_tensor *x);

/* Exchanges rows and columns in a way that can be tiled. */
sfumo_status sf_net_transpose(sf_net_builder *builder, sf_net_tensor *x);

/* The largest value in a centred window, on each channel. */
sfumo_status sf_net_largest(sf_net_builder *builder, int height, int width, sf_net_tensor *x);

/* Interpolates rows and columns by pixel centres. SFUMO_RESIZE_LANCZOS stands for cubic with
 * antialiasing.
 */
sfumo_status sf_net_resize(sf_net_builder *builder, sfumo_resize_method method, int64_t height,
                           int64_t width, sf_net_tensor *x);

/* A 1x1 convolution by `matrix`, which is outputs x channels. The bias must outlast the plan. */
sfumo_status sf_net_mix(sf_net_builder *builder, int outputs, const float *matrix,
                        const float *bias, sf_net_tensor *x);
