/* Sharing a program between a device and its fallback. Each leg is a plan of its own, for a run of
 * nodes, and hands one value to the next through host memory. */
#include <stdlib.h>

#include "plan/plan.h"

/* Whether the nodes from `at` on need nothing from those before but the latest result. */
static bool can_cut(const sf_program *program, int at) {
    const sf_node *nodes = program->nodes;
    const sf_value *handed = sf_root(nodes[at - 1].output);
    for (int later = at; later < program->node_count; later++) {
        const sf_value *read = sf_root(nodes[later].input), *written = sf_root(nodes[later].output);
        if (read == program->input)
            return false;
        for (int earlier = 0; earlier < at; earlier++) {
            const sf_value *made = sf_root(nodes[earlier].output);
            if (made == written || (made == read && made != handed))
                return false;
        }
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

static sfumo_status host_room(const sf_value *value, sfumo_tensor *room) {
    *room = sf_packed(&value->tensor);
    return sf_allocate_host(room);
}

sfumo_status sf_split_into_legs(sfumo_plan *plan) {
    const sf_program *whole = &plan->program;
    SF_TRY(host_room(whole->input, &plan->handed));
    sfumo_plan **link = &plan->next_leg;
    sf_value *input = whole->input;
    for (int first = 0, end = 0; first < whole->node_count; first = end) {
        const char *declined = next_cut(plan, &end);
        for (int next = end; end < whole->node_count && !next_cut(plan, &next) == !declined;)
            end = next;
        sfumo_plan *leg = *link = calloc(1, sizeof *leg);
        if (!leg)
            return SF_OUT_OF_MEMORY();
        link = &leg->next_leg;
        leg->falls_back = declined;
        leg->program = (sf_program){&leg->heap, whole->nodes + first, end - first, input,
                                    sf_root(whole->nodes[end - 1].output)};
        input = leg->program.output;
        SF_TRY(host_room(input, &leg->handed));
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
                      sf_primitive_name(nodes[i].kind), leg->device->id, why);
        }
    }
}
