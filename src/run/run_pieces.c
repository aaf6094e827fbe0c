/* Running a plan as its pieces, each on its own rectangles of the caller's tensors. */
#include <stdlib.h>
#include <string.h>

#include "base/copy.h"
#include "run/execute.h"
#include "run/share.h"

/* `rect` of a tensor that holds the part of a picture from the corner of `held`. */
static sf_stack part_of(sf_stack stack, sfumo_rect held, sfumo_rect rect) {
    rect.x -= held.x;
    rect.y -= held.y;
    stack.item = sf_crop(stack.item, rect);
    return stack;
}

void sf_crop_to_piece(const sfumo_plan *plan, const sfumo_plan *piece, sf_stack *inputs,
                      sf_stack *outputs) {
    for (int i = 0; i < plan->program.input_count; i++)
        inputs[i] = part_of(inputs[i], sf_plan_needs(plan, i), piece->needs[i]);
    for (int i = 0; i < plan->program.output_count; i++)
        outputs[i] = part_of(outputs[i], plan->part.region, piece->covers);
}

static sfumo_status run_piece(const sfumo_plan *plan, int index, const sf_stack *inputs,
                              const sf_stack *outputs, const sfumo_run_options *options) {
    const sfumo_plan *piece = plan->pieces[index];
    sf_stack from[SF_MAX_PORTS], to[SF_MAX_PORTS];
    memcpy(from, inputs, (size_t)plan->program.input_count * sizeof *from);
    memcpy(to, outputs, (size_t)plan->program.output_count * sizeof *to);
    sf_crop_to_piece(plan, piece, from, to);
    sf_share share = {options, (double)index / plan->piece_count, 1.0 / plan->piece_count};
    sfumo_run_options own = sf_options_for(&share);
    return sf_execute(piece, from, to, &own);
}

/* The next piece overwrites a piece's lower margin, but its upper one lies on finished rows. */
static sfumo_status run_and_mend(const sfumo_plan *plan, int index, const sf_stack *inputs,
                                 const sf_stack *outputs, const sfumo_run_options *options) {
    const sfumo_plan *piece = plan->pieces[index];
    sfumo_rect margin = piece->covers;
    if (!(margin.height = piece->part.region.y - margin.y))
        return run_piece(plan, index, inputs, outputs, options);
    sfumo_tensor rows = sf_crop(outputs->item, margin), saved = rows;
    SF_TRY(sf_allocate_host(&saved));
    sf_copy_host(&rows, &saved);
    sfumo_status status = run_piece(plan, index, inputs, outputs, options);
    sf_copy_host(&saved, &rows);
    free(saved.data);
    return status;
}

static sfumo_tensor all_items(const sfumo_plan *plan, const sf_value *value,
                              const sf_stack *stack) {
    return value->is_batched ? sf_restack(stack, plan->program.batch, SFUMO_NHWC) : stack->item;
}

/* Later pieces still read the inputs, so an output that lies on one is first made elsewhere. */
static sfumo_status make_room(const sfumo_plan *plan, const sf_stack *inputs, int index,
                              sf_stack *output, sfumo_tensor *room) {
    const sf_value *value = plan->program.outputs[index].value;
    sfumo_tensor written = all_items(plan, value, output);
    bool overlaps = false;
    for (int i = 0; i < plan->program.input_count; i++) {
        sfumo_tensor read = all_items(plan, plan->program.inputs[i], &inputs[i]);
        overlaps |= sf_may_alias(plan->device, &read, &written);
    }
    if (!overlaps)
        return SFUMO_OK;
    bool on_device = written.memory == SFUMO_MEMORY_DEVICE;
    SF_TRY(sfumo_allocate(plan->device, on_device ? SFUMO_MEMORY_DEVICE : SFUMO_MEMORY_HOST,
                          &written));
    *room = written;
    *output = value->is_batched ? sf_unstack(room, SFUMO_NHWC) : (sf_stack){*room};
    return SFUMO_OK;
}

static sfumo_status copy_back(const sfumo_plan *plan, const sfumo_tensor *room, int index,
                              const sf_stack *output) {
    sfumo_tensor target = all_items(plan, plan->program.outputs[index].value, output);
    if (target.memory != SFUMO_MEMORY_DEVICE) {
        sf_copy_host(room, &target);
        return SFUMO_OK;
    }
    SF_TRY(sfumo_copy(plan->device, room, &target));
    return sfumo_device_finish(plan->device);
}

sfumo_status sf_execute_apart(sf_executor *execute, const sfumo_plan *plan, const sf_stack *inputs,
                              const sf_stack *outputs, const sfumo_run_options *options) {
    int count = plan->program.output_count;
    sf_stack targets[SF_MAX_PORTS] = {0};
    sfumo_tensor rooms[SF_MAX_PORTS] = {0};
    sfumo_status status = SFUMO_OK;
    for (int i = 0; i < count && !status; i++) {
        targets[i] = outputs[i];
        status = make_room(plan, inputs, i, &targets[i], &rooms[i]);
    }
    status = status ? status : execute(plan, inputs, targets, options);
    for (int i = 0; i < count; i++) {
        if (!rooms[i].data)
            continue;
        status = status ? status : copy_back(plan, &rooms[i], i, &outputs[i]);
        sfumo_release(plan->device, &rooms[i]);
    }
    return status;
}

static sfumo_status run_pieces(const sfumo_plan *plan, const sf_stack *inputs,
                               const sf_stack *outputs, const sfumo_run_options *options) {
    for (int index = 0; index < plan->piece_count; index++)
        SF_TRY(run_and_mend(plan, index, inputs, outputs, options));
    return SFUMO_OK;
}

sfumo_status sf_execute_pieces(const sfumo_plan *plan, const sf_stack *inputs,
                               const sf_stack *outputs, const sfumo_run_options *options) {
    return sf_execute_apart(run_pieces, plan, inputs, outputs, options);
}
