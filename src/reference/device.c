#include "base/text.h"
#include "reference/reference.h"

static void define_copy(const sf_node *node, const sf_launch *launch) {
    (void)node;
    const sfumo_tensor *from = &launch->input, *to = &launch->output;
    for (int64_t n = 0, count = sf_elements(from); n < count; n++) {
        const char *source = sf_origin(from);
        char *destination = sf_origin(to);
        for (int64_t axis = from->rank - 1, rest = n; axis >= 0; rest /= from->shape[axis--]) {
            source += rest % from->shape[axis] * from->strides[axis];
            destination += rest % from->shape[axis] * to->strides[axis];
        }
        for (int byte = 0; byte < sf_size_of(from->type); byte++)
            destination[byte] = source[byte];
    }
}

static sf_definition *definition_of(sf_primitive kind) {
    switch (kind) {
    case SF_SUSAN: return sf_define_susan;
    case SF_PEAKS: return sf_define_peaks;
    case SF_COPY: return define_copy;
    default: return sf_define_filter;
    }
}

static sfumo_status prepare(sfumo_device *device, sf_step *step, sf_heap *heap) {
    (void)device, (void)heap;
    const sf_node *node = step->nodes;
    const sfumo_tensor *input = &node->input->tensor;
    sf_format(step->name, sizeof step->name, "%s", sf_primitive_name(node->kind));
    if (node->kind == SF_PEAKS)
        step->scratch = sf_most_peaks(input) * 3 * (int64_t)sizeof(float);
    else if (node->kind != SF_COPY) /* one row of column sums */
        step->scratch = (sf_width(input) + node->window.width) * (int64_t)sizeof(int64_t);
    return SFUMO_OK;
}

static sfumo_status launch(sfumo_device *device, const sf_step *step, const sf_launch *launch) {
    (void)device;
    definition_of(step->nodes->kind)(step->nodes, launch);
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
