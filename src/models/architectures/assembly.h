/* Putting a network together from a state dict's weights.
 *
 * Errors are sticky: after the first, nothing is found and nothing is added. So an architecture
 * reads like its formula, and checks only before it computes with weights itself.
 */
#pragma once

#include <stdarg.h>

#include "models/state_dict.h"

typedef struct sf_assembly {
    const sf_state_dict *dict;
    sf_model *model;
    bool *used;  /* for each parameter */
    double made; /* how many numbers have been computed from them */
    sfumo_status status;
} sf_assembly;

/* An NCHW map on a wire. */
typedef struct sf_features {
    sf_assembly *net;
    const char *name; /* of the latest weights on the way to it */
    int wire, channels;
    double scale; /* its pixels for each of the picture, along one axis */
} sf_features;

/* Each returns the picture that it makes, which may be too large below and on the right. */
typedef sf_features sf_architecture(sf_assembly *net);
sf_architecture sf_compact, sf_cugan, sf_dat, sf_esrgan, sf_hat, sf_omnisr, sf_plksr, sf_span,
    sf_swinir;

/* ---- assembly.c: names and weights ---- */

enum { SF_ANY = -1 }; /* as a length: any but 0 */

static inline bool sf_has_failed(const sf_assembly *net) {
    return net->status || net->model->failed;
}

#define SF_REJECT(net, ...) \
    ((void)(sf_has_failed(net) || ((net)->status = SF_FAIL(SFUMO_BAD_DATA, __VA_ARGS__))))

/* A text that lasts as long as the model. */
const char *sf_name(sf_assembly *net, const char *format, ...) SF_PRINTF(2, 3);
const char *sf_vname(sf_assembly *net, const char *format, va_list arguments) SF_PRINTF(2, 0);

bool sf_has(sf_assembly *net, const char *format, ...) SF_PRINTF(2, 3);

/* Whether there is an entry whose name alone is the message. */
bool sf_take_flag(sf_assembly *net, const char *name);

/* The length of an axis of a tensor that must be there, or 1 after an error. */
int sf_length_of(sf_assembly *net, int axis, const char *format, ...) SF_PRINTF(3, 4);

/* The real numbers called `module`.`leaf`, which must have that shape. NULL after an error. */
const sf_array *sf_take(sf_assembly *net, const char *module, const char *leaf, int rank,
                        const int64_t *shape);
#define SF_TAKE(net, module, leaf, ...) sf_take(net, module, leaf, SF_LIST(int64_t, __VA_ARGS__))

/* Zeros, to be filled. NULL after an error. */
sf_array *sf_new_weights(sf_assembly *net, int rank, const int64_t *shape);
#define SF_NEW_WEIGHTS(net, ...) sf_new_weights(net, SF_LIST(int64_t, __VA_ARGS__))

/* Gives the model a description such as "ESRGAN, 23 blocks of 64 channels". */
void sf_describe_trunk(sf_features trunk, const char *architecture, int count, const char *part);

/* ---- blocks.c: operators ---- */

/* Applies an operator that keeps the shape of `x` to some wires. */
sf_features sf_operate(sf_features x, const char *type, int count, const int *wires);
#define SF_OPERATE(x, type, ...) sf_operate(x, type, SF_LIST(int, __VA_ARGS__))

/* Constants as wires, and attributes of the latest operator. */
#define SF_WIRE(x, array) sf_wire_of_list((x).net->model, array)
#define SF_SIZES(x, ...) SF_WIRE(x, SF_INTEGERS((x).net->model, __VA_ARGS__))
#define SF_SET(x, name, ...) \
    sf_add_attribute((x).net->model, name, NULL, SF_INTEGERS((x).net->model, __VA_ARGS__))
#define SF_SET_REAL(x, name, value) \
    sf_add_attribute((x).net->model, name, NULL, SF_REALS((x).net->model, value))
#define SF_SET_TEXT(x, name, text) sf_add_attribute((x).net->model, name, text, NULL)

sf_features sf_expect_channels(sf_features x, int64_t channels);

typedef struct sf_conv_form {
    int taps;   /* along each axis. With 1, the weights may be a matrix. */
    int stride; /* 0 means 1 */
    bool unpadded, depthwise, unbiased;
} sf_conv_form;

/* These take the name of a module, which has a weight and a bias. */
sf_features sf_conv_as(sf_features x, sf_conv_form form, const char *format, ...) SF_PRINTF(3, 4);
#define sf_conv(x, ...) sf_conv_as(x, (sf_conv_form){3}, __VA_ARGS__)
#define sf_linear(x, ...) sf_conv_as(x, (sf_conv_form){1}, __VA_ARGS__)
#define sf_depthwise(x, ...) sf_conv_as(x, (sf_conv_form){3, .depthwise = true}, __VA_ARGS__)
sf_features sf_normalise(sf_features x, float epsilon, const char *format, ...) SF_PRINTF(3, 4);

/* A convolution by weights that are not in the file as they are. The bias may be NULL. */
sf_features sf_conv_by(sf_features x, sf_conv_form form, const sf_array *weights,
                       const sf_array *bias);

sf_features sf_activate(sf_features x, const char *type);
sf_features sf_leaky(sf_features x, float slope);
sf_features sf_silu(sf_features x);

/* With one number, or with one for each channel. */
sf_features sf_with_number(sf_features x, const char *type, float number);
sf_features sf_with_terms(sf_features x, const char *type, const float *terms);

/* Takes away the mean colour of DIV2K, the usual training set, or gives it back: "Sub" or "Add". */
sf_features sf_with_mean_colour(sf_features x, const char *type);

sf_features sf_plus(sf_features x, sf_features y);
sf_features sf_times(sf_features x, sf_features y);
sf_features sf_joined(sf_features x, sf_features y);
sf_features sf_part(sf_features x, int first, int count); /* of the channels */

/* ---- sizes.c ---- */

/* The model's input. */
sf_features sf_picture(sf_assembly *net, int channels);

/* Grows a picture below and on the right, to a size that the network takes, as spandrel does: it is
 * mirrored once, and then its edge is repeated. */
sf_features sf_grow_picture(sf_features x, int least, int multiple);

/* Pads to a multiple below and on the right, and by `margin` more all round. `mode` is Pad's. */
sf_features sf_pad_to(sf_features x, const char *mode, int multiple, int margin);
sf_features sf_trim(sf_features x, int margin);

/* Cuts `x` to the size that `picture` has at its scale. */
sf_features sf_trim_to(sf_features x, sf_features picture);

sf_features sf_repeat_pixels(sf_features x, int factor);
sf_features sf_unshuffle(sf_features x, int factor);

/* The pixel shuffle that leaves that many channels. */
sf_features sf_shuffle_to(sf_features x, int channels);

/* The number whose square, times `unit`, is the length of what `name` has. */
int sf_side_of(sf_assembly *net, const char *name, int length, int unit);
