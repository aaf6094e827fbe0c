/* 3x3 convolution by Winograd's F(2, 3), F(4, 3) or F(6, 3), which need 2 to 5 times fewer
 * multiplications.
 *
 * A patch of 4x4, 6x6 or 8x8 inputs is transformed into as many points. At each point the layer is
 * a plain matrix product, and the results transform into 2x2, 4x4 or 6x6 outputs. A task transforms
 * a block of patches, which stay in the L2 cache while each group of output planes is multiplied
 * and transformed back. With many inputs and few outputs the products stay instead, while the
 * inputs pass in chunks. */
#include "cpu/kernels/winograd.h"

#include "cpu/kernels/conv.h"

enum {
    MOST_PATCHES = SF_WINOGRAD_TILES * TILE,
    LONGEST_STRIP = TILE > 8 ? TILE / 2 : TILE, /* patches that stay in L1 between the two axes */
    STRIP_WIDTH = LONGEST_STRIP * (MAX_SIDE - 2) + 2,
};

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
    WITH_SIDE(side, transform_weights(points, pitch, taps, count, SIDE));
}

/* Points lie as [point][plane][patch]. */
typedef struct points {
    vfloat *data;
    ptrdiff_t stride;
} points;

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

/* Takes the next patches off a strip, as many as are transformed together. */
SF_INLINE strip take_part(strip *rest, int side) {
    const strip part = {rest->at, SF_MIN(rest->count, LONGEST_STRIP)};
    rest->at.x += part.count * (side - 2), rest->count -= part.count;
    return part;
}

/* Down the columns first, which neighbouring patches share. All that lies beyond the operand is
 * zero: anything else there would leak into real outputs. */
SF_INLINE void load_strip(const sf_conv *conv, vfloat *points, ptrdiff_t point_stride, int plane,
                          strip strip, int side) {
    static const vfloat zeros[STRIP_WIDTH];
    const sf_patch *in = conv->launch->in;
    const int top = conv->down.first_input + strip.at.y,
              left = conv->across.first_input + strip.at.x, width = strip.count * (side - 2) + 2,
              first = (int)sf_clamp(-left, 0, width),
              end = (int)sf_clamp(in->size[SF_X] - left, first, width);
    const char *row = sf_patch_at(in, strip.at.n, plane, top, left);
    const vfloat *rows[MAX_SIDE];
    REPEAT(j, side)
        rows[j] = (unsigned)(top + j) < (unsigned)in->size[SF_Y]
                      ? (const vfloat *)(row + j * in->stride[SF_Y])
                      : zeros;
    vfloat columns[STRIP_WIDTH][MAX_SIDE], d[MAX_SIDE], out[MAX_SIDE];
    for (int x = first; x < end; x++) {
        REPEAT(j, side)
            d[j] = held(rows[j][x]);
        transform_inputs(columns[x], d, side);
    }
    for (int x = first ? 0 : end; x < width; x = x + 1 == first ? end : x + 1)
        REPEAT(j, side)
            columns[x][j] = held((vfloat){0});
    for (int j = 0; j < side; j++, points += point_stride) {
        for (int n = 0; n < strip.count; n++) {
            REPEAT(i, side)
                d[i] = held(columns[n * (side - 2) + i][j]);
            transform_inputs(out, d, side);
            REPEAT(i, side) {
                points[i * side * point_stride + n] = out[i];
                __builtin_prefetch(&points[(i * side + 1) * point_stride + n], 1);
            }
        }
    }
}

