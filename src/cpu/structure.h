/* The structure tensor of grey bytes, and an expression of it such as Harris's response, as one
 * link. As nine links, they would spend most of their time handing rows to each other.
 *
 *     picture -> Sobel's dx and dy -> dx * dx, dx * dy and dy * dy -> a 3x3 filter -> expression
 */
#pragma once

#include "cpu/chain.h"

/* Of the node that stands for them all. It has a window, an input and an output, but no row in the
 * table of kinds. */
#define SF_NO_KIND ((sf_kind)INT8_MAX)

/* Where it finds those nodes, replaces them with one that has their window. The link of that node
 * gets its plan. */
sfumo_status sf_find_structure(sf_step *step, sf_link *links, int lanes, sf_heap *heap);

typedef struct sf_structure {
    const sf_node *window;   /* the filter of any of the three products */
    int moments[SF_MOMENTS]; /* which of them each input of the expression is */
    double flops;
    sf_link expression;
} sf_structure;
