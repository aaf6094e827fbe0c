/* The tallies of SF_REDUCE in host memory, which the CPU also fills, by quicker means. Each has
 * sf_tally_words(), and starts as zeros. */
#pragma once

#include "ir/reduce.h"

/* Widens the range of a tally of moments by two keys, and adds to its count. */
void sf_note_range(uint32_t *tally, uint64_t least, uint64_t most, uint32_t count);

/* Takes a sample that counts. */
void sf_tally_sample(const sf_node *node, uint32_t *tally, uint64_t bits);

void sf_merge_tallies(const sf_node *node, uint32_t *tally, const uint32_t *other);

/* Writes the part of the result that belongs to a channel, or to a tile, and uses the tally up. */
void sf_conclude(const sf_node *node, uint32_t *tally, const sfumo_tensor *result, int index);
