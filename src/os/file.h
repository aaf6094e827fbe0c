/* Files: what they are, and opening them. Reading and writing is stdio's job. */
#pragma once

#include <stdio.h>
#include <string.h>

#include "base/base.h"

/* Messages here leave out the path: the caller knows what the file was for. */
static inline sfumo_status sf_fail_system(const char *action, int error) {
    return SF_FAIL(SFUMO_IO_ERROR, "cannot %s: %s", action, strerror(error));
}

/* What tells a file from others, and from its earlier self. All zero if there is no file. */
typedef struct sf_identity {
    uint64_t device, inode, size;
    int64_t modified, changed; /* mtime and ctime, in nanoseconds */
} sf_identity;

typedef enum sf_file_kind {
    SF_NO_FILE, /* or none that can be reached: errno says why */
    SF_REGULAR_FILE,
    SF_FOLDER,
    SF_LINK,
    SF_SPECIAL_FILE, /* a pipe, a socket or a device */
} sf_file_kind;

typedef struct sf_file_info {
    sf_file_kind kind;
    sf_identity identity;
} sf_file_info;

/* The first follows symbolic links, and the second does not. */
sf_file_info sf_stat(const char *path);
sf_file_info sf_stat_link(const char *path);
sf_file_info sf_stat_stream(FILE *stream);

static inline sf_identity sf_identify(const char *path) {
    return sf_stat(path).identity;
}

/* A binary stream that child processes do not inherit, or NULL with errno set. */
FILE *sf_open_to_read(const char *path);

/* Returns stdin or stdout, which from then on passes bytes as they are. */
FILE *sf_as_binary(FILE *stream);

/* As ftell(), and fseek() from the start, for files of any size. */
int64_t sf_tell(FILE *stream);
bool sf_seek(FILE *stream, int64_t offset);

/* Both do what they can, and report nothing. The first dates a file now. */
void sf_touch(const char *path);
void sf_remove_file(const char *path);
