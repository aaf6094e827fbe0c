/* Which values a run of nodes takes from outside, and which it must leave there. */
#include "plan/ports.h"

static bool is_written(const sf_node *nodes, const sf_node *end, sf_value *value) {
    while (nodes < end && sf_root(nodes->output) != sf_root(value))
        nodes++;
    return nodes < end;
}

/* Whether two views are different channels of one picture. */
static bool are_other_channels(const sf_value *a, const sf_value *b) {
    if (!a->parent || a->parent != b->parent || a->tensor.rank != 3 || b->tensor.rank != 3)
        return false;
    return a->slice.axis[2] == b->slice.axis[2] && a->tensor.shape[2] == 1 &&
           b->tensor.shape[2] == 1 &&
           a->slice.start[a->slice.axis[2]] != b->slice.start[a->slice.axis[2]];
}

static bool overwrites(const sf_node *nodes, const sf_node *node) {
    for (; nodes < node; nodes++)
        if (sf_root(nodes->output) == sf_root(node->output) &&
            !are_other_channels(nodes->output, node->output))
            return true;
    return false;
}

static bool add(sf_value **list, int *count, sf_value *value) {
    if (sf_port_of(list, *count, value) >= 0)
        return true;
    if (*count == SF_MAX_PORTS)
        return false;
    list[(*count)++] = value;
    return true;
}

static bool is_needed_after(sf_value *value, const sf_node *end) {
    const sf_value *root = sf_root(value);
    return root->is_output || (root->last_reader && root->last_reader >= end);
}

bool sf_find_step_ports(const sf_node *nodes, int count, sf_ports *ports) {
    const sf_node *end = nodes + count;
    ports->input_count = ports->output_count = 0;
    bool fits = add(ports->outputs, &ports->output_count, end[-1].output);
    for (const sf_node *node = nodes; node < end; node++) {
        for (int i = 0; i < node->input_count; i++) {
            sf_value *input = node->inputs[i];
            fits &= is_written(nodes, node, input) ? !input->parent && input->writers == 1
                                                   : add(ports->inputs, &ports->input_count, input);
        }
        fits &= !overwrites(nodes, node);
        if (is_needed_after(node->output, end))
            fits &= add(ports->outputs, &ports->output_count, node->output);
    }
    return fits;
}

bool sf_find_leg_ports(const sf_node *nodes, int count, sf_ports *ports) {
    const sf_node *end = nodes + count;
    ports->input_count = ports->output_count = 0;
    bool fits = add(ports->outputs, &ports->output_count, sf_root(end[-1].output));
    for (const sf_node *node = nodes; node < end; node++) {
        for (int i = 0; i < node->input_count; i++)
            if (!is_written(nodes, node, node->inputs[i]))
                fits &= add(ports->inputs, &ports->input_count, sf_root(node->inputs[i]));
        if (is_needed_after(node->output, end))
            fits &= add(ports->outputs, &ports->output_count, sf_root(node->output));
    }
    return fits;
}
