#include "os/pages.h"

#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20 };

void *sf_allocate_pages(size_t size) {
    bool huge = size >= 2 * (size_t)HUGE_PAGE;
    void *pages;
    if (posix_memalign(&pages, huge ? HUGE_PAGE : SF_PAGE, size ? size : 1))
        return NULL;
    if (huge) /* the first touch of a picture otherwise costs more than filtering it */
        madvise(pages, size, MADV_HUGEPAGE);
    return pages;
}

void sf_free_pages(void *pages) {
    free(pages);
}

void *sf_allocate_pixels(size_t size) {
    return sf_allocate_pages(size);
}
