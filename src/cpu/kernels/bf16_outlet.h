/* Letting out the sums of a convolution in bf16, which may keep two planes in the room of one. */
#pragma once

#include "cpu/bf16.h"
#include "cpu/kernels/outlet.h"
#include "cpu/simd/bf16.h"

enum { HALF_RUN = SF_RUN / 2 };

/* The results of the second plane lie `pitch` vectors after those of the first. */
SF_INLINE void store_pair(const sf_outlet *outlets, run run, const vfloat *results,
                          ptrdiff_t pitch) {
    vint *out = (vint *)(outlets->out + offset_of(outlets->steps, run.at));
    for (int i = 0; i < run.count; i++)
        out[i] = to_bf16(results[i], results[i + pitch]);
}

/* Half a run of one or two planes, for a plain convolution that keeps its places. */
SF_INLINE void let_out_half(const sf_conv *conv, const sf_outlet *outlets, int planes, place at,
                            const vfloat *sums, ptrdiff_t pitch) {
    const ptrdiff_t offset = offset_of(outlets->steps, at);
    const bool adds = conv->layer->operand_count > 1, is_pair = outlets->holds_results;
    vfloat results[2][HALF_RUN];
    REPEAT(plane, 2) {
        const ending ending = ending_of(conv, outlets + plane);
        REPEAT(i, HALF_RUN)
            results[plane][i] = sums[plane * pitch + i];
        finish(&ending, results[plane], HALF_RUN,
               adds ? other_at(outlets + plane, at) : outlets->out);
        vfloat *out = (vfloat *)(outlets[is_pair ? 0 : plane].out + offset);
        if (!is_pair)
            REPEAT(i, HALF_RUN)
                out[i] = results[plane][i];
        else if (plane)
            REPEAT(i, HALF_RUN)
                out[i] = (vfloat)to_bf16(results[0][i], results[1][i]);
        if (planes == 1)
            break;
    }
}
