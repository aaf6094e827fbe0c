/* A program grouped into steps, with its tiles sized and its values placed in one arena. */
#pragma once

#include "core/device.h"
#include "core/graph.h"

struct sfumo_plan {
    sfumo_device *device;
    sfumo_graph *graph;
    sf_region region;
    sf_program program;
    sf_step *steps;
    int step_count;
    int64_t scratch_offset, arena_size;
    double flops; /* of the whole job, without what tiles repeat */
    char *explanation;
};

sfumo_status sf_plan_create(sfumo_device *device, sfumo_graph *graph, sf_part part,
                            const sfumo_tensor *input, sfumo_plan **created);

/* Sizes the tiles so that each network's features fit in `budget` bytes, and lays out the arena.
 * Sets `can_shrink` if a smaller budget would make the arena smaller. */
sfumo_status sf_place_values(sfumo_plan *plan, int64_t budget, bool *can_shrink);

static inline const sf_node *sf_last_node(const sf_step *step) {
    return &step->nodes[step->count - 1];
}

/* The step after those that are looped with `first`: a whole network, or `first` alone. */
int sf_loop_end(const sfumo_plan *plan, int first);

/* The stages of a step, joined by '+'. */
void sf_label_step(const sf_step *step, char *label, size_t size);
