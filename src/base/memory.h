/* Host memory. */
#pragma once

#include "base/base.h"
#include "os/pages.h"

enum { SF_CACHE_LINE = 64 };

/* Small allocations that all end together, so that error paths have nothing to undo. */
typedef struct sf_heap {
    struct sf_block *latest;
} sf_heap;

/* Both return NULL when memory runs out. sf_heap_new() gives zeroed memory. */
void *sf_heap_new(sf_heap *heap, size_t count, size_t size);
void *sf_heap_copy(sf_heap *heap, const void *data, size_t size);
void sf_heap_free(sf_heap *heap);

/* Returns `array`, or a larger copy, with room for one element after its first `count`.
 * The array must have been grown only by this function, one element at a time. */
void *sf_heap_grow(sf_heap *heap, void *array, int count, size_t size);
