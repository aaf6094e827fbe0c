#include "os/pages.h"

#include <malloc.h>

void *sf_allocate_pages(size_t size) {
    return _aligned_malloc(size ? size : 1, SF_PAGE);
}

void sf_free_pages(void *pages) {
    _aligned_free(pages);
}

void *sf_allocate_pixels(size_t size) {
    return malloc(size ? size : 1);
}
