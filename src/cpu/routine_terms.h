/* What is certain of each value of an expression, and so in which lanes it can be computed.
 *
 * A float that is always a small whole number has the same value in an integer lane, of which a
 * vector holds two or four times as many. Values pass from narrow lanes to wider ones, never back.
 */
#pragma once

#include "cpu/machine.h"

typedef enum sf_content {
    SF_HOLDS_ANYTHING,
    SF_HOLDS_WHOLE,   /* an f32 that is a whole number, up to 2^24 */
    SF_HOLDS_INTEGER, /* an i32 */
    SF_HOLDS_MASK,
} sf_content;

/* An operation as a machine does it. */
typedef struct sf_form {
    int opcode, count, operands[3];
    sf_immediates with;
} sf_form;

/* Fewer operations in integers save less than it costs to hand their result on to floats. */
enum { SF_WORTH_CONVERTING = 4 };

typedef struct sf_term {
    sf_instruction instruction;
    sfumo_type type; /* of a load, as a machine finds it */
    bool is_uniform; /* it is the same at every position, so no machine computes it */

    sf_content content;
    double low, high; /* unless it holds anything; both are 0 for a mask */
    bool may_be_minus_zero;

    sf_lanes lanes;
    sf_form narrow; /* in bytes or words, where it may skip some terms */
    int work;       /* the operations that lead to it that way, up to SF_WORTH_CONVERTING */
} sf_term;

typedef struct sf_terms {
    sf_term *all;
    int *results;
    int count, result_count;
} sf_terms;

/* The types that the machines load and store. Others pass through f32. */
static inline sfumo_type sf_machine_type(sfumo_type type) {
    return type == SFUMO_U8 || type == SFUMO_U16 || type == SFUMO_S16 ? type : SFUMO_F32;
}

/* They also store f16. */
static inline sfumo_type sf_stored_type(sfumo_type type) {
    return type == SFUMO_F16 ? type : sf_machine_type(type);
}

static inline sf_lanes sf_lanes_of(sfumo_type type) {
    return type == SFUMO_U8 ? SF_BYTE_LANES : sf_is_float(type) ? SF_FLOAT_LANES : SF_WORD_LANES;
}

/* The first of u8, s16, u16 and f32 that holds the values of both. */
sfumo_type sf_common_type(const sf_term *a, const sf_term *b);

/* Fills in term `index` from its instruction, its type and the terms before it. It gets the
 * narrowest lanes that it can have. */
void sf_study_term(sf_term *terms, int index);

/* The operation of a term in its lanes. */
sf_form sf_form_of(const sf_term *term);

/* The terms of a node's expression, in their final lanes, with results that it stores alike. Not
 * all are needed. */
sfumo_status sf_choose_lanes(const sf_node *node, sf_heap *heap, sf_terms *terms);

/* The lanes from which a result is stored as `type`. */
sf_lanes sf_storing_lanes(const sf_term *result, sfumo_type type);

/* ---- routine_fractions.c ---- */

/* Whether a term that rounds a fraction of whole terms has a form in integers. If so it gets that,
 * and its range. */
bool sf_find_fixed_point(const sf_term *terms, sf_term *term);

/* Narrows the range of a sum in which a term occurs twice, as a weight and its complement do. */
void sf_tighten_range(const sf_term *terms, sf_term *sum);

/* The number that a term always is, or NaN. */
float sf_number_of(const sf_term *term);
