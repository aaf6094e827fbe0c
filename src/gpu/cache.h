/* Compiled kernels on disk, in $SFUMO_CACHE_DIR, $XDG_CACHE_HOME/sfumo or ~/.cache/sfumo.
 * Nothing here fails: an entry that is missing, damaged or cannot be written only costs time. */
#pragma once

#include "base/file.h"

#define SF_CACHE_BYTES (INT64_C(256) << 20)

bool sf_cache_read(const char *key, sf_bytes *binary);

/* Then drops the entries that were used longest ago, until all take no more than `capacity`. */
void sf_cache_write(const char *key, const sf_bytes *binary, int64_t capacity);
