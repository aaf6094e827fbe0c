/* A layer's formula, as calls that each take a batch of vectors. */
#pragma once

#include "ir/network.h"

/* An argument is an operand, below SF_MAX_OPERANDS; a slot that holds an earlier result, from there
 * on; or, as ~row, one of the plane's constants. The last call writes the result, and no slot. */
typedef struct sf_vector_call {
    uint8_t function, slot;
    int8_t of[SF_MAX_ARGUMENTS];
} sf_vector_call;

typedef struct sf_vector_formula {
    int call_count, slot_count, constant_count;
    sf_vector_call calls[SF_LONGEST_FORMULA];
} sf_vector_formula;

/* The constants are the formula's numbers and terms, in their order. */
sf_vector_formula sf_vectorize_formula(const sf_formula *formula);
