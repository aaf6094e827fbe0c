/* Streams that a person may be watching. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

bool sf_is_terminal(FILE *stream);

/* In columns, or 0 if it is not known. */
int sf_terminal_width(FILE *stream);

/* Keeps other threads from writing between this one's calls. Trying returns whether it locked. */
void sf_lock_stream(FILE *stream);
bool sf_try_lock_stream(FILE *stream);
void sf_unlock_stream(FILE *stream);
