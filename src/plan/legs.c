/* Sharing a program between a device and its fallback. Each leg is a plan of its own, for a run of
 * nodes, and hands every value that a later one reads on through host memory. */
#include <stdlib.h>

#include "os/limits.h"
#include "plan/plan.h"

/* A value that several nodes write in parts stays in one leg. */
static bool can_cut(const sf_program *program, int at) {
    for (int later = at; later < program->node_count; later++) {
        const sf_value *written = sf_root(program->nodes[later].output);
        for (int earlier = 0; earlier < at && written->writers > 1; earlier++)
            if (sf_root(program->nodes[earlier].output) == written)
                return false;
    }
    return true;
}

/* Moves `*at` to the next cut, and returns why the device cannot run the nodes passed, or NULL. */
static const char *next_cut(const sfumo_plan *plan, int *at) {
    const char *declined = NULL;
    do {
        const sf_node *node = &plan->program.nodes[(*at)++];
        declined = declined ? declined : plan->device->backend->declines(plan->device, node);
    } while (*at < plan->program.node_count && !can_cut(&plan->program, *at));
    return declined;
}

bool sf_needs_fallback(const sfumo_plan *plan) {
    for (int i = 0; plan->device->fallback && i < plan->program.node_count; i++)
        if (plan->device->backend->declines(plan->device, &plan->program.nodes[i]))
            return true;
    return false;
}

static sfumo_status give_host_memory(sfumo_plan *plan, sf_value *value) {
    if (value->handed)
        return SFUMO_OK;
    int64_t size = sf_packed_size(&value->tensor),
            items = value->is_batched ? plan->program.batch : 1;
    SF_TRY(sf_check_memory((double)size * (double)items));
    uint8_t *memory = sf_heap_new(&plan->heap, (size_t)items, (size_t)size + SF_PAGE);
    if (!memory || !(value->handed = sf_heap_new(&plan->heap, 1, sizeof *value->handed)))
        return SF_OUT_OF_MEMORY();
    *value->handed = (sf_stack){sf_packed(&value->tensor), value->is_batched ? size : 0};
    value->handed->item.data = memory + -(uintptr_t)memory % SF_PAGE;
    return SFUMO_OK;
}

static sfumo_status make_leg(sfumo_plan *plan, int first, int end, sfumo_plan *leg) {
    sf_program *program = &leg->program;
    sf_ports ports;
    *program = (sf_program){&leg->heap, plan->program.nodes + first, end - first,
                            .batch = plan->program.batch};
    if (!sf_find_leg_ports(program->nodes, program->node_count, &ports))
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "more than %d values would pass between %s and its fallback", SF_MAX_PORTS,
                       plan->device->id);
    for (int i = 0; i < ports.input_count; i++)
        SF_TRY(give_host_memory(plan, program->inputs[program->input_count++] = ports.inputs[i]));
    for (int i = 0; i < ports.output_count; i++)
        SF_TRY(give_host_memory(plan, program->outputs[program->output_count++].value =
                                          ports.outputs[i]));
    program->output = *ports.outputs;
    return SFUMO_OK;
}

sfumo_status sf_split_into_legs(sfumo_plan *plan) {
    sfumo_plan **link = &plan->next_leg;
    for (int first = 0, end = 0, count = plan->program.node_count; first < count; first = end) {
        const char *declined = next_cut(plan, &end);
        for (int next = end; end < count && !next_cut(plan, &next) == !declined;)
            end = next;
        sfumo_plan *leg = *link = calloc(1, sizeof *leg);
        if (!leg)
            return SF_OUT_OF_MEMORY();
        link = &leg->next_leg;
        leg->falls_back = declined;
        SF_TRY(make_leg(plan, first, end, leg));
    }
    return SFUMO_OK;
}

void sf_describe_fallback(const sfumo_plan *plan, const char *indent, sf_text *text) {
    for (const sfumo_plan *leg = plan->next_leg; leg; leg = leg->next_leg) {
        const sf_node *nodes = leg->program.nodes;
        const char *told = NULL;
        for (int i = 0; leg->falls_back && i < leg->program.node_count; i++) {
            const char *why = plan->device->backend->declines(plan->device, &nodes[i]);
            if (!why || nodes[i].label == told)
                continue;
            told = nodes[i].label;
            sf_append(text, "%s%s (%s) falls back to %s: %s\n", indent, told,
                      sf_kind_of(&nodes[i])->name, leg->device->id, why);
        }
    }
}
