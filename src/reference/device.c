#include <string.h>

#include "base/text.h"
#include "reference/reference.h"

void sf_define_copy(const sf_node *node, const sf_launch *launch) {
    (void)node;
    const sfumo_tensor *from = &launch->input, *to = &launch->output;
    for (int64_t n = 0, count = sf_elements(from); n < count; n++)
        memcpy(sf_origin(to) + sf_element_offset(to, n),
               sf_origin(from) + sf_element_offset(from, n), (size_t)sf_size_of(from->type));
}

static sfumo_status prepare(sfumo_device *device, sf_step *step, sf_heap *heap) {
    (void)device, (void)heap;
    const sf_kind_info *kind = sf_kind_of(step->nodes);
    sf_format(step->name, sizeof step->name, "%s", kind->name);
    step->scratch = kind->reference_scratch ? kind->reference_scratch(step->nodes) : 0;
    return SFUMO_OK;
}

static sfumo_status launch(sfumo_device *device, const sf_step *step, const sf_launch *launch) {
    (void)device;
    const sf_node *node = step->nodes;
    (node->doubles.are_used ? sf_define_in_doubles : sf_kind_of(node)->reference)(node, launch);
    return SFUMO_OK;
}

sfumo_status sf_open_reference(const sfumo_device_options *options, sfumo_device **device) {
    static const sf_backend backend = {.prepare = prepare,
                                       .prepare_layer = sf_prepare_definition,
                                       .launch = launch,
                                       .launch_layer = sf_define_layer};
    if (!(*device = sf_device_create(sizeof **device, &backend, options)))
        return SF_OUT_OF_MEMORY();
    (*device)->runs_plain_layers = true;
    sf_format((*device)->id, sizeof(*device)->id, "reference");
    sf_format((*device)->name, sizeof(*device)->name, SF_REFERENCE_NAME);
    return SFUMO_OK;
}
