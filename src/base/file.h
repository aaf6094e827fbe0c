/* Whole-file reads. */
#pragma once

#include "os/file.h"
#include "os/output.h"
#include "os/path.h"

typedef struct sf_bytes {
    uint8_t *data; /* followed by a zero byte; release with free() */
    size_t size;
} sf_bytes;

/* Refuses a file of `limit` bytes or more. */
#define SF_ANY_SIZE ((size_t)PTRDIFF_MAX)
sfumo_status sf_read_file(const char *path, size_t limit, sf_bytes *bytes);

/* Appends until the stream ends or `bytes` holds `most`. Free them after a failure too. */
sfumo_status sf_read_more(FILE *stream, size_t most, sf_bytes *bytes);

/* Reads `size` bytes from `offset`, having first made sure that the file holds them. */
sfumo_status sf_read_part(const char *path, int64_t offset, size_t size, sf_bytes *bytes);

/* The path "-" is standard input. */
sfumo_status sf_input_open(const char *path, FILE **stream);
void sf_input_close(FILE *stream);
const char *sf_input_name(const char *path);

/* Also for two names of a file that does not exist yet. */
bool sf_is_same_file(const char *a, const char *b);
