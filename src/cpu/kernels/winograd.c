/* 3x3 convolution by Winograd's F(2, 3), F(4, 3) or F(6, 3), which need 2 to 5 times fewer
 * multiplications.
 *
 * A patch of 4x4, 6x6 or 8x8 inputs is transformed into as many points. At each point the layer is
 * a plain matrix product, and the results transform into 2x2, 4x4 or 6x6 outputs. A task transforms
 * a block of patches, which stay in the L2 cache while each group of output planes is multiplied
 * and transformed back. `side` is always a constant. */
#include "cpu/kernels/conv.h"

enum { MAX_SIDE = 8, BLOCK = 2 * TILE, MOST_WISHED_PLANES = 4 };

SF_INLINE vfloat add_times(vfloat sum, float factor, vfloat v) {
    return multiply_add(floats_of(factor), v, sum);
}

SF_INLINE void transform_inputs(vfloat *out, const vfloat *d, int side) {
    if (side == 4) {
        out[0] = d[0] - d[2];
        out[1] = d[1] + d[2];
        out[2] = d[2] - d[1];
        out[3] = d[3] - d[1];
        return;
    }
    if (side == 6) {
        vfloat even = add_times(d[4], -4, d[2]), odd = add_times(d[3], -4, d[1]);
        vfloat outer = d[4] - d[2], inner = d[3] - d[1];
        out[0] = add_times(add_times(d[4], -5, d[2]), 4, d[0]);
        out[1] = even + odd;
        out[2] = even - odd;
        out[3] = add_times(outer, 2, inner);
        out[4] = add_times(outer, -2, inner);
        out[5] = add_times(add_times(d[5], -5, d[3]), 4, d[1]);
        return;
    }
    out[0] = add_times(d[0] - d[6], 5.25f, d[4] - d[2]);
    out[7] = add_times(d[7] - d[1], 5.25f, d[3] - d[5]);
    vfloat even = add_times(d[2] + d[6], -4.25f, d[4]), odd = add_times(d[1] + d[5], -4.25f, d[3]);
    out[1] = even + odd;
    out[2] = even - odd;
    even = add_times(d[6], 0.25f, add_times(d[2], -5, d[4]));
    odd = add_times(add_times(d[1], -5, d[3]), 4, d[5]);
    out[3] = add_times(even, 0.5f, odd);
    out[4] = add_times(even, -0.5f, odd);
    even = add_times(add_times(d[6], -5, d[4]), 4, d[2]);
    odd = add_times(add_times(d[5], -5, d[3]), 4, d[1]);
    out[5] = add_times(even, 0.5f, odd);
    out[6] = add_times(even, -0.5f, odd);
}

SF_INLINE void transform_outputs(vfloat *out, const vfloat *m, int side) {
    if (side == 4) {
        out[0] = m[0] + m[1] + m[2];
        out[1] = m[1] - m[2] + m[3];
        return;
    }
    vfloat sum1 = m[1] + m[2], difference1 = m[1] - m[2], sum2 = m[3] + m[4],
           difference2 = m[3] - m[4];
    if (side == 6) {
        out[0] = m[0] + sum1 + sum2;
        out[1] = add_times(difference1, 2, difference2);
        out[2] = add_times(sum1, 4, sum2);
        out[3] = add_times(difference1 + m[5], 8, difference2);
        return;
    }
    vfloat sum3 = m[5] + m[6], difference3 = m[5] - m[6];
    out[0] = m[0] + sum1 + (sum2 + sum3);
    out[1] = add_times(add_times(difference1, 2, difference2), 1 / 2.0f, difference3);
    out[2] = add_times(add_times(sum1, 4, sum2), 1 / 4.0f, sum3);
    out[3] = add_times(add_times(difference1, 8, difference2), 1 / 8.0f, difference3);
    out[4] = add_times(add_times(sum1, 16, sum2), 1 / 16.0f, sum3);
    out[5] = add_times(add_times(difference1 + m[7], 32, difference2), 1 / 32.0f, difference3);
}

/* Each point but the last evaluates the taps as a polynomial: at 0, then at pairs of -x and x. */
SF_INLINE void transform_taps(vfloat *out, const vfloat *g, int side) {
    static const struct {
        float at_zero, x[3], scale[3];
    } of_side[] = {{1, {1}, {0.5f}},
                   {1 / 4.0f, {1, 2}, {-1 / 6.0f, 1 / 24.0f}},
                   {1, {1, 2, 0.5f}, {-2 / 9.0f, 1 / 90.0f, 32 / 45.0f}}};
    out[0] = g[0] * of_side[side / 2 - 2].at_zero;
    REPEAT(i, side / 2 - 1) {
        const float x = of_side[side / 2 - 2].x[i], scale = of_side[side / 2 - 2].scale[i];
        const vfloat even = add_times(g[0], x * x, g[2]);
        out[2 * i + 1] = add_times(even, x, g[1]) * scale;
        out[2 * i + 2] = add_times(even, -x, g[1]) * scale;
    }
    out[side - 1] = g[2];
}

