/* The place of each value in the arena. */
#include "plan/plan.h"
#include "plan/slots.h"

typedef struct layout {
    const sfumo_plan *plan;
    sf_slot *slots;
    int count;
} layout;

static void keep_alive(layout *layout, sf_value *value, int step) {
    const sf_program *program = &layout->plan->program;
    const sfumo_device *device = layout->plan->device;
    value = sf_root(value);
    if ((value == program->input || value == program->output) && !sf_has_own_memory(device))
        return; /* the caller's memory serves */
    sf_slot *slot = layout->slots;
    while (slot < layout->slots + layout->count && slot->offset != &value->tensor.offset)
        slot++;
    if (slot == layout->slots + layout->count) {
        int64_t size = sf_slot_size(sf_lay_out(device, &value->tensor));
        layout->slots[layout->count++] = (sf_slot){
            &value->tensor.offset, device->moves_pages ? sf_round_up(size, SF_PAGE) : size, step};
    }
    slot->last = step;
}

/* Neighbouring legs share a value, and each has its own place for it. */
static sfumo_tensor take_place(sf_value *value) {
    sfumo_tensor place = value->tensor;
    value->tensor = sf_packed(&place);
    return place;
}

sfumo_status sf_place_values(sfumo_plan *plan) {
    sf_slot *slots = sf_heap_new(&plan->heap, (size_t)plan->step_count + 1, sizeof *slots);
    if (!slots)
        return SF_OUT_OF_MEMORY();
    layout layout = {plan, slots, 0};
    for (int i = 0; i < plan->step_count; i++) {
        keep_alive(&layout, plan->steps[i].nodes->input, i);
        keep_alive(&layout, sf_last_node(&plan->steps[i])->output, i);
    }
    plan->scratch_offset = sf_place_slots(slots, layout.count, 0);
    plan->input_place = take_place(plan->program.input);
    plan->output_place = take_place(plan->program.output);
    return SFUMO_OK;
}
