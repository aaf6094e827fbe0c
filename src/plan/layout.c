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
    if (!sf_has_own_memory(device) &&
        (sf_input_index(program, value) >= 0 || sf_output_index(program, value) >= 0))
        return; /* the caller's memory serves */
    sf_slot *slot = layout->slots;
    while (slot < layout->slots + layout->count && slot->offset != &value->tensor.offset)
        slot++;
    if (slot == layout->slots + layout->count) {
        int64_t size = sf_lay_out(device, &value->tensor);
        value->step = value->is_batched ? sf_round_up(size, device->moves_pages ? SF_PAGE : 16) : 0;
        size = sf_slot_size(size + value->step * (program->batch - 1));
        layout->slots[layout->count++] = (sf_slot){
            &value->tensor.offset, device->moves_pages ? sf_round_up(size, SF_PAGE) : size, step};
    }
    slot->last = step;
}

/* Neighbouring legs share a value, and each has its own place for it. */
static sf_stack take_place(sf_value *value) {
    sf_stack place = {value->tensor, value->is_batched ? sf_packed_size(&value->tensor) : 0};
    place.step = value->step ? value->step : place.step;
    value->tensor = sf_packed(&place.item);
    value->step = 0;
    return place;
}

/* Inputs arrive before the first step, and outputs leave after the last. */
sfumo_status sf_place_values(sfumo_plan *plan) {
    const sf_program *program = &plan->program;
    sf_slot *slots =
        sf_heap_new(&plan->heap, (size_t)program->node_count + program->input_count, sizeof *slots);
    plan->input_places = sf_heap_new(
        &plan->heap, (size_t)program->input_count + program->output_count, sizeof(sf_stack));
    if (!slots || !plan->input_places)
        return SF_OUT_OF_MEMORY();
    layout layout = {plan, slots, 0};
    for (int i = 0; i < program->input_count; i++)
        if (program->inputs[i]->readers)
            keep_alive(&layout, program->inputs[i], 0);
    for (int i = 0; i < plan->step_count; i++) {
        const sf_ports *ports = plan->steps[i].ports;
        for (int k = 0; k < ports->input_count; k++)
            keep_alive(&layout, ports->inputs[k], i);
        for (int k = 0; k < ports->output_count; k++)
            keep_alive(&layout, ports->outputs[k], i);
    }
    for (int i = 0; i < program->output_count; i++)
        keep_alive(&layout, program->outputs[i].value, plan->step_count - 1);
    plan->scratch_offset = sf_place_slots(slots, layout.count, 0);
    plan->output_places = plan->input_places + program->input_count;
    for (int i = 0; i < program->input_count; i++)
        plan->input_places[i] = take_place(program->inputs[i]);
    for (int i = 0; i < program->output_count; i++)
        plan->output_places[i] = take_place(program->outputs[i].value);
    return SFUMO_OK;
}
