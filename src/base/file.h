/* Whole-file reads, and writes that appear complete or not at all. */
#pragma once

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/base.h"

typedef struct sf_bytes {
    uint8_t *data; /* followed by a zero byte; release with free() */
    size_t size;
} sf_bytes;

/* Messages here leave out the path: the caller knows what the file was for. */
static inline sfumo_status sf_fail_system(const char *action, int error) {
    return SF_FAIL(SFUMO_IO_ERROR, "cannot %s: %s", action, strerror(error));
}

/* Refuses a file of `limit` bytes or more. */
#define SF_ANY_SIZE ((size_t)PTRDIFF_MAX)
sfumo_status sf_read_file(const char *path, size_t limit, sf_bytes *bytes);

/* Appends until the stream ends or `bytes` holds `most`. Free them after a failure too. */
sfumo_status sf_read_more(FILE *stream, size_t most, sf_bytes *bytes);

/* Reads `size` bytes from `offset`, having first made sure that the file holds them. */
sfumo_status sf_read_part(const char *path, int64_t offset, size_t size, sf_bytes *bytes);

/* The path of a file that `owner` names. Refuses a name that leads out of the owner's folder. */
sfumo_status sf_path_beside(const char *owner, const char *name, char path[PATH_MAX]);

/* The path "-" is standard input. */
sfumo_status sf_input_open(const char *path, FILE **stream);
void sf_input_close(FILE *stream);
const char *sf_input_name(const char *path);

/* A pipe or a device is written directly, and so is neither unnamed nor hidden. */
typedef struct sf_output {
    struct sf_output *next; /* among the hidden ones, so it must not move */
    FILE *stream;
    bool unnamed, replaces;
    char path[PATH_MAX], hidden[PATH_MAX];
} sf_output;

/* The path "-" is standard output. Fails if a file that it would replace cannot keep its owner,
 * group, mode and extended attributes. */
sfumo_status sf_output_open(sf_output *output, const char *path);

/* Fails as sf_output_open() would, but changes nothing. With `makes_folders`, the caller will first
 * create the folders that are missing. */
sfumo_status sf_check_output(const char *path, bool makes_folders);

/* Gives an open file the owner, group, mode and extended attributes of the one at `old`. */
sfumo_status sf_inherit_attributes(const char *old, int file);

/* Puts the file in place if `status` and every write succeeded, and removes it otherwise. */
sfumo_status sf_output_close(sf_output *output, sfumo_status status);

/* For a process that is about to die: removes all unfinished files, and lets no more be started. */
void sf_abandon_outputs(void);

/* Creates a folder and those above it. */
sfumo_status sf_make_folders(const char *path);

const char *sf_base_name(const char *path);

/* The folder that a path's last name is in: "a/." for "a/b", and "." for "b". */
typedef struct sf_path {
    char text[PATH_MAX];
} sf_path;
sf_path sf_folder_of(const char *path);
