#include "ir/program.h"

#include <math.h>

#include "base/text.h"

sfumo_status sf_check_result_size(const sf_program *program, const sfumo_tensor *shape) {
    if (program->check_size && shape->rank > 1)
        SF_TRY(program->check_size(shape->shape[1], shape->shape[0]));
    return sf_check_shape(shape);
}

double sf_round_side(const sf_program *program, int axis, double exact) {
    double unit = program->usage.even_sides[axis] ? 2 : 1;
    return unit * fmax(rint(exact / unit), 1);
}

void sf_place_stretched(sf_program *program, const sfumo_tensor *shape) {
    for (int axis = 0; axis < 2; axis++)
        program->placement.step[axis] *=
            (double)program->output->tensor.shape[axis] / (double)shape->shape[axis];
}

sf_value *sf_new_value(sf_program *program, const sfumo_tensor *shape) {
    sf_value *value = sf_heap_new(program->heap, 1, sizeof *value);
    if (value)
        *value = (sf_value){.tensor = sf_packed(shape)};
    return value;
}

sfumo_status sf_emit_to(sf_program *program, sf_node node, sf_value *output) {
    sf_node *nodes =
        sf_heap_grow(program->heap, program->nodes, program->node_count, sizeof *nodes);
    if (!nodes || !output)
        return SF_OUT_OF_MEMORY();
    node.input = program->output;
    node.output = output;
    node.label = node.label ? node.label : program->label;
    if (!node.window.width)
        node.window = (sf_window){.width = 1, .height = 1};
    sf_root(node.input)->readers++;
    program->nodes = nodes;
    program->nodes[program->node_count++] = node;
    program->output = output;
    return SFUMO_OK;
}

sfumo_status sf_emit(sf_program *program, sf_node node, sfumo_type type) {
    sfumo_tensor shape = program->output->tensor;
    shape.type = type ? type : shape.type;
    return sf_emit_to(program, node, sf_new_value(program, &shape));
}

sf_value *sf_channel_view(sf_program *program, sf_value *picture, int first, int count) {
    if (count == sf_channels(&picture->tensor))
        return picture;
    sfumo_tensor shape = picture->tensor;
    shape.shape[2] = count;
    sf_value *view = sf_new_value(program, &shape);
    if (view) {
        view->parent = picture;
        view->slice = (sf_slice){.start = {0, 0, first}, .axis = {0, 1, 2}, .step = {1, 1, 1}};
    }
    return view;
}

sf_value *sf_network_view(sf_program *program, sf_value *value, const int *axes) {
    sfumo_tensor shape = {.rank = SF_AXES, .shape = {1, 1, 1, 1}};
    sf_slice slice = {0};
    if (!value)
        return NULL;
    shape.type = value->tensor.type;
    for (int i = 0; i < value->tensor.rank; i++) {
        if (axes[i] >= 0) {
            shape.shape[axes[i]] = value->tensor.shape[i];
            slice.axis[axes[i]] = i;
            slice.step[axes[i]] = 1;
        }
    }
    sf_value *view = sf_new_value(program, &shape);
    if (view) {
        view->parent = value;
        view->slice = slice;
    }
    return view;
}

sfumo_tensor sf_apply_view(const sf_value *view, const sfumo_tensor *parent) {
    sfumo_tensor seen = view->tensor;
    seen.data = parent->data;
    seen.offset = parent->offset;
    seen.memory = parent->memory;
    for (int axis = 0; axis < parent->rank; axis++)
        seen.offset += view->slice.start[axis] * parent->strides[axis];
    for (int axis = 0; axis < seen.rank; axis++)
        seen.strides[axis] = view->slice.step[axis] * parent->strides[view->slice.axis[axis]];
    return seen;
}

const char *sf_primitive_name(sf_primitive kind) {
    static const char *const names[] = {
        [SF_CONVERT] = "convert",     [SF_GRAY] = "gray",
        [SF_SEPARABLE] = "separable", [SF_INTEGER_SEPARABLE] = "fixed",
        [SF_DENSE] = "dense",         [SF_BOX] = "box",
        [SF_SUSAN] = "susan",         [SF_PEAKS] = "peaks",
        [SF_RESAMPLE] = "resample",   [SF_COPY] = "copy",
        [SF_NETWORK] = "network",
    };
    return names[kind];
}

void sf_name_kernel(const sf_node *node, char *name, size_t size) {
    const sfumo_tensor *input = &node->input->tensor;
    size_t at = (size_t)sf_format(name, size, "%s_%sc%d", sf_primitive_name(node->kind),
                                  sf_types[input->type].name, sf_channels(input));
    if (node->window.width * node->window.height > 1 && at < size)
        sf_format(name + at, size - at, "_%dx%d", node->window.width, node->window.height);
}

double sf_value_bytes(const sf_value *value) {
    return (double)sf_packed_size(&value->tensor);
}

static double network_flops(const sf_network *network) {
    double flops = 0;
    for (const sf_layer *layer = network->layers; layer < network->layers + network->count; layer++)
        flops += sf_layer_flops(layer, layer->size);
    return flops;
}

double sf_node_flops(const sf_node *node) {
    double samples = (double)sf_elements(&node->output->tensor);
    int width = node->window.width, height = node->window.height;
    switch (node->kind) {
    case SF_CONVERT: return 2 * samples;
    case SF_GRAY:
    case SF_BOX: return 5 * samples;
    case SF_SEPARABLE:
    case SF_INTEGER_SEPARABLE: return 2 * samples * (width + height);
    case SF_DENSE:
    case SF_SUSAN: return 2 * samples * width * height;
    case SF_RESAMPLE: {
        double shrink = (double)sf_width(&node->input->tensor) / sf_width(&node->output->tensor);
        return 2 * samples * (node->resample.x.taps + node->resample.y.taps * shrink);
    }
    case SF_NETWORK: return network_flops(&node->network);
    default: return 0;
    }
}

sf_node *sf_main_network(const sf_program *program) {
    sf_node *found = NULL;
    for (sf_node *node = program->nodes; node < program->nodes + program->node_count; node++)
        if (node->kind == SF_NETWORK && (!found || sf_node_flops(node) > sf_node_flops(found)))
            found = node;
    return found;
}
