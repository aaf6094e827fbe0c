/* An expression, translated for the machines in kernels/machine.c.
 *
 * A routine with one result runs along the samples of a row as they lie, and a channel that serves
 * all the others is first repeated for each. One with a result for each channel runs along the
 * pixels, on channels that were taken apart. Either way, what it runs along is a position.
 *
 * A block of positions passes through the machine for bytes, then that for words, then that for
 * floats. Each leaves what the later ones need in buffers. */
#pragma once

#include "cpu/routine_terms.h"

/* How a load's place gets its samples for each block. */
typedef enum sf_access {
    SF_REPEAT_ELEMENTS,
    SF_READ_IN_PLACE,
    SF_SPLIT_THREE,   /* into its buffer and those of the other two channels */
    SF_SPLIT_ALREADY, /* by an earlier load */
    SF_PICK_CHANNEL,
    SF_CONVERT_ROW,
    SF_GATHER_EACH,
} sf_access;

/* What lies at one of the machines' places. */
typedef struct sf_occupant {
    const sf_term *term; /* of a load or a uniform value, and otherwise NULL */
    sfumo_type type;     /* in which a machine finds it */
    int64_t offset;      /* of its buffer in the routine's memory */
    sf_access access;
} sf_occupant;

typedef struct sf_routine {
    sf_terms terms;
    const sf_operation *code[SF_MACHINES]; /* NULL for a machine that has nothing to do */
    const sf_operation *streaming_code;    /* the last of them, with its result past the cache */
    sf_lanes last;

    /* The results; loads that change along a row; values that pass between machines; the rest. */
    sf_occupant *occupants;
    int result_count, loads_end, moving_end, count;
    int planes[3]; /* the places of three results, which may be those of loads */

    int repeats;      /* positions in a pixel */
    int round, block; /* the most positions that a machine takes at once, and those of one call */
    int round_bytes;  /* of the accumulator */
    int64_t pitch;    /* of the buffers of results */
    int64_t merged, converted; /* where results are put together, and get the output's type */
    int64_t bytes;             /* of its memory, which begins with the places */
} sf_routine;

sfumo_status sf_translate(const sf_node *node, int lanes, sf_heap *heap, sf_routine *routine);

/* A block may begin and end within a pixel. */
static inline int64_t sf_load_bytes(const sf_routine *routine, sfumo_type type) {
    return sf_round_up((int64_t)(routine->block + 2 * routine->repeats) * sf_size_of(type),
                       SF_CACHE_LINE);
}

/* Fills a routine's memory with all that is the same for a whole picture. Of the node's `inputs`,
 * it reads only those that give elements. */
void sf_start_routine(const sf_routine *routine, const sfumo_tensor *const *inputs, char *memory);

/* ---- routine_code.c ---- */

enum { SF_NOWHERE = -1 };

/* A term, while the code is written. */
typedef struct sf_operand_place {
    int buffer;  /* the place that holds a whole block of it, or SF_NOWHERE */
    bool is_set; /* that buffer is filled before the present machine starts */
    int place;   /* where that machine can read it as it is, or SF_NOWHERE */
    int readers; /* in that machine, that are still to come */
} sf_operand_place;

/* Returns its place. */
int sf_add_occupant(sf_routine *routine, const sf_term *term, sfumo_type type, int64_t bytes);

/* Writes the code of one machine, for a routine that has the buffers of `values`. */
sfumo_status sf_write_code(sf_routine *routine, sf_lanes lanes, sf_operand_place *values,
                           sf_heap *heap);
