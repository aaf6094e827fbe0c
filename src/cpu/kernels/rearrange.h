/* Moving elements: whole vectors where channels stay together, squares where they change places
 * with pixels, and otherwise one by one. */
#pragma once

#include "cpu/kernels/stretch.h"
#include "cpu/simd/zip.h"

/* Bytes, but for the channels, which do not lie evenly. */
SF_INLINE ptrdiff_t bytes_moved(const sf_patch *in, const sf_move *move) {
    return move->by[SF_N] * in->stride[SF_N] + move->by[SF_Y] * in->stride[SF_Y] +
           move->by[SF_X] * (ptrdiff_t)VECTOR_BYTES;
}

SF_INLINE ptrdiff_t bytes_to_channel(const sf_patch *in, unsigned channel) {
    return channel / LANES * in->stride[SF_C] + channel % LANES * (ptrdiff_t)sizeof(float);
}

/* Whether the moves lead to channels of one pixel that follow each other. */
SF_INLINE bool runs_along_channels(const sf_move *moves, int count) {
    int differs = 0;
    for (int i = 1; i < count; i++)
        REPEAT(axis, SF_AXES)
            differs |= moves[i].by[axis] - moves->by[axis] - (axis == SF_C ? i : 0);
    return !differs;
}

/* `count` channels from `channel` on. The lanes after them hold anything. */
SF_INLINE vfloat load_channels(const sf_patch *in, const char *pixel, unsigned channel, int count) {
    const char *plane = pixel + channel / LANES * in->stride[SF_C];
    const int shift = (int)(channel % LANES);
    if (!shift)
        return load_floats(plane);
    const vint from = (lane_numbers() + shift) & (LANES - 1);
    const char *next = shift + count > LANES ? plane + in->stride[SF_C] : plane;
    return (vfloat)shuffle(blend(lane_numbers() < shift, load_ints(next), load_ints(plane)), from);
}

static void copy_constants(const sf_stretch_of_row *row) {
    const int *size = row->layer->size, *at = row->at;
    const int64_t plane = at[SF_N] * sf_ceil_div(size[SF_C], LANES) + at[SF_C] / LANES;
    memcpy(start_of(row, &row->launch->out),
           (const vfloat *)row->constant + (plane * size[SF_Y] + at[SF_Y]) * size[SF_X] + at[SF_X],
           (size_t)row->width * VECTOR_BYTES);
}

static void rearrange(const sf_stretch_of_row *row) {
    if (!row->layer->operand_count) {
        copy_constants(row);
        return;
    }
    const sf_patch patch = *row->launch->in, *in = &patch;
    const sf_move *moves[SF_AXES];
    for (int axis = 0; axis < SF_AXES; axis++)
        moves[axis] =
            (const sf_move *)row->constant + sf_first_move(row->layer, axis) + row->at[axis];
    const char *const origin = (const char *)plane_at(in, 0, 0, 0, 0) +
                               bytes_moved(in, moves[SF_N]) + bytes_moved(in, moves[SF_Y]);
    const int first = moves[SF_N]->by[SF_C] + moves[SF_Y]->by[SF_C], width = row->width;
    const int lanes = SF_MIN(row->layer->size[SF_C] - row->at[SF_C], LANES);
    const sf_move *const across = moves[SF_X];
    const vint real = real_lanes(row);
    vfloat *const out = start_of(row, &row->launch->out);

    if (runs_along_channels(moves[SF_C], lanes)) {
        const char *pixel = origin + bytes_moved(in, moves[SF_C]);
        const int channel = first + moves[SF_C]->by[SF_C];
        for (int x = 0; x < width; x++)
            out[x] = keep_if(real, load_channels(in, pixel + bytes_moved(in, &across[x]),
                                                 (unsigned)(channel + across[x].by[SF_C]), lanes));
        return;
    }
    const char *pixels[LANES], *elements[LANES];
    int channels[LANES],
        aimed = across->by[SF_C]; /* the move along the channels that `elements` are for */
    REPEAT(lane, LANES) {
        pixels[lane] = origin + bytes_moved(in, &moves[SF_C][SF_MIN(lane, lanes - 1)]);
        channels[lane] = first + moves[SF_C][SF_MIN(lane, lanes - 1)].by[SF_C];
        elements[lane] = pixels[lane] + bytes_to_channel(in, (unsigned)(channels[lane] + aimed));
    }
    for (int x = 0; x < width;) {
        const ptrdiff_t moved = bytes_moved(in, &across[x]);
        const int deeper = across[x].by[SF_C], count = SF_MIN(width - x, LANES);
        if (count > 2 && across[x + 1].by[SF_C] == deeper + 1 &&
            runs_along_channels(&across[x], count)) {
            vfloat square[LANES];
            REPEAT(lane, LANES)
                square[lane] = load_channels(in, pixels[lane] + moved,
                                             (unsigned)(channels[lane] + deeper), count);
            transpose_square(square);
            REPEAT(i, LANES)
                if (i < count)
                    out[x + i] = keep_if(real, square[i]);
            x += count;
            continue;
        }
        if (deeper != aimed)
            REPEAT(lane, LANES)
                elements[lane] =
                    pixels[lane] + bytes_to_channel(in, (unsigned)(channels[lane] + deeper));
        aimed = deeper;
        vfloat v = {0};
        REPEAT(lane, LANES)
            v[lane] = *(const float *)(elements[lane] + moved);
        out[x++] = keep_if(real, v);
    }
}
