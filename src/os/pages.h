/* Memory in whole pages. */
#pragma once

#include <stddef.h>

enum { SF_PAGE = 4096 };

/* Uninitialised whole pages, or NULL. */
void *sf_allocate_pages(size_t size);
void sf_free_pages(void *pages);

/* The same, for memory that free() will release. On Windows it starts only on a multiple of 16, so
 * it suits pictures, which kernels take at any address, but not arenas or constants. */
void *sf_allocate_pixels(size_t size);
