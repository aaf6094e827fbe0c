/* Writes that appear complete or not at all. */
#pragma once

#include "os/file.h"
#include "os/path.h"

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

/* Puts the file in place if `status` and every write succeeded, and removes it otherwise. */
sfumo_status sf_output_close(sf_output *output, sfumo_status status);

/* For a process that is about to die: removes all unfinished files, and lets no more be started. */
void sf_abandon_outputs(void);
