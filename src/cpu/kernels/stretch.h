/* What the kernels that take a stretch of a row share. */
#pragma once

#include "cpu/simd/gather.h"
#include "cpu/tensor_layers.h"

/* The plane that holds a channel. Positions count from the corner of the operand or the result. */
SF_INLINE vfloat *plane_at(const sf_patch *patch, int n, int channel, int y, int x) {
    return (vfloat *)sf_patch_at(patch, n - patch->from[SF_N], (int)((unsigned)channel / LANES),
                                 y - patch->from[SF_Y], x - patch->from[SF_X]);
}

SF_INLINE vfloat *start_of(const sf_stretch_of_row *row, const sf_patch *patch) {
    return plane_at(patch, row->at[SF_N], row->at[SF_C], row->at[SF_Y], row->at[SF_X]);
}

/* The lanes that hold channels of the result. */
SF_INLINE vint real_lanes(const sf_stretch_of_row *row) {
    return lane_numbers() < row->layer->size[SF_C] - row->at[SF_C];
}

SF_INLINE vfloat choose(vint condition, vfloat yes, vfloat no) {
    return (vfloat)blend(condition, (vint)yes, (vint)no);
}
