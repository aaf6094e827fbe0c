/* Reading and writing a file at any offset, past stdio's buffer and position. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* The stream keeps owning it. */
int sf_descriptor_of(FILE *stream);

/* Whether the file is empty, and can be both read and written at any offset. */
bool sf_is_blank_and_seekable(int descriptor);

/* Such a file that lies in memory until it is closed, or -1 with errno set. */
int sf_open_memory_file(void);
void sf_close_descriptor(int descriptor);

/* Returns how many bytes it read, which is fewer only at the end, or -1 with errno set. */
int64_t sf_read_descriptor(int descriptor, uint64_t offset, void *out, size_t size);

/* Writes all of the bytes. Returns 0 or an errno. */
int sf_write_descriptor(int descriptor, uint64_t offset, const void *data, size_t size);
