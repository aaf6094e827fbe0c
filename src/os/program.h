/* Running other programs. No shell sees their words. */
#pragma once

#include <stdint.h>

#include "os/file.h"

typedef enum sf_piping { SF_NO_PIPE, SF_PIPE_TO, SF_PIPE_FROM } sf_piping;

/* Zeroed, it is one that is not running. */
typedef struct sf_child {
    intptr_t process;
    FILE *pipe;   /* binary: to its standard input, or from its standard output */
    int messages; /* the descriptor of a file that takes its standard error */
} sf_child;

/* The words end with NULL, and the first is looked for on the PATH, on Windows after sfumo's own
 * folder. The program inherits no other files, and a standard stream that is not piped is the null
 * device. Any thread may call this. */
sfumo_status sf_start_child(const char *const *words, sf_piping piping, sf_child *child);

/* Closes the pipe, and waits for the end; with `kills`, it brings that about first. Returns whether
 * the program succeeded, and puts the start of its standard error in `messages` as a string. */
bool sf_end_child(sf_child *child, bool kills, char *messages, size_t size);
