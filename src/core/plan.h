/* A program grouped into steps, with its tiles sized and its values placed in one arena. */
#pragma once

#include "core/graph.h"
#include "core/tiling.h"

struct sfumo_plan {
    sfumo_device *device;
    sfumo_graph *graph;
    sf_part part;
    bool in_single; /* whatever precision the device and the networks would take */
    sf_region region;
    sf_program program;
    sf_step *steps;
    int step_count;
    int64_t scratch_offset, arena_size;
    double flops; /* of the whole job, without what tiles repeat */
    char *explanation;
    sfumo_tensor input_place, output_place; /* in the arena of a device with its own memory */

    /* A plan that needs its device's fallback has no steps, but a list of legs that do. */
    sfumo_plan *next_leg;
    bool falls_back;     /* for a leg */
    sfumo_tensor handed; /* host memory for a leg's output, or for the whole plan's input */

    /* A list of plans of the same graph, for runs that this one does not suit. See variants.h. */
    _Atomic(sfumo_plan *) variant;

    /* For sf_plan_run(). */
    bool uses_half;
    bool may_alarm;               /* a GPU may report an overflow or a NaN after the launch */
    _Atomic(sfumo_plan *) single; /* the same plan in fp32, once a run has overflowed */
};

/* `usage` may be NULL, for plain arrays. */
sfumo_status sf_plan_create(sfumo_device *device, sfumo_graph *graph, sf_part part,
                            const sfumo_tensor *input, const sf_usage *usage, sfumo_plan **created);

/* The same plan on the same device: for another usage, or with every network in fp32. */
sfumo_status sf_plan_for_usage(const sfumo_plan *plan, const sf_usage *usage, sfumo_plan **created);
sfumo_status sf_plan_in_single(const sfumo_plan *plan, sfumo_plan **created);

/* As sfumo_plan_run(), but a run that overflows fp16 is repeated in fp32, as are all later runs.
 * It waits for a network that may overflow or meet NaN, even if the output is in device memory. */
sfumo_status sf_plan_run(sfumo_plan *plan, const sfumo_tensor *input, const sfumo_tensor *output,
                         const sfumo_run_options *options);

/* Gives each value that needs memory its place in the arena, and sets scratch_offset above them. */
sfumo_status sf_place_values(sfumo_plan *plan);

/* legs.c. Splitting gives each leg its program; it has still to be compiled. */
bool sf_needs_fallback(const sfumo_plan *plan);
sfumo_status sf_split_into_legs(sfumo_plan *plan);

/* A line for each stage that runs on the fallback, with the reason. */
void sf_describe_fallback(const sfumo_plan *plan, const char *indent, sf_text *text);

static inline const sf_node *sf_last_node(const sf_step *step) {
    return &step->nodes[step->count - 1];
}

/* That of sf_main_network(), or NULL. */
const sf_tiling *sf_main_tiling(const sfumo_plan *plan);
