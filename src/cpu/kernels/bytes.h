/* What the kernels of filters on bytes share. */
#pragma once

#include "cpu/bytes.h"
#include "cpu/simd/dots.h"
#include "cpu/simd/gather.h"

sf_byte_kernel FOR_ISA(sf_byte_separable), FOR_ISA(sf_byte_box), FOR_ISA(sf_byte_dense);

/* Streams a late line of so many rows, if the block has a drain. A kernel calls it before it stores
 * each vector of bytes, with the samples that it has done. */
SF_INLINE void drain_rows(const sf_byte_filter *filter, const sf_byte_block *block, ptrdiff_t x,
                          int first, int rows) {
    if ((size_t)x % SF_CACHE_LINE || !block->drain.to[0] || x >= block->count)
        return;
    for (ptrdiff_t at = x * filter->size - SF_DRAIN_LAG, end = at + SF_CACHE_LINE * filter->size;
         at >= 0 && at < end; at += SF_CACHE_LINE)
        REPEAT(r, rows)
            REPEAT(v, SF_CACHE_LINE / VECTOR_BYTES)
                store_past_cache(block->drain.to[first + r] + at + v * VECTOR_BYTES,
                                 load_ints(block->drain.from[first + r] + at + v * VECTOR_BYTES));
}

/* The same for a whole band, which also prefetches: memory is kept busy at an even pace. */
SF_INLINE void tend(const sf_byte_filter *filter, const sf_byte_block *block, ptrdiff_t x) {
    const target ahead = target_of(block->ahead);
    if (ahead.data && (size_t)x % SF_CACHE_LINE == 0)
        REPEAT(r, SF_BAND)
            __builtin_prefetch(ahead.data + r * ahead.stride + block->x + x, 0, 2);
    drain_rows(filter, block, x, 0, SF_BAND);
}

SF_INLINE void add_pair(wide_words *total, const uint8_t *first, const uint8_t *second,
                        int32_t weights, bool are_signed) {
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
    vfloat stored[2 * SF_BAND];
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
