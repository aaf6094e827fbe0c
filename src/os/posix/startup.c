#include "os/startup.h"

void sf_start_program(void) {
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the shell has done it */
sfumo_status sf_expand_wildcards(char ***paths, int *count, sf_heap *heap) {
    (void)paths, (void)count, (void)heap;
    return SFUMO_OK;
}
