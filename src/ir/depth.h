/* A stack's third axis. The planes of a volume are the items of a batch, so every stage works on
 * each plane. A node with a `depth` reads through them: it is a filter down the columns of the
 * pictures that one row of all the planes makes. */
#pragma once

#include "ir/program.h"

/* Turns a filter whose window is one column into the same filter through the stack. To regions, it
 * is then pointwise. */
static inline void sf_turn_through_stack(sf_node *node) {
    node->depth = (sf_depth){node->window.height, node->window.anchor_y};
    node->window.height = 1;
    node->window.anchor_y = 0;
}

/* For a program that is about to be compiled. Gives each such node its column back, and views in
 * which the items and the rows have changed places. */
sfumo_status sf_turn_views(sf_program *program);

/* How often a node runs. */
static inline int64_t sf_items_of(const sf_program *program, const sf_node *node) {
    return node->depth.rows                    ? node->depth.rows
           : sf_root(node->output)->is_batched ? program->batch
                                               : 1;
}

/* What a turned view sees, given its parent's items. */
static inline sf_stack sf_turned(const sf_value *view, sf_stack parent) {
    sf_stack turned = {parent.item, parent.item.strides[0]};
    turned.item.shape[0] = view->tensor.shape[0];
    turned.item.strides[0] = parent.step;
    return turned;
}