/* A column of points at a time, so that the stores form few streams. */
SF_INLINE void transform_weights(float *points, ptrdiff_t pitch, const float *taps, ptrdiff_t count,
                                 int side) {
    REPEAT(i, side) {
        for (ptrdiff_t n = 0; n < count; n++) {
            vfloat g[3], column[3], out[MAX_SIDE];
            REPEAT(j, 3) {
                REPEAT(k, 3)
                    g[k] = load_floats(taps + ((3 * j + k) * count + n) * LANES);
                transform_taps(out, g, side);
                column[j] = out[i];
            }
            transform_taps(out, column, side);
            REPEAT(j, side)
                store_floats(points + (i * side + j) * pitch + n * LANES, out[j]);
        }
    }
}

void FOR_ISA(sf_winograd_weights)(float *points, ptrdiff_t pitch, const float *taps, int count,
                                  int side) {
    if (side == 4)
        transform_weights(points, pitch, taps, count, 4);
    else if (side == 6)
        transform_weights(points, pitch, taps, count, 6);
    else
        transform_weights(points, pitch, taps, count, 8);
}

/* Prefetches the same patch of the next plane. */
SF_INLINE void transform_patch(vfloat *points, ptrdiff_t point_stride, const char *in,
                               ptrdiff_t row_stride, ptrdiff_t plane_stride, int side) {
    vfloat d[MAX_SIDE], across[MAX_SIDE][MAX_SIDE], down[MAX_SIDE];
    for (int j = 0; j < side; j++, in += row_stride) {
        REPEAT(line, (side - 2) * VECTOR_BYTES / SF_CACHE_LINE)
            __builtin_prefetch(in + plane_stride + 2 * VECTOR_BYTES + line * SF_CACHE_LINE);
        REPEAT(i, side)
            d[i] = load_floats(in + i * VECTOR_BYTES);
        transform_inputs(across[j], d, side);
    }
    for (int i = 0; i < side; i++) {
        REPEAT(j, side)
            d[j] = across[j][i];
        transform_inputs(down, d, side);
        REPEAT(j, side)
            points[(i * side + j) * point_stride] = down[j];
    }
}

/* All that lies beyond the operand is zero: anything else there would leak into real outputs. */
SF_INLINE void load_patch(const sf_conv *conv, vfloat *points, ptrdiff_t point_stride, int plane,
                          place at, int side) {
    const sf_patch *in = conv->launch->in;
    int top = conv->down.first_input + at.y, left = conv->across.first_input + at.x;
    if (top >= 0 && left >= 0 && top + side <= in->size[SF_Y] && left + side <= in->size[SF_X]) {
        transform_patch(points, point_stride, sf_patch_at(in, at.n, plane, top, left),
                        in->stride[SF_Y], in->stride[SF_C], side);
        return;
    }
    vfloat padded[MAX_SIDE][MAX_SIDE] = {0};
    for (int j = SF_MAX(-top, 0); j < SF_MIN(in->size[SF_Y] - top, side); j++)
        for (int i = SF_MAX(-left, 0); i < SF_MIN(in->size[SF_X] - left, side); i++)
            padded[j][i] = load_floats(sf_patch_at(in, at.n, plane, top + j, left + i));
    transform_patch(points, point_stride, (const char *)padded, sizeof *padded, 0, side);
}

SF_INLINE void store_patch(const sf_conv *conv, const sf_outlet *outlet, const vfloat *points,
                           ptrdiff_t point_stride, place at, int side) {
    int width = conv->across.count - at.x, height = conv->down.count - at.y;
    vfloat m[MAX_SIDE], down[MAX_SIDE][MAX_SIDE], across[MAX_SIDE];
    for (int i = 0; i < side; i++) {
        REPEAT(j, side)
            m[j] = held(points[(i * side + j) * point_stride]);
        transform_outputs(down[i], m, side);
    }
    for (int j = 0; j < SF_MIN(side - 2, height); j++) {
        REPEAT(i, side)
            m[i] = down[i][j];
        transform_outputs(across, m, side);
        let_out_row(conv, outlet, (place){at.n, at.y + j, at.x}, across, side - 2, width);
    }
}

/* Rows of patches, to be fetched into the L2 cache while the products leave the memory idle. */
typedef struct wish_list {
    const char *rows[BLOCK * MAX_SIDE * (MOST_WISHED_PLANES + SF_CONV_GROUP)];
    int count;
} wish_list;

SF_INLINE void wish_for(wish_list *wishes, const char *patch, ptrdiff_t stride, int rows) {
    REPEAT(j, rows)
        wishes->rows[wishes->count + j] = patch + j * stride;
    wishes->count += rows;
}

SF_INLINE void wish_for_outputs(wish_list *wishes, const sf_outlet *outlet, const place *places,
                                int count, int side) {
    for (int n = 0; n < count; n++)
        wish_for(wishes, outlet->out + offset_of(outlet->steps, places[n]), outlet->steps[1],
                 side - 2);
}

