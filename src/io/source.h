/* A file that can be read at any offset: one on disk, or bytes in memory. */
#pragma once

#include <stdlib.h>

#include "base/file.h"

typedef struct sf_source {
    uint64_t size;
    sf_bytes window; /* the part that is in memory */
    uint64_t window_offset;
    int descriptor; /* for the rest */
} sf_source;

/* Borrows the bytes. */
static inline sf_source sf_source_of(sf_bytes bytes) {
    return (sf_source){bytes.size, bytes};
}

/* Reads the first `head` bytes, or all if there are fewer, into the window. Free that afterwards.
 */
sfumo_status sf_source_open(sf_source *source, FILE *stream, size_t head);

/* Reads the rest of a stream that cannot seek, such as a pipe, into memory. */
sfumo_status sf_source_gather(sf_source *source, FILE *stream);

static inline bool sf_source_holds(const sf_source *source, uint64_t offset, uint64_t size) {
    return offset <= source->size && size <= source->size - offset;
}

/* Returns how many bytes there were. The rest of `out` is left alone. */
size_t sf_read_at(sf_source *source, uint64_t offset, void *out, size_t size);

/* As sf_read_at(), into new memory. Fails unless all of the bytes are there. */
sfumo_status sf_load_at(sf_source *source, uint64_t offset, size_t size, sf_bytes *bytes);

/* Keeps a zero byte after the end. */
sfumo_status sf_append_bytes(sf_bytes *bytes, const void *data, size_t size);

static inline void sf_free_bytes(sf_bytes *bytes) {
    free(bytes->data);
    *bytes = (sf_bytes){0};
}

/* Moves past the prefix, if the bytes start with it. */
static inline bool sf_skip_prefix(sf_bytes *bytes, const char *prefix, size_t size) {
    if (bytes->size < size || memcmp(bytes->data, prefix, size) != 0)
        return false;
    *bytes = (sf_bytes){bytes->data + size, bytes->size - size};
    return true;
}

static inline uint64_t sf_get_number(const uint8_t *from, int size, bool big_endian) {
    uint64_t value = 0;
    for (int i = 0; i < size; i++)
        value = value << 8 | from[big_endian ? i : size - 1 - i];
    return value;
}

/* Returns the end of what it wrote. */
static inline uint8_t *sf_put_number(uint8_t *to, int size, bool big_endian, uint64_t value) {
    for (int i = 0; i < size; i++, value >>= 8)
        to[big_endian ? size - 1 - i : i] = (uint8_t)value;
    return to + size;
}
