/* 3x3 convolution by Winograd's F(2, 3), F(4, 3) or F(6, 3), which need 2 to 5 times fewer
 * multiplications.
 *
 * A patch of 4x4, 6x6 or 8x8 inputs is transformed into as many points. At each point the layer is
 * a plain matrix product, and the results transform into 2x2, 4x4 or 6x6 outputs. A task transforms
 * a block of patches, which stay in the L2 cache while each group of output planes is multiplied
 * and transformed back. With many inputs and few outputs the products stay instead, while the
 * inputs pass in chunks. `side` is always a constant. */
#include "cpu/kernels/conv.h"

enum { MAX_SIDE = 8, MOST_PATCHES = SF_WINOGRAD_TILES * TILE };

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

/* Prefetches the next patch, and the place for its points. */
SF_INLINE void transform_patch(vfloat *points, ptrdiff_t point_stride, const char *in,
                               ptrdiff_t row_stride, int side) {
    vfloat d[MAX_SIDE], across[MAX_SIDE][MAX_SIDE], down[MAX_SIDE];
    for (int j = 0; j < side; j++, in += row_stride) {
        REPEAT(line, (side - 2) * VECTOR_BYTES / SF_CACHE_LINE)
            __builtin_prefetch(in + side * VECTOR_BYTES + line * SF_CACHE_LINE);
        REPEAT(i, side)
            d[i] = load_floats(in + i * VECTOR_BYTES);
        transform_inputs(across[j], d, side);
    }
    for (int i = 0; i < side; i++) {
        REPEAT(j, side)
            d[j] = across[j][i];
        transform_inputs(down, d, side);
        REPEAT(j, side) {
            points[(i * side + j) * point_stride] = down[j];
            __builtin_prefetch(&points[(i * side + j) * point_stride + 1], 1);
        }
    }
}

/* All that lies beyond the operand is zero: anything else there would leak into real outputs. */
SF_INLINE void load_patch(const sf_conv *conv, vfloat *points, ptrdiff_t point_stride, int plane,
                          place at, int side) {
    const sf_patch *in = conv->launch->in;
    int top = conv->down.first_input + at.y, left = conv->across.first_input + at.x;
    if (top >= 0 && left >= 0 && top + side <= in->size[SF_Y] && left + side <= in->size[SF_X]) {
        transform_patch(points, point_stride, sf_patch_at(in, at.n, plane, top, left),
                        in->stride[SF_Y], side);
        return;
    }
    vfloat padded[MAX_SIDE][MAX_SIDE] = {0};
    for (int j = SF_MAX(-top, 0); j < SF_MIN(in->size[SF_Y] - top, side); j++)
        for (int i = SF_MAX(-left, 0); i < SF_MIN(in->size[SF_X] - left, side); i++)
            padded[j][i] = load_floats(sf_patch_at(in, at.n, plane, top + j, left + i));
    transform_patch(points, point_stride, (const char *)padded, sizeof *padded, side);
}

/* Patches side by side. */
typedef struct strip {
    place at;
    int count;
} strip;

typedef struct block {
    int count;
    strip strips[MOST_PATCHES];
} block;

SF_INLINE void cut_into_strips(const sf_conv *conv, int64_t first, int patches, int step,
                               block *block) {
    place at = place_of(conv, first, step, step);
    for (block->count = 0; patches; patches -= block->strips[block->count++].count) {
        block->strips[block->count] =
            (strip){at, SF_MIN((conv->across.count - at.x + step - 1) / step, patches)};
        at = at.y + step < conv->down.count ? (place){at.n, at.y + step} : (place){at.n + 1};
    }
}

/* Leaves the sums of a patch transformed down its columns. */
SF_INLINE void transform_columns(vfloat down[][MAX_SIDE], const vfloat *points,
                                 ptrdiff_t point_stride, int side) {
    for (int i = 0; i < side; i++) {
        vfloat m[MAX_SIDE];
        REPEAT(j, side)
            m[j] = held(points[(i * side + j) * point_stride]);
        transform_outputs(down[i], m, side);
    }
}

