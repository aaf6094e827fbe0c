/* Seeded random graphs: statements that branch and join, with further inputs and outputs. */
#pragma once

#include "base/tensor.h"

enum { GRAPH_INPUTS = 6, MOST_GRAPH_OUTPUTS = 3 };

typedef struct drawn_graph {
    char *text; /* free it */

    /* The types and shapes of two pictures and a mask of one size, a scalar, a vector and a matrix.
     */
    sfumo_named_tensor inputs[GRAPH_INPUTS];

    /* The first is NULL. Pictures have one size, and differ among the items of a batch. */
    const char *outputs[MOST_GRAPH_OUTPUTS];
    int output_count;
    bool ends_in_table;
} drawn_graph;

/* From 0 to below `count`. */
int draw_below(uint64_t *seed, int count);

drawn_graph draw_graph(uint64_t *seed, int width, int height);
