/* Anonymous mappings, for the tests that put pictures between guard pages. */
#pragma once

#include <stddef.h>

enum {
    PROT_NONE,
    PROT_READ = 1,
    PROT_WRITE = 2,
    MAP_PRIVATE = 1,
    MAP_ANONYMOUS = 2,
    MAP_NORESERVE = 4
};
#define MAP_FAILED NULL

void *mmap(void *place, size_t size, int access, int flags, int file, long offset);
int mprotect(void *pages, size_t size, int access);
int munmap(void *pages, size_t size);
