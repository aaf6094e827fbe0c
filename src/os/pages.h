/* Memory in whole pages. */
#pragma once

#include <stddef.h>

enum { SF_PAGE = 4096 };

/* Uninitialised whole pages for pixels and arenas, or NULL. Release them with free(). */
void *sf_allocate_pages(size_t size);
