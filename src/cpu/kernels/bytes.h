/* What the kernels of filters on bytes share. */
#pragma once

#include "cpu/bytes.h"
#include "cpu/simd/dots.h"
#include "cpu/simd/gather.h"

sf_byte_kernel FOR_ISA(sf_byte_separable), FOR_ISA(sf_byte_box), FOR_ISA(sf_byte_dense);

/* Streams so many bytes of a row, SF_DRAIN_LAG before those that a kernel is about to store. */
SF_INLINE void drain_row(sf_drain drain, ptrdiff_t at, int bytes) {
    if (drain.to && at >= SF_DRAIN_LAG)
        REPEAT(v, bytes / VECTOR_BYTES)
            store_past_cache(drain.to + at - SF_DRAIN_LAG + v * VECTOR_BYTES,
                             load_ints(drain.from + at - SF_DRAIN_LAG + v * VECTOR_BYTES));
}

/* Keeps memory busy at an even pace, for a kernel that gives a whole band of bytes at once. That
 * calls it before it stores each vector, with the samples that it has done. */
SF_INLINE void tend(const sf_byte_block *block, ptrdiff_t x) {
    if ((size_t)x % SF_CACHE_LINE)
        return;
    const target ahead = target_of(block->ahead);
    if (ahead.data)
        REPEAT(r, SF_BAND)
            __builtin_prefetch(ahead.data + r * ahead.stride + block->x + x, 0, 2);
    if (block->drains->to)
        REPEAT(r, SF_BAND)
            drain_row(block->drains[r], x, SF_CACHE_LINE);
}

SF_INLINE void add_pair(wide_words *total, const uint8_t *first, const uint8_t *second,
                        int32_t weights, bool are_signed) {
    /* NOLINTNEXTLINE(bugprone-branch-clone): they are one on some processors */
    const wide_words part = are_signed ? dot_signed(load_ints(first), load_ints(second), weights)
                                       : dot_bytes(load_ints(first), load_ints(second), weights);
    total->low += part.low;
    total->high += part.high;
    HOLD(total->low);
    HOLD(total->high);
}

/* Stores `rows` x `vectors` results from sample `x` on, as words or clamped to bytes. */
SF_INLINE void store_results(target out, ptrdiff_t x, const wide_words *results, int rows,
                             int vectors, bool as_words) {
    vfloat stored[2 * SF_BYTE_ROUND / VECTOR_BYTES];
    if (as_words) {
        REPEAT(n, rows * vectors) {
            wide_words words = in_order(results[n]);
            stored[2 * n] = (vfloat)words.low, stored[2 * n + 1] = (vfloat)words.high;
        }
        store_all(out, 2 * x, stored, rows, 2 * vectors);
    } else {
        REPEAT(n, rows * vectors)
            stored[n] = (vfloat)clamp_to_bytes(results[n]);
        store_all(out, x, stored, rows, vectors);
    }
}
