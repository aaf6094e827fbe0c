/* A stamp says what an output was made from, so that a later run can keep the output if it is up
 * to date, and can tell it from a user's original. It is an extended attribute that holds only
 * hashes. A file system without such attributes keeps no stamps, so nothing there is up to date. */
#pragma once

#include <stdio.h>

#include "base/base.h"

#define SF_STAMP_ATTRIBUTE "user.sfumo.stamp"

typedef struct sf_stamp {
    uint64_t name;      /* of the input, without its folder */
    uint64_t work;      /* the state of the input and the recipe; 0 if the state cannot be known */
    uint64_t continues; /* 1 on each of an input's numbered outputs but the last */
} sf_stamp;

/* `recipe` is a hash of all else that decides the output. Take the stamp before reading the input,
 * so that a change during the work makes the output stale. */
sf_stamp sf_stamp_for(const char *input, uint64_t recipe);

/* Whether the file has that very stamp. */
bool sf_is_up_to_date(const char *path, const sf_stamp *stamp);

/* Whether the file was made from an input of that name, whatever the state and the recipe were. */
bool sf_is_made_from(const char *path, const sf_stamp *stamp);

/* Whether the file is on a file system that cannot keep a stamp. */
bool sf_cannot_be_stamped(const char *path);

/* Each output that this thread opens gets the stamp, until it passes NULL or a zeroed one. */
void sf_stamp_outputs(const sf_stamp *stamp);

/* For sf_output_open(): gives an open file this thread's stamp, if there is one. */
void sf_apply_stamp(FILE *stream);
