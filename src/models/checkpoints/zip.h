/* A zip archive that is in memory, through minizip. */
#pragma once

#include "base/file.h"

enum { SF_MAX_ZIP_ENTRIES = 1 << 17 };

typedef struct sf_zip_entry {
    const char *name;
    uint64_t size;
    uint64_t place, number; /* in the directory */
} sf_zip_entry;

typedef struct sf_zip {
    const sf_bytes *file;
    sf_heap *heap;
    void *handle;
    sf_zip_entry *entries;
    int count;
    uint64_t room;     /* for what is yet to be inflated */
    uint64_t position; /* where minizip reads next */
} sf_zip;

/* `zip` must not move while it is open. Close it after a failure too. */
sfumo_status sf_zip_open(const sf_bytes *file, sf_heap *heap, sf_zip *zip);
void sf_zip_close(sf_zip *zip);

/* The entry's bytes, in the file itself or on the heap. Their checksum is checked. */
sfumo_status sf_zip_read(sf_zip *zip, const sf_zip_entry *entry, const uint8_t **bytes);
