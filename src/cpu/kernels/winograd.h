/* 3x3 convolution by Winograd's F(4, 3), which needs a quarter of the multiplications.
 *
 * A patch of 6x6 inputs is transformed into 36 points. At each point the layer is a plain matrix
 * product, and the 36 results transform into 4x4 outputs. A task transforms a few patches, which
 * stay in the L2 cache while each group of output planes is multiplied and transformed back. */
#pragma once

#include "cpu/kernels/conv.h"

enum {
    PATCHES = ACCUMULATORS,
    SIDE = SF_PATCH_OUTPUTS + 2,
    PLANE_WEIGHTS = LANES * SF_CONV_GROUP * LANES
};

SF_INLINE vfloat add_times(vfloat sum, float factor, vfloat v) {
    return multiply_add(floats_of(factor), v, sum);
}

SF_INLINE void transform_inputs(vfloat out[SIDE], const vfloat d[SIDE]) {
    vfloat even = add_times(d[4], -4, d[2]), odd = add_times(d[3], -4, d[1]);
    vfloat outer = d[4] - d[2], inner = d[3] - d[1];
    out[0] = add_times(add_times(d[4], -5, d[2]), 4, d[0]);
    out[1] = even + odd;
    out[2] = even - odd;
    out[3] = add_times(outer, 2, inner);
    out[4] = add_times(outer, -2, inner);
    out[5] = add_times(add_times(d[5], -5, d[3]), 4, d[1]);
}

SF_INLINE void transform_outputs(vfloat out[SF_PATCH_OUTPUTS], const vfloat m[SIDE]) {
    vfloat near_sum = m[1] + m[2], near_difference = m[1] - m[2];
    vfloat far_sum = m[3] + m[4], far_difference = m[3] - m[4];
    out[0] = m[0] + near_sum + far_sum;
    out[1] = add_times(near_difference, 2, far_difference);
    out[2] = add_times(near_sum, 4, far_sum);
    out[3] = add_times(near_difference + m[5], 8, far_difference);
}

typedef struct corner {
    int x, y;
} corner;

/* Pixels beyond the input are clamped: whatever lies there would leak into the real outputs. */
SF_INLINE void load_patch(vfloat *points, ptrdiff_t point_stride, const sfumo_tensor *input,
                          ptrdiff_t plane, corner at) {
    const char *in = sf_origin(input) + plane * input->strides[0];
    ptrdiff_t columns[SIDE];
    vfloat d[SIDE], across[SIDE][SIDE], down[SIDE];
    REPEAT(i, SIDE)
        columns[i] = SF_MIN(at.x + i, input->shape[2] - 1) * VECTOR_BYTES;
    for (int j = 0; j < SIDE; j++) {
        const char *row = in + SF_MIN(at.y + j, input->shape[1] - 1) * input->strides[1];
        __builtin_prefetch(row + input->strides[0] + columns[2]);
        __builtin_prefetch(row + input->strides[0] + columns[4]);
        REPEAT(i, SIDE)
            d[i] = load_floats(row + columns[i]);
        transform_inputs(across[j], d);
    }
    for (int i = 0; i < SIDE; i++) {
        REPEAT(j, SIDE)
            d[j] = across[j][i];
        transform_inputs(down, d);
        REPEAT(j, SIDE)
            points[(j * SIDE + i) * point_stride] = down[j];
    }
}

