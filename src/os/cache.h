/* The size of the processor's caches. */
#pragma once

#include <stdint.h>

/* Of the L2 cache, which each core has to itself. 1 MiB where the system does not say. */
int64_t sf_core_cache_bytes(void);
