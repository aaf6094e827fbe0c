/* Where ncnn's convolutions and pools differ from ONNX's. */
#include <float.h>

#include "models/lower/ncnn.h"

sfumo_status sf_rule_ncnn_picture(sf_net_builder *builder, sf_net_tensor *x) {
    (void)builder;
    return x->rank == SF_AXES
               ? SFUMO_OK
               : SF_REFUSE("takes a blob of 3 dimensions, but gets one of %d", x->rank - 1);
}

/* Each row of a matrix is a sample, if it is as long as the weights' rows. */
sfumo_status sf_rule_ncnn_inner_product(sf_net_builder *builder, sf_net_tensor *x) {
    const sf_net_tensor *bias = sf_input(builder, 2);
    sf_net_tensor matrix = *sf_input(builder, 1);
    const float *offsets = NULL;
    matrix.rank = 2;
    if (x->rank != 3 || x->shape[2] != matrix.shape[1]) {
        int64_t inputs = sf_term_count(x) / SF_MAX(*x->shape, 1);
        if (inputs != matrix.shape[1])
            return SF_REFUSE("its weights take %lld values, but it gets %lld",
                             (long long)matrix.shape[1], (long long)inputs);
        SF_TRY(sf_reshape(builder, 2, (int64_t[]){*x->shape, inputs}, x));
    }
    SF_TRY(bias ? sf_floats_of(builder, bias, 1, &offsets) : SFUMO_OK);
    return sf_multiply_along(builder, x->rank - 1, matrix, offsets, x);
}

/* When ncnn finds the padding for one axis, it also applies a negative one that it finds for the
 * other, and then writes out of bounds. */
static sfumo_status check_same_padding(const sf_net_builder *builder, const sf_net_tensor *x) {
    enum { EXPLICIT, UPPER, LOWER };
    sf_list taps, strides, dilations;
    int padding;
    SF_TRY(sf_choice(builder, "auto_pad", "NOTSET|SAME_UPPER|SAME_LOWER", &padding));
    SF_TRY(sf_get_list(builder, "kernel_shape", SF_ABSENT, &taps));
    SF_TRY(sf_get_list(builder, "strides", SF_ABSENT, &strides));
    SF_TRY(sf_get_list(builder, "dilations", SF_ABSENT, &dilations));
    int64_t pads[2];
    for (int i = 0; i < 2; i++)
        pads[i] = (taps.integers[i] - 1) * dilations.integers[i] -
                  (x->shape[SF_Y + i] - 1) % SF_MAX(strides.integers[i], 1);
    if (padding != EXPLICIT && SF_MAX(pads[0], pads[1]) > 0 &&
        SF_MIN(pads[0], pads[1]) < (padding == UPPER ? -1 : 0))
        return SF_REFUSE("SAME padding with a stride beyond the kernel along only one axis is not "
                         "supported");
    return SFUMO_OK;
}

/* On a vector, a convolution of 1x1 is an inner product. */
sfumo_status sf_rule_ncnn_convolution(sf_net_builder *builder, sf_net_tensor *x) {
    const int64_t *kernel = sf_input(builder, 1)->shape;
    sf_list pads;
    SF_TRY(sf_get_list(builder, "pads", SF_ABSENT, &pads));
    bool padded = pads.integers[0] || pads.integers[1] || pads.integers[2] || pads.integers[3];
    if (x->rank == 2 && kernel[SF_Y] == 1 && kernel[SF_X] == 1 && !padded)
        return sf_rule_ncnn_inner_product(builder, x);
    SF_TRY(sf_rule_ncnn_picture(builder, x));
    SF_TRY(check_same_padding(builder, x));
    return sf_rule_conv(builder, x);
}

/* A window may hold only padding. Its largest value is then -FLT_MAX, and its average 0 / 0. */
sfumo_status sf_rule_ncnn_pool(sf_net_builder *builder, sf_net_tensor *x) {
    const sf_net_tensor input = *x;
    SF_TRY(check_same_padding(builder, x));
    SF_TRY(sf_rule_pool(builder, x));
    if (x->constant)
        return SFUMO_OK;
    const sf_layer *pool = &builder->network.layers[x->source.layer];
    bool misses = false;
    for (int axis = SF_Y; axis <= SF_X; axis++) {
        const sf_slide *slide = &pool->slide[axis];
        misses |= slide->pad >= slide->taps ||
                  (x->shape[axis] - 1) * slide->stride - slide->pad >= input.shape[axis];
    }
    if (misses && pool->pool.kind == SF_LARGEST)
        return sf_net_clip(builder, -FLT_MAX, FLT_MAX, x);
    return misses && !sf_integer(builder, "count_include_pad", 0)
               ? SF_REFUSE("would average a window that holds only padding")
               : SFUMO_OK;
}

/* Rows and columns that do not fill a block are dropped. */
sfumo_status sf_rule_ncnn_reorg(sf_net_builder *builder, sf_net_tensor *x) {
    int64_t size = sf_integer(builder, "blocksize", 0);
    for (int axis = SF_Y; axis <= SF_X; axis++)
        if (size > 0 && size <= x->shape[axis])
            SF_TRY(sf_net_slice(builder, axis, 0, 1, x->shape[axis] / size * size, x));
    return sf_rule_shuffle(builder, x);
}
