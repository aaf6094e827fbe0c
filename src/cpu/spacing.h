/* The least distance between peaks. Each choice depends on all before it, so GPUs use this too. */
#pragma once

#include "ir/program.h"

typedef struct sf_spacer {
    const sf_node *node;
    uint64_t *blocked; /* a bit for each pixel that is too near to a peak that was kept */
    int64_t room;      /* left in the table */
} sf_spacer;

/* 0 for a node without a least distance. */
int64_t sf_spacer_bytes(const sf_node *peaks);

sf_spacer sf_start_spacing(const sf_node *peaks, void *memory);

/* Takes the next keys in their order, whose low halves are positions. Moves those that it keeps to
 * the front, and returns how many. */
int64_t sf_space_out(sf_spacer *spacer, uint64_t *keys, int64_t count);