/* A plain convolution that keeps its places stores its whole patches itself. */
SF_INLINE void store_strip(const sf_conv *conv, const sf_outlet *outlet, const vfloat *points,
                           ptrdiff_t point_stride, strip strip, int side) {
    const int step = side - 2, height = SF_MIN(conv->down.count - strip.at.y, step),
              width = SF_MIN(conv->across.count - strip.at.x, strip.count * step),
              whole = conv->is_plain && conv->keeps_places ? width / step : 0;
    vfloat columns[LONGEST_STRIP][MAX_SIDE][MAX_SIDE - 2], m[MAX_SIDE], row[STRIP_WIDTH];
    for (int i = 0; i < side; i++, points += side * point_stride) {
        for (int n = 0; n < strip.count; n++) {
            REPEAT(j, side)
                m[j] = held(points[j * point_stride + n]);
            transform_outputs(columns[n][i], m, side);
        }
    }
    const ending ending = ending_of(conv, outlet);
    char *out = outlet->out + offset_of(outlet->steps, strip.at);
    const char *other = other_at(outlet, strip.at);
    const ptrdiff_t out_stride = outlet->steps[1], other_stride = outlet->operands[1].steps[1];
    for (int j = 0; j < height; j++, out += out_stride, other += other_stride) {
        for (int n = 0; n < whole; n++) {
            vfloat results[MAX_SIDE - 2];
            REPEAT(i, side)
                m[i] = held(columns[n][i][j]);
            m[1] += ending.bias; /* every output takes this point once */
            transform_outputs(results, m, side);
            activate(&ending, results, step, other + n * step * ending.step);
            REPEAT(i, step)
                store_floats(out + (n * step + i) * VECTOR_BYTES, results[i]);
        }
    }
    for (int j = 0; j < height && whole < strip.count; j++) {
        for (int n = whole; n < strip.count; n++) {
            REPEAT(i, side)
                m[i] = held(columns[n][i][j]);
            transform_outputs(row + n * step, m, side);
        }
        const run rest = {{strip.at.n, strip.at.y + j, strip.at.x + whole * step},
                          width - whole * step};
        FOR_ISA(sf_let_out)(conv, outlet, &rest, 1, row + whole * step);
    }
}

/* One plane of a block. Not inlined, as each of these needs all the registers. */
__attribute__((noinline)) static void load_block(const sf_conv_plan *plan, const block *block,
                                                 int plane, points to) {
    for (const strip *each = block->strips; each < block->strips + block->count; each++)
        for (strip rest = *each, part; rest.count; to.data += part.count) {
            part = take_part(&rest, plan->side);
            WITH_SIDE(plan->side, load_strip(&plan->conv, to.data, to.stride, plane, part, SIDE));
        }
}

__attribute__((noinline)) static void store_block(const sf_conv_plan *plan, const block *block,
                                                  int plane, points from) {
    const sf_conv *conv = &plan->conv;
    for (const strip *each = block->strips; each < block->strips + block->count; each++)
        for (strip rest = *each, part; rest.count; from.data += part.count) {
            part = take_part(&rest, plan->side);
            WITH_SIDE(plan->side,
                      store_strip(conv, &conv->outlets[plane], from.data, from.stride, part, SIDE));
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

SF_INLINE points of_plane(points all, int plane, int patches) {
    return (points){all.data + (ptrdiff_t)plane * patches, all.stride};
}

/* An odd number of cache lines between the points spreads them over the cache's sets. */
SF_INLINE ptrdiff_t stride_for(int planes, int patches) {
    return (sf_ceil_div((int64_t)planes * patches, PER_LINE) | 1) * PER_LINE;
}

/* For one group of sums, and the chunk of inputs from plane `first` on. Tiles of two lengths take
 * turns at each point, to share its weights. */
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
                       .points = patches % count_tiles(patches) ? 1 : count,
                       .next_inputs = in.stride * VECTOR_BYTES,
                       .next_sums = out.stride,
                       .wishes = wishes};
    pace_wishes(wishes, (int64_t)count_tiles(patches) * count * inputs, weights + inputs * sums,
                sums * count * inputs);
    for (int point = 0; point < count; point += product.points) {
        for (int n = 0, tile, end; n < patches; n = end) {
            tile = even_tile(patches - n);
            product.tiles = tiles_like(tile, patches - n);
            end = n + tile * product.tiles;
            product.next = (const char *)(in.data + (end < patches ? end : in.stride));
            multiplier_for(group, tile)(out.data + n, (const char *)(in.data + n), weights,
                                        &product);
        }
        out.data += out.stride, in.data += in.stride, weights += inputs * sums;
    }
}

void FOR_ISA(sf_winograd)(const sf_conv_plan *plan, sf_conv_part part) {
    const sf_conv *conv = &plan->conv;
    const int side = plan->side, in_planes = conv->in_planes,
              groups = part.end_group - part.first_group;
    block here, later;
    cut_into_strips(conv, part.first, part.count, side - 2, &here);
    cut_into_strips(conv, part.first + part.count, part.following, side - 2, &later);
    const points inputs = {part.scratch, stride_for(plan->chunk, part.count)};
    for (int first = 0, end; first < in_planes; first = end) {
        end = SF_MIN(first + plan->chunk, in_planes);
        for (int plane = first; plane < end; plane++)
            load_block(plan, &here, plane, of_plane(inputs, plane - first, part.count));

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
            for (int plane = 0; is_last && plane < group->planes; plane++)
                store_block(plan, &here, group->first_plane + plane,
                            of_plane(sums, plane, part.count));
            if (plan->chunk < in_planes)
                sums.data += side * side * sums.stride;
        }
    }
}