SF_INLINE void transform_row(vfloat *row, vfloat down[][MAX_SIDE], int j, int side) {
    vfloat m[MAX_SIDE];
    REPEAT(i, side)
        m[i] = down[i][j];
    transform_outputs(row, m, side);
}

/* Patches of the full width, of a plain convolution that keeps its places. */
SF_INLINE void store_patches(const sf_conv *conv, const sf_outlet *outlet, const vfloat *points,
                             ptrdiff_t point_stride, strip strip, int side) {
    const int step = side - 2, height = SF_MIN(conv->down.count - strip.at.y, step);
    const ending ending = ending_of(conv, outlet);
    const ptrdiff_t out_stride = outlet->steps[1], other_stride = outlet->operands[1].steps[1];
    char *out = outlet->out + offset_of(outlet->steps, strip.at);
    const char *other = other_at(outlet, strip.at);
    for (; strip.count--; points++, out += step * VECTOR_BYTES, other += step * ending.step) {
        vfloat down[MAX_SIDE][MAX_SIDE], row[MAX_SIDE - 2];
        transform_columns(down, points, point_stride, side);
        for (int j = 0; j < height; j++) {
            transform_row(row, down, j, side);
            finish(&ending, row, step, other + j * other_stride);
            REPEAT(i, step)
                store_floats(out + j * out_stride + i * VECTOR_BYTES, row[i]);
        }
    }
}

/* Any other formula gets several patches together, a row at a time. */
SF_INLINE void store_strip(const sf_conv *conv, const sf_outlet *outlet, const vfloat *points,
                           ptrdiff_t point_stride, strip strip, int side) {
    const int step = side - 2, height = SF_MIN(conv->down.count - strip.at.y, step);
    if (conv->is_plain && conv->keeps_places) {
        const int whole = SF_MIN(strip.count, (conv->across.count - strip.at.x) / step);
        store_patches(conv, outlet, points, point_stride, (struct strip){strip.at, whole}, side);
        points += whole, strip.count -= whole, strip.at.x += whole * step;
    }
    vfloat rows[MAX_SIDE - 2][LONGEST_BATCH + 1]; /* the odd length spreads them over the cache */
    for (int x = 0; strip.count--; points++) {
        vfloat down[MAX_SIDE][MAX_SIDE];
        transform_columns(down, points, point_stride, side);
        for (int j = 0; j < height; j++)
            transform_row(&rows[j][x], down, j, side);
        x += step;
        if (strip.count && x + step <= LONGEST_BATCH)
            continue;
        for (int j = 0; j < height; j++)
            let_out_run(conv, outlet, (place){strip.at.n, strip.at.y + j, strip.at.x}, rows[j],
                        SF_MIN(x, conv->across.count - strip.at.x));
        strip.at.x += x, x = 0;
    }
}

static void wish_for_inputs(wish_list *wishes, const sf_conv *conv, const block *block, int first,
                            int end, int side) {
    const sf_patch *in = conv->launch->in;
    for (int plane = first; plane < end; plane++)
        for (const strip *each = block->strips; each < block->strips + block->count; each++)
            wish_for(wishes,
                     sf_patch_at(in, each->at.n, plane, conv->down.first_input + each->at.y,
                                 conv->across.first_input + each->at.x),
                     each->count * (side - 2) + 2, VECTOR_BYTES, side, in->stride[SF_Y]);
}

static void wish_for_outlets(wish_list *wishes, const sf_conv *conv, const block *block,
                             const sf_conv_group *group, int side) {
    for (int plane = group->first_plane; plane < group->first_plane + group->planes; plane++)
        for (const strip *each = block->strips; each < block->strips + block->count; each++)
            wish_for_outlet(wishes, conv, &conv->outlets[plane], each->at, each->count * (side - 2),
                            side - 2);
}

