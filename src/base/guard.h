/* The files that a job must not replace. They are known by identity, so also through links. */
#pragma once

#include "base/dependencies.h"
#include "base/stamp.h"

/* Start from {0}. */
typedef struct sf_guard {
    struct sf_guarded *slots; /* a hash table, at most half full */
    size_t count, capacity;
} sf_guard;

/* Guards a file that the job reads. The path must outlast the guard. */
sfumo_status sf_guard_file(sf_guard *guard, const char *path);

/* Guards the models and kernel files that a graph read. */
sfumo_status sf_guard_dependencies(sf_guard *guard, const sf_dependencies *dependencies);

/* Guards an input, and the originals in its folder. The path "-" is standard input. */
sfumo_status sf_guard_input(sf_guard *guard, const char *path);

/* Refuses an output that is a guarded file. */
sfumo_status sf_spare_files(const sf_guard *guard, const char *output);

/* For an output whose name the user did not choose. Refuses it if it would replace a file beside an
 * input, unless that file is an earlier result of the input that `stamp` is for. */
sfumo_status sf_spare_originals(const sf_guard *guard, const char *output, const sf_stamp *stamp);

void sf_guard_free(sf_guard *guard);
