/* Copies between tensors of one shape with any strides. */
#pragma once

#include "base/tensor.h"
#include "base/thread_pool.h"

/* A copy with contiguous axes merged and axes of length 1 dropped. The rank is at least 1. */
typedef struct sf_copy {
    int rank, element;
    int64_t shape[SFUMO_MAX_RANK], from[SFUMO_MAX_RANK], to[SFUMO_MAX_RANK]; /* byte strides */
} sf_copy;

sf_copy sf_merge_axes(const sfumo_tensor *source, const sfumo_tensor *destination);

/* Copies `count` elements, from the `first` on in row-major order, on the pool's threads. */
void sf_copy_elements(sf_thread_pool *pool, const sfumo_tensor *source,
                      const sfumo_tensor *destination, int64_t first, int64_t count);

static inline void sf_copy_host(const sfumo_tensor *source, const sfumo_tensor *destination) {
    sf_copy_elements(NULL, source, destination, 0, sf_elements(source));
}
