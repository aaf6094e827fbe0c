/* Filter kernels as people type them and as their tools save them. `heap` owns the taps. */
#pragma once

#include "base/memory.h"

/* Values apart by spaces or commas, and rows by semicolons or line ends. */
sfumo_status sf_parse_taps(const char *text, sf_heap *heap, sfumo_kernel *kernel);

/* An NPY array or a text file; docs/stages.md lists what is understood. */
sfumo_status sf_read_taps(const char *path, sf_heap *heap, sfumo_kernel *kernel);