/* Points lie as [point][plane][patch]. */
typedef struct points {
    vfloat *data;
    ptrdiff_t stride;
} points;

/* An odd number of cache lines between the points spreads them over the cache's sets. */
SF_INLINE ptrdiff_t stride_for(int planes, int patches) {
    return (sf_ceil_div((int64_t)planes * patches, PER_LINE) | 1) * PER_LINE;
}

/* For one group of sums, and the chunk of inputs from plane `first` on. */
static void multiply_points(points out, points in, const sf_conv_plan *plan,
                            const sf_conv_group *group, int first, int patches, wish_list *wishes) {
    const int count = plan->side * plan->side,
              inputs = SF_MIN(group->inputs - first * LANES, plan->chunk * LANES);
    const ptrdiff_t sums = group->sums;
    const float *weights = plan->packed + group->offset + sums * first * LANES * count;
    product product = {1,
                       1,
                       0,
                       inputs,
                       .step = VECTOR_BYTES,
                       .plane = (ptrdiff_t)patches * VECTOR_BYTES,
                       .sums_pitch = patches,
                       .adds = first,
                       .wishes = wishes};
    pace_wishes(wishes, sf_ceil_div(patches, TILE) * count * inputs, weights + inputs * sums,
                sums * count * inputs);
    for (int point = 0; point < count;
         point++, out.data += out.stride, in.data += in.stride, weights += inputs * sums) {
        for (int n = 0, tile; n < patches; n += tile) {
            tile = next_tile(patches - n);
            product.next = (const char *)(in.data + (n + tile < patches ? n + tile : in.stride));
            multiplier_for(group, tile)(out.data + n, (const char *)(in.data + n), weights,
                                        &product);
        }
    }
}

SF_INLINE void convolve_patches(const sf_conv_plan *plan, sf_conv_part part, int side) {
    const sf_conv *conv = &plan->conv;
    const int in_planes = conv->in_planes, groups = part.end_group - part.first_group;
    block here, later;
    cut_into_strips(conv, part.first, part.count, side - 2, &here);
    cut_into_strips(conv, part.first + part.count, part.following, side - 2, &later);
    const points inputs = {part.scratch, stride_for(plan->chunk, part.count)};
    for (int first = 0, end; first < in_planes; first = end) {
        end = SF_MIN(first + plan->chunk, in_planes);
        vfloat *to = inputs.data;
        for (int plane = first; plane < end; plane++)
            for (const strip *each = here.strips; each < here.strips + here.count; each++)
                for (place at = each->at; at.x < each->at.x + each->count * (side - 2);
                     at.x += side - 2)
                    load_patch(conv, to++, inputs.stride, plane, at, side);

        const bool is_last = end == in_planes;
        const int next = is_last ? 0 : end,
                  wished = SF_MIN(SF_MIN(in_planes - next, plan->chunk), SF_WINOGRAD_CHUNK / LANES);
        points sums = {inputs.data + side * side * inputs.stride,
                       stride_for(SF_CONV_GROUP, part.count)};
        for (int g = 0; g < groups; g++) {
            const sf_conv_group *group = &plan->groups[part.first_group + g];
            wish_list wishes;
            clear_wishes(&wishes);
            if (is_last)
                wish_for_outlets(&wishes, conv, &here, group, side);
            wish_for_inputs(&wishes, conv, is_last ? &later : &here, next + wished * g / groups,
                            next + wished * (g + 1) / groups, side);
            multiply_points(sums, inputs, plan, group, first, part.count, &wishes);
            const vfloat *from = sums.data;
            for (int plane = 0; is_last && plane < group->planes; plane++)
                for (const strip *each = here.strips; each < here.strips + here.count;
                     from += each++->count)
                    store_strip(conv, &conv->outlets[group->first_plane + plane], from, sums.stride,
                                *each, side);
            if (plan->chunk < in_planes)
                sums.data += side * side * sums.stride;
        }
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
