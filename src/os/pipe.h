/* Large frames through pipes. A pipe's writer and reader take turns to copy, so handing it the
 * pages themselves leaves it all to the reader. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

enum { SF_PIPE_BYTES = 1 << 20 };

/* Gives a pipe room for SF_PIPE_BYTES, if the system allows. Returns whether the stream is a pipe.
 */
bool sf_widen_pipe(FILE *stream);

/* Maps new pages, in place of `old` unless that is NULL. Returns NULL when memory runs out. */
void *sf_fresh_pages(void *old, size_t size);
void sf_drop_pages(void *pages, size_t size);

/* As fwrite(), but the pages must never be written again: a reader may hold them for any time. */
void sf_give_pages(FILE *stream, void *pages, size_t size);
