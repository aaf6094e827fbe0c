/* Keeps hidden samples out of the stages that mix pixels. A sample is hidden if it is missing, or
 * if it is a colour under an alpha of 0.
 *
 * A stage emits its filter as for a plain array, and then calls one of these. They run the same
 * filter on the visible colours and on their weights, and join the two. Where nothing is hidden or
 * translucent under the filter, the bytes are those of the plain one. */
#pragma once

#include "stages/no_data.h"

/* A filter that is linear but for an offset: the nodes from `first` on, each reading the last. */
typedef struct sf_mixing {
    sf_value *input;
    int first;
} sf_mixing;

static inline sf_mixing sf_start_mixing(const sf_program *program) {
    return (sf_mixing){program->output, program->node_count};
}

/* For a weighted mean. Each colour counts by its alpha, and alpha itself is filtered plainly. */
sfumo_status sf_average_visible(sf_program *program, sf_mixing mixing);

/* The same for a warp, which is the latest node. */
sfumo_status sf_warp_visible(sf_program *program);

/* For any other filter. A hidden sample counts as the one at the centre of the window, and alpha
 * is carried over as by sf_carry_alpha(). */
sfumo_status sf_filter_visible(sf_program *program, sf_mixing mixing, double opaque);

/* Gives each hidden sample of the latest result the value of the visible ones near it, or out of
 * their reach, `grey`. */
sfumo_status sf_fill_hidden(sf_program *program, double grey, sfumo_border border);

/* Lays the latest result, which has alpha, over `grey`, and leaves out the alpha. */
sfumo_status sf_flatten_alpha(sf_program *program, double grey);
