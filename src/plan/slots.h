/* Placing buffers in one arena, so that those never alive together share memory. */
#pragma once

#include "base/base.h"

typedef struct sf_slot {
    int64_t *offset; /* receives its place */
    int64_t size;
    int first, last;       /* the steps that it is alive for */
    struct sf_slot *above; /* while they are placed */
} sf_slot;

/* The room for a buffer, aligned, and with the little that kernels may read past its end. */
static inline int64_t sf_slot_size(int64_t bytes) {
    return sf_round_up(bytes + 4096, 256);
}

/* Places the slots from `base` on, reordering them, and returns the top. */
int64_t sf_place_slots(sf_slot *slots, int count, int64_t base);