/* A patch shares its first two columns with the one before. */
SF_INLINE void wish_for_inputs(wish_list *wishes, const sf_conv *conv, int plane,
                               const place *places, int count, int side) {
    const sf_patch *in = conv->launch->in;
    for (const place *at = places; at < places + count; at++)
        wish_for(wishes,
                 sf_patch_at(in, at->n, plane, conv->down.first_input + at->y,
                             conv->across.first_input + at->x + 2),
                 in->stride[SF_Y], side);
}

/* From [point][input plane][patch] to [point][output plane][patch]. */
static void multiply_points(vfloat *out, ptrdiff_t out_stride, const vfloat *in,
                            ptrdiff_t in_stride, const sf_conv_plan *plan,
                            const sf_conv_group *group, int count, const wish_list *wishes) {
    const char *const *wish = wishes->rows, *const *last = wish + wishes->count;
    const int points = plan->side * plan->side, share = (wishes->count + points - 1) / points,
              second = count > TILE ? count / 2 : 0, first = count - second;
    const ptrdiff_t floats = (ptrdiff_t)group->inputs * group->planes * LANES;
    const float *weights = plan->packed + group->offset;
    product product = {1,
                       1,
                       0,
                       group->inputs,
                       .plane = count * VECTOR_BYTES,
                       .sums_pitch = count,
                       .weights =
                           wish_for_weights(weights + floats, floats,
                                            (int64_t)plan->conv.in_planes * (second ? 2 : 1))};
    for (int point = 0; point < points;
         point++, out += out_stride, in += in_stride, weights += floats) {
        for (int n = 0; n < share && wish < last; n++, wish++)
            REPEAT(line, (MAX_SIDE - 2) * VECTOR_BYTES / SF_CACHE_LINE)
                __builtin_prefetch(*wish + line * SF_CACHE_LINE, 0, 2);
        multiplier_for(group->planes, first)(out, (const char *)in, weights, &product);
        if (second)
            multiplier_for(group->planes, second)(out + first, (const char *)(in + first), weights,
                                                  &product);
    }
}

SF_INLINE void list_places(const sf_conv *conv, int64_t first, int count, int step, place *places) {
    place at = place_of(conv, first, step, step);
    for (int n = 0; n < count; n++) {
        places[n] = at;
        if ((at.x += step) >= conv->across.count) {
            at.x = 0;
            if ((at.y += step) >= conv->down.count)
                at = (place){at.n + 1};
        }
    }
}

SF_INLINE void convolve_patches(const sf_conv_plan *plan, sf_conv_part part, int side) {
    const sf_conv *conv = &plan->conv;
    const int in_planes = conv->in_planes, count = part.count;
    /* Odd numbers of cache lines between the points spread them over the cache's sets. */
    ptrdiff_t in_stride = (ptrdiff_t)in_planes * BLOCK + SF_CACHE_LINE / VECTOR_BYTES;
    ptrdiff_t out_stride = SF_CONV_GROUP * BLOCK + SF_CACHE_LINE / VECTOR_BYTES;
    vfloat *inputs = part.scratch, *products = inputs + side * side * in_stride;
    place places[BLOCK], later[BLOCK];
    list_places(conv, part.first, count, side - 2, places);
    for (int plane = 0; plane < in_planes; plane++)
        for (int n = 0; n < count; n++)
            load_patch(conv, inputs + plane * count + n, in_stride, plane, places[n], side);

    list_places(conv, part.first + count, part.following, side - 2, later);
    int share =
        (int)SF_MIN(sf_ceil_div(in_planes, part.end_group - part.first_group), MOST_WISHED_PLANES);
    for (int g = part.first_group, wished = 0; g < part.end_group; g++) {
        const sf_conv_group *group = &plan->groups[g];
        const sf_outlet *outlets = &conv->outlets[group->first_plane];
        wish_list wishes;
        wishes.count = 0;
        for (int plane = 0; plane < group->planes && conv->is_plain && side > 4; plane++)
            wish_for_outputs(&wishes, &outlets[plane], places, count, side);
        for (int end = SF_MIN(wished + share, in_planes); wished < end && side > 4; wished++)
            wish_for_inputs(&wishes, conv, wished, later, part.following, side);
        multiply_points(products, out_stride, inputs, in_stride, plan, group, count, &wishes);
        for (int plane = 0; plane < group->planes; plane++)
            for (int n = 0; n < count; n++)
                store_patch(conv, &outlets[plane], products + plane * count + n, out_stride,
                            places[n], side);
    }
}

void FOR_ISA(sf_winograd)(const sf_conv_plan *plan, sf_conv_part part) {
    if (plan->side == 4)
        convolve_patches(plan, part, 4);
    else if (plan->side == 6)
        convolve_patches(plan, part, 6);
    else
        convolve_patches(plan, part, 8);
}
