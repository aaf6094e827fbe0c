#pragma once

#include "ir/program.h"

/* The first input is that of the first node, and the first output that of the last. */
typedef struct sf_ports {
    sf_value *inputs[SF_MAX_PORTS], *outputs[SF_MAX_PORTS];
    int input_count, output_count;
} sf_ports;

/* For nodes that are to run as one step. Fails if they have too many ports, or if a value that they
 * write is written again, or read through a view. A single node never fails. */
bool sf_find_step_ports(const sf_node *nodes, int count, sf_ports *ports);

/* For nodes that are to run as a plan of their own, whose ports are never views. */
bool sf_find_leg_ports(const sf_node *nodes, int count, sf_ports *ports);

/* The index of a value in a list, or -1. */
static inline int sf_port_of(sf_value *const *ports, int count, const sf_value *value) {
    while (count-- && ports[count] != value)
        ;
    return count;
}
