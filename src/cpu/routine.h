/* An expression, translated for the machine in kernels/evaluate.h.
 *
 * A routine with one result runs along the samples of a row as they lie, and a channel that serves
 * all the others is first repeated for each. One with a result for each channel runs along the
 * pixels, on channels that were taken apart. Either way, what it runs along is a position. */
#pragma once

#include "cpu/kernels.h"

/* What lies at one of the machine's places. */
typedef struct sf_occupant {
    const sf_instruction *load; /* NULL for a result or a register */
    sfumo_type type;            /* in which the machine finds it */
    int64_t offset;             /* of its buffer in the routine's memory */
} sf_occupant;

typedef struct sf_routine {
    const sf_operation *code, *streaming_code; /* the second writes its result past the cache */
    sf_occupant *occupants; /* the results; then loads that change along a row; then the rest */
    int result_count, moving_count, count;
    int repeats;      /* positions in a pixel */
    int round, block; /* positions that the machine takes at once, and in one call */
    int64_t pitch;    /* of the buffers of results */
    int64_t merged;   /* where several results are put together */
    int64_t bytes;    /* of its memory, which begins with the places */
} sf_routine;

/* The types that the machine loads and stores. Others pass through f32. */
static inline sfumo_type sf_machine_type(sfumo_type type) {
    return type == SFUMO_U8 || type == SFUMO_U16 || type == SFUMO_S16 ? type : SFUMO_F32;
}

sfumo_status sf_translate(const sf_node *node, int lanes, sf_heap *heap, sf_routine *routine);

/* Fills a routine's memory with all that is the same for a whole picture. Of the node's `inputs`,
 * it reads only those that give elements. */
void sf_start_routine(const sf_routine *routine, const sfumo_tensor *const *inputs, char *memory);
