/* Fitting a plan's networks into the memory that it may take. */
#include <math.h>

#include "os/limits.h"
#include "plan/plan.h"

static sfumo_status refuse(sfumo_plan *plan, const sf_tiling *tiling) {
    const sf_blending *blending = &tiling->network.blending;
    bool may_blend = blending->overlap && !blending->is_asked && !blending->cells[SF_Y];
    plan->arena_size = 0; /* pieces would repeat as much */
    plan->blended_side = tiling->blended_side;
    return SF_FAIL(SFUMO_NO_MEMORY, "the network needs --memory %.0fM or more%s%s",
                   ceil((double)tiling->bytes / (1 << 20)),
                   tiling->is_whole ? "" : ", or it would repeat most of its work",
                   may_blend ? "; --overlap 32 may take less, but is not exact" : "");
}

/* Cuts each network to at most `most` bytes if it can, and sets `largest` to what they take. It
 * refuses one that takes more than `limit`. */
static sfumo_status size_arena(sfumo_plan *plan, int64_t most, int64_t limit, int64_t *largest) {
    int64_t scratch = *largest = 0;
    for (sf_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        if (step->tiling) {
            SF_TRY(sf_cut_tiles(step->tiling, most));
            if (step->tiling->blended_side || step->tiling->bytes > limit)
                return refuse(plan, step->tiling);
            step->scratch = step->tiling->bytes;
            *largest = SF_MAX(*largest, step->scratch);
        }
        scratch = SF_MAX(scratch, step->scratch);
    }
    plan->arena_size = plan->scratch_offset + sf_round_up(scratch, SF_PAGE);
    return SFUMO_OK;
}

static int64_t room_for_tiles(sfumo_plan *plan) {
    sfumo_device *device = plan->device;
    if (device->options.memory)
        return (int64_t)SF_MIN(device->options.memory, INT64_MAX);
    for (int i = 0; i < plan->step_count && !device->free_bytes; i++)
        if (plan->steps[i].tiling)
            device->free_bytes = sf_free_memory();
    return device->free_bytes / 2;
}

sfumo_status sf_reserve_memory(sfumo_plan *plan) {
    SF_TRY(sf_place_values(plan));
    int64_t most = room_for_tiles(plan), taken;
    SF_TRY(size_arena(plan, most, plan->device->options.memory ? most : 2 * most, &taken));
    while (!plan->needs_pieces) {
        sfumo_status status = sf_reserve_arena(plan->device, plan->arena_size);
        int64_t refused = taken;
        if (status != SFUMO_NO_MEMORY || size_arena(plan, refused / 2, INT64_MAX, &taken) ||
            taken >= refused)
            return status;
    }
    return SFUMO_OK;
}
