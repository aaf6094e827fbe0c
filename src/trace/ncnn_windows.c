/* Where ncnn's convolutions and pools differ from ONNX's. */
#include <float.h>

#include "trace/ncnn.h"

sfumo_status sf_rule_ncnn_picture(sf_tracer *tracer, sf_term *x) {
    (void)tracer;
    return x->rank == SF_AXES
               ? SFUMO_OK
               : SF_REFUSE("takes a blob of 3 dimensions, but gets one of %d", x->rank - 1);
}

/* Each row of a matrix is a sample, if it is as long as the weights' rows. */
sfumo_status sf_rule_ncnn_inner_product(sf_tracer *tracer, sf_term *x) {
    const sf_term *bias = sf_input(tracer, 2);
    sf_term matrix = *sf_input(tracer, 1);
    const float *offsets = NULL;
    matrix.rank = 2;
    if (x->rank != 3 || x->shape[2] != matrix.shape[1]) {
        int64_t inputs = sf_term_count(x) / SF_MAX(*x->shape, 1);
        if (inputs != matrix.shape[1])
            return SF_REFUSE("its weights take %lld values, but it gets %lld",
                             (long long)matrix.shape[1], (long long)inputs);
        SF_TRY(sf_reshape(tracer, 2, (int64_t[]){*x->shape, inputs}, x));
    }
    SF_TRY(bias ? sf_floats_of(tracer, bias, 1, &offsets) : SFUMO_OK);
    return sf_multiply_along(tracer, x->rank - 1, matrix, offsets, x);
}

/* When ncnn finds the padding for one axis, it also applies a negative one that it finds for the
 * other, and then writes out of bounds. */
static sfumo_status check_same_padding(const sf_tracer *tracer, const sf_term *x) {
    enum { EXPLICIT, UPPER, LOWER };
    sf_list taps, strides, dilations;
    int padding;
    SF_TRY(sf_choice(tracer, "auto_pad", "NOTSET|SAME_UPPER|SAME_LOWER", &padding));
    SF_TRY(sf_get_list(tracer, "kernel_shape", SF_ABSENT, &taps));
    SF_TRY(sf_get_list(tracer, "strides", SF_ABSENT, &strides));
    SF_TRY(sf_get_list(tracer, "dilations", SF_ABSENT, &dilations));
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
sfumo_status sf_rule_ncnn_convolution(sf_tracer *tracer, sf_term *x) {
    const int64_t *kernel = sf_input(tracer, 1)->shape;
    sf_list pads;
    SF_TRY(sf_get_list(tracer, "pads", SF_ABSENT, &pads));
    bool padded = pads.integers[0] || pads.integers[1] || pads.integers[2] || pads.integers[3];
    if (x->rank == 2 && kernel[SF_Y] == 1 && kernel[SF_X] == 1 && !padded)
        return sf_rule_ncnn_inner_product(tracer, x);
    SF_TRY(sf_rule_ncnn_picture(tracer, x));
    SF_TRY(check_same_padding(tracer, x));
    return sf_rule_conv(tracer, x);
}

/* A window may hold only padding. Its largest value is then -FLT_MAX, and its average 0 / 0. */
sfumo_status sf_rule_ncnn_pool(sf_tracer *tracer, sf_term *x) {
    const sf_term input = *x;
    SF_TRY(check_same_padding(tracer, x));
    SF_TRY(sf_rule_pool(tracer, x));
    if (x->constant)
        return SFUMO_OK;
    const sf_layer *pool = &tracer->network.layers[x->source.layer];
    bool misses = false;
    for (int axis = SF_Y; axis <= SF_X; axis++) {
        const sf_slide *slide = &pool->slide[axis];
        misses |= slide->pad >= slide->taps ||
                  (x->shape[axis] - 1) * slide->stride - slide->pad >= input.shape[axis];
    }
    if (misses && pool->pool.kind == SF_LARGEST)
        return sf_trace_map(tracer, (sf_map){.curve = SF_CLIP, .low = -FLT_MAX, .high = FLT_MAX},
                            x);
    return misses && !sf_integer(tracer, "count_include_pad", 0)
               ? SF_REFUSE("would average a window that holds only padding")
               : SFUMO_OK;
}

/* Rows and columns that do not fill a block are dropped. */
sfumo_status sf_rule_ncnn_reorg(sf_tracer *tracer, sf_term *x) {
    int64_t size = sf_integer(tracer, "blocksize", 0);
    for (int axis = SF_Y; axis <= SF_X; axis++)
        if (size > 0 && size <= x->shape[axis])
            SF_TRY(sf_trace_slice(tracer, axis, 0, 1, x->shape[axis] / size * size, x));
    return sf_rule_shuffle(tracer, x);
}
