/* What a program does about its console and its words. The library never does. */
#pragma once

#include "base/memory.h"

/* Call it first. On Windows it sets the standard streams to pass bytes as they are, and the console
 * to show UTF-8 and escape codes until the program ends. */
void sf_start_program(void);

/* Windows' shells leave `*` and `?` to the program. This replaces each path that has one with the
 * paths that it matches, if there are any. The list may move to `heap`. */
sfumo_status sf_expand_wildcards(char ***paths, int *count, sf_heap *heap);
