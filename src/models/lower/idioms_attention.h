/* An attention as it is found among a model's operators. */
#pragma once

#include <string.h>

#include "models/lower/idioms.h"
#include "models/lower/pixel_moves.h"

enum { SF_MOST_ADDENDS = 4 };

/* Something that is added to the scores. */
typedef struct sf_addend {
    int wire;
    sf_net_tensor term; /* stretched to the scores */
    double factor;
} sf_addend;

typedef struct sf_idiom {
    sf_net_tensor inputs[SF_ROLES];
    double scale;
    sf_addend addends[SF_MOST_ADDENDS];
    int addend_count;
    int64_t heads, tokens, matrices; /* of scores, in all */
} sf_idiom;

static inline bool sf_has_same_matrices(const sf_net_tensor *a, const sf_net_tensor *b) {
    return a->rank >= 2 && b->rank >= 2 && sf_term_count(a) == sf_term_count(b) &&
           !memcmp(a->shape + a->rank - 2, b->shape + b->rank - 2, 2 * sizeof *a->shape);
}

/* Whether an addend is a constant that is the same for every window. */
bool sf_is_bias(const sf_idiom *idiom, const sf_addend *added);

/* Clears `is_mask` unless an addend parts just those pixels that the roll has brought together. */
sfumo_status sf_check_mask(sf_net_builder *builder, const sf_idiom *idiom, const sf_addend *mask,
                           const sf_partition *partition, bool *is_mask);

/* Gives `spec` the sum of the addends, which are all biases. */
sfumo_status sf_add_up_bias(sf_net_builder *builder, const sf_idiom *idiom, sf_attention *spec);
