/* What morphology and the median share. */
#pragma once

#include "ir/rank.h"
#include "stages/stencil.h"

/* Their borders count from 1, as neither has the filters' default. */
#define SF_RANK_BORDER_OPTIONS(options, fallback)                                             \
    {"border",                                                                                \
     "reflect101|reflect|replicate|wrap|constant",                                            \
     "what lies outside the picture (default: " fallback ")",                                 \
     SF_OPTION_CHOICE,                                                                        \
     offsetof(options, border),                                                               \
     .low = 1,                                                                                \
     .high = 1 + SFUMO_BORDER_CONSTANT},                                                      \
    {                                                                                         \
        "border-value", "V", "the value of a constant border (default: 0)", SF_OPTION_NUMBER, \
            offsetof(options, border_value), .zero_is_meant = true, .takes_nan = true         \
    }

/* The value of a type that never changes an extreme. */
float sf_neutral_value(sfumo_type type, sf_order order);

/* Appends nodes of one order, each reading the last, and leaves hidden samples out of them. Alpha
 * itself is an ordinary channel. */
sfumo_status sf_emit_ranks(sf_program *program, const sf_node *nodes, int count);

/* Appends `larger` - `smaller`, clamped to their type, with the alpha and the holes of `original`.
 */
sfumo_status sf_emit_difference(sf_program *program, sf_value *larger, sf_value *smaller,
                                sf_value *original);
