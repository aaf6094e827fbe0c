/* A program grouped into steps, with its tiles sized and its values placed in one arena. */
#pragma once

#include "ir/lowering.h"
#include "plan/region.h"
#include "plan/tiling.h"

struct sfumo_plan {
    sfumo_device *device;
    sfumo_graph *graph;
    sf_part part;
    bool in_single; /* whatever precision the device and the networks would take */
    sf_heap heap;
    sf_program program;
    sf_step *steps;
    int step_count;
    int64_t scratch_offset, arena_size;
    int blended_side; /* of a plan that has failed for want of it: see sf_tiling */
    double flops;     /* of the whole job, without what tiles repeat */
    char *explanation;
    const sfumo_tensor *given; /* the types and shapes of the inputs, as the caller has them */
    sf_stack *input_places, *output_places; /* in the arena of a device with its own memory */

    /* For a region: the whole program, and the part of each input that this one takes. */
    sf_lowering *lowering;
    sfumo_rect *needs;
    sfumo_rect covers; /* of the whole result: the region, with any margins that it keeps */

    /* Plans of regions that together do the same job. See pieces.c. */
    sfumo_plan **pieces;
    int piece_count;
    bool needs_pieces; /* as the whole does not fit the device */
    bool is_piece;

    struct sf_sharing *sharing; /* for a team, of which `device` is a member. See sharing.h. */

    /* A plan that needs its device's fallback has no steps, but a list of legs that do. */
    sfumo_plan *next_leg;
    bool falls_back; /* for a leg */

    /* A list of plans of the same graph, for runs that this one does not suit. See variants.h. */
    _Atomic(sfumo_plan *) variant;

    /* For sf_plan_run(). */
    bool uses_half;
    bool may_alarm;               /* a GPU may report an overflow or a NaN after the launch */
    _Atomic(sfumo_plan *) single; /* the same plan in fp32, once a run has overflowed */
};

/* Inputs and outputs are arrays in the graph's order, here and below. `usage` may be NULL, for
 * plain arrays. */
sfumo_status sf_plan_create(sfumo_device *device, sfumo_graph *graph, sf_part part,
                            const sfumo_tensor *inputs, const sf_usage *usage,
                            sfumo_plan **created);

/* The same plan on the same device: for another usage, or with every network in fp32. */
sfumo_status sf_plan_for_usage(const sfumo_plan *plan, const sf_usage *usage, sfumo_plan **created);
sfumo_status sf_plan_in_single(const sfumo_plan *plan, sfumo_plan **created);

/* A region of the same plan on the same device. With `keeps_margins`, its output also has the rows
 * around the region that its last stencils fill with other values than the whole's. */
sfumo_status sf_plan_piece(const sfumo_plan *plan, sfumo_rect region, bool keeps_margins,
                           sfumo_plan **created);

/* The same plan, or a region of it, on another device. */
sfumo_status sf_plan_elsewhere(const sfumo_plan *plan, sfumo_device *device, sfumo_rect region,
                               sfumo_plan **created);

/* pieces.c. The first keeps this thread's message, and returns whether some number of pieces fits.
 */
bool sf_cut_to_fit(sfumo_plan *plan, double least_count);
sfumo_status sf_cut_long_steps(sfumo_plan *plan);
void sf_free_pieces(sfumo_plan *plan);

/* Into how many slices of rows several devices can cut the result, and a run of those slices. */
int sf_count_slices(sfumo_plan *plan, int devices, int most);
sfumo_rect sf_band_of(const sfumo_plan *plan, int first, int count, int slices);

/* Whether its runs are so short and small that a long one lends them the device. */
static inline bool sf_is_brief(const sfumo_plan *plan) {
    return !plan->is_piece && !plan->next_leg && plan->flops < 2e9 &&
           sf_port_bytes(&plan->program) < 64 << 20;
}

/* The type and shape that the caller gives an output, with packed strides. */
sfumo_tensor sf_plan_output(const sfumo_plan *plan, int index);

/* The part of an input that the plan takes. */
sfumo_rect sf_plan_needs(const sfumo_plan *plan, int index);

/* What sfumo_plan_run() does. */
sfumo_status sf_plan_run_once(sfumo_plan *plan, const sfumo_tensor *inputs,
                              const sfumo_tensor *outputs, const sfumo_run_options *options);

/* The same, but a run that overflows fp16 is repeated in fp32, as are all later runs.
 * It waits for a network that may overflow or meet NaN, even if the output is in device memory. */
sfumo_status sf_plan_run(sfumo_plan *plan, const sfumo_tensor *inputs, const sfumo_tensor *outputs,
                         const sfumo_run_options *options);

/* to_new.c. Both run into new packed memory, and cut a table to the rows that were written; in a
 * batch, NaN fills the shorter ones. Free each result's data, after a failure too. */
sfumo_status sf_run_to_new(sfumo_plan *plan, const sfumo_tensor *inputs,
                           const sfumo_run_options *options, sfumo_tensor *results);
sfumo_status sf_run_part(sfumo_device *device, sfumo_graph *graph, sf_part part,
                         const sf_usage *usage, const sfumo_tensor *inputs,
                         const sfumo_run_options *options, sfumo_tensor *results);
void sf_free_results(sfumo_tensor results[SF_MAX_PORTS]);

/* Gives each value that needs memory its place in the arena, and sets scratch_offset above them. */
sfumo_status sf_place_values(sfumo_plan *plan);

/* memory.c: places the values, cuts the networks and takes the arena. Tiles shrink for as long as
 * the device refuses that. */
sfumo_status sf_reserve_memory(sfumo_plan *plan);

/* explain.c: sets the explanation. */
sfumo_status sf_explain(sfumo_plan *plan);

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
