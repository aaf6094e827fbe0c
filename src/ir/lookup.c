#include "ir/lookup.h"

bool sf_is_table_input(const sf_node *node, int input) {
    (void)node;
    return input > 0;
}

sfumo_status sf_crop_lookup(sf_node *node, sf_spans from, sf_spans to, sf_heap *heap) {
    (void)to;
    sf_lookup *moved = sf_heap_copy(heap, node->lookup, sizeof *moved);
    if (!moved)
        return SF_OUT_OF_MEMORY();
    moved->down.origin += from.along[0].first;
    moved->across.origin += from.along[1].first;
    node->lookup = moved;
    return SFUMO_OK;
}

double sf_lookup_cost(const sf_node *node) {
    return (node->lookup->across.count ? 13 : 1) * (double)sf_elements(&node->output->tensor);
}
