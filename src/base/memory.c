#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 8 };

struct sf_block {
    struct sf_block *previous;
    max_align_t data[];
};

void *sf_heap_new(sf_heap *heap, size_t count, size_t size) {
    if (size && count > (PTRDIFF_MAX - sizeof(struct sf_block)) / size)
        return NULL;
    struct sf_block *block = calloc(1, sizeof *block + count * size);
    if (!block)
        return NULL;
    block->previous = heap->latest;
    heap->latest = block;
    return block->data;
}

void *sf_heap_copy(sf_heap *heap, const void *data, size_t size) {
    void *copy = sf_heap_new(heap, 1, size);
    return copy ? memcpy(copy, data, size) : NULL;
}

void sf_heap_free(sf_heap *heap) {
    for (struct sf_block *block = heap->latest, *previous; block; block = previous) {
        previous = block->previous;
        free(block);
    }
    heap->latest = NULL;
}

void *sf_heap_grow(sf_heap *heap, void *array, int count, size_t size) {
    if (!count)
        return sf_heap_new(heap, FIRST_CAPACITY, size);
    if (count < FIRST_CAPACITY || (count & (count - 1)))
        return array;
    void *grown = sf_heap_new(heap, 2 * (size_t)count, size);
    return grown ? memcpy(grown, array, (size_t)count * size) : NULL;
}
