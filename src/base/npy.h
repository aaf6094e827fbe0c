/* NumPy's .npy: a magic word, a version, a Python dictionary, and the elements. The library reads
 * kernels from it, so this part needs no reader. */
#pragma once

#include "base/file.h"
#include "base/tensor.h"

#define SF_NPY_MAGIC "\x93NUMPY"

/* `head` starts the file, and is changed. The array gets its offset in the file. */
sfumo_status sf_read_npy_header(sf_bytes *head, sfumo_tensor *array, bool *big_endian);
sfumo_status sf_check_npy_size(const sfumo_tensor *array, uint64_t file_size);

static inline void sf_swap_npy(sfumo_type type, void *elements, size_t size) {
    sf_swap_bytes(elements, size, type == SFUMO_C64 ? 4 : sf_size_of(type));
}

/* The array within a whole file, which is changed. */
sfumo_status sf_view_npy(sf_bytes *file, sfumo_tensor *array);