SF_INLINE void store_patch(const sf_conv_part *part, const vfloat *points, ptrdiff_t point_stride,
                           vfloat bias, ptrdiff_t plane, corner at) {
    const sfumo_tensor *output = part->output;
    char *out = sf_origin(output) + plane * output->strides[0] + at.y * output->strides[1] +
                (ptrdiff_t)at.x * VECTOR_BYTES;
    int64_t width = output->shape[2] - at.x, height = output->shape[1] - at.y,
            stride = output->strides[1];
    float slope = part->layer->slope;
    vfloat m[SIDE], down[SIDE][SF_PATCH_OUTPUTS], across[SF_PATCH_OUTPUTS];
    for (int i = 0; i < SIDE; i++) {
        REPEAT(j, SIDE)
            m[j] = points[(j * SIDE + i) * point_stride];
        transform_outputs(down[i], m);
    }
    for (int j = 0; j < SF_MIN(SF_PATCH_OUTPUTS, height); j++) {
        REPEAT(i, SIDE)
            m[i] = down[i][j];
        transform_outputs(across, m);
        REPEAT(i, SF_PATCH_OUTPUTS)
            if (i < width)
                store_floats(out + j * stride + i * VECTOR_BYTES,
                             activate(across[i] + bias, slope));
    }
}

/* One point, for all the patches: from [input plane][patch] to [patch][output plane]. */
SF_INLINE void multiply_point(vfloat *out, const vfloat *in, const float *weights, int in_planes,
                              int planes) {
    for (int first = 0; first < PATCHES; first += ACCUMULATORS / planes) {
        vfloat total[ACCUMULATORS] = {0};
        const float *next = weights;
        for (int plane = 0; plane < in_planes; plane++) {
            /* Each round of `first` prefetches its share of the next point's weights. */
            const char *later = (const char *)(next + in_planes * PLANE_WEIGHTS);
            REPEAT(line, PLANE_WEIGHTS * 4 / SF_CACHE_LINE / planes)
                __builtin_prefetch(later + (line * planes + (first > 0)) * SF_CACHE_LINE, 0, 2);
            next = add_channels(total, (const float *)(in + plane * PATCHES + first), next, LANES,
                                planes);
        }
        REPEAT(n, ACCUMULATORS)
            out[first * planes + n] = total[n];
    }
}

static void winograd(const sf_conv_part *part) {
    int in_planes = (int)part->input->shape[0], out_planes = (int)part->output->shape[0];
    int across = (int)sf_ceil_div(part->output->shape[2], SF_PATCH_OUTPUTS),
        count = part->end - part->first;
    /* Odd numbers of cache lines between the points spread them over the cache's sets. */
    ptrdiff_t in_stride = (ptrdiff_t)in_planes * PATCHES + SF_CACHE_LINE / VECTOR_BYTES;
    ptrdiff_t out_stride = SF_CONV_GROUP * PATCHES + SF_CACHE_LINE / VECTOR_BYTES;
    vfloat *inputs = part->scratch, *products = inputs + SF_POINTS * in_stride;

    corner corners[PATCHES]; /* the last task repeats a patch to fill its share */
    for (int n = 0; n < PATCHES; n++) {
        int patch = part->first + SF_MIN(n, count - 1);
        corners[n] = (corner){patch % across * SF_PATCH_OUTPUTS, patch / across * SF_PATCH_OUTPUTS};
    }
    for (int plane = 0; plane < in_planes; plane++)
        for (int n = 0; n < PATCHES; n++)
            load_patch(inputs + plane * PATCHES + n, in_stride, part->input, plane, corners[n]);

    const float *weights = part->packed;
    for (int first = 0; first < out_planes; first += SF_CONV_GROUP) {
        int planes = SF_MIN(SF_CONV_GROUP, out_planes - first);
        const float *bias = weights;
        weights += SF_CONV_GROUP * LANES;
        for (int point = 0; point < SF_POINTS; point++, weights += in_planes * PLANE_WEIGHTS) {
            if (planes == SF_CONV_GROUP)
                multiply_point(products + point * out_stride, inputs + point * in_stride, weights,
                               in_planes, SF_CONV_GROUP);
            else
                multiply_point(products + point * out_stride, inputs + point * in_stride, weights,
                               in_planes, 1);
        }
        for (int plane = 0; plane < planes; plane++)
            for (int n = 0; n < count; n++)
                store_patch(part, products + n * planes + plane, out_stride,
                            load_floats(bias + plane * LANES), first + plane, corners[n]);
    }
}
