#include "ir/program.h"

#include <math.h>

#include "ir/kinds.h"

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
    if (!node.input_count)
        node.inputs[node.input_count++] = program->output;
    node.output = output;
    node.label = node.label ? node.label : program->label;
    if (!node.window.width)
        node.window = (sf_window){.width = 1, .height = 1};
    for (int i = 0; i < node.input_count; i++)
        sf_root(output)->is_batched |= sf_root(node.inputs[i])->is_batched;
    program->nodes = nodes;
    program->nodes[program->node_count++] = node;
    program->output = output;
    return SFUMO_OK;
}

sfumo_status sf_emit(sf_program *program, sf_node node, sfumo_type type) {
    sfumo_tensor shape = (node.input_count ? node.input : program->output)->tensor;
    shape.type = type ? type : shape.type;
    if (sf_kind_of(&node)->shape)
        sf_kind_of(&node)->shape(&node, &shape);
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

void sf_settle_program(sf_program *program) {
    int first = program->node_count;
    for (int i = program->node_count; i--;) {
        const sf_node *node = &program->nodes[i];
        sf_value *written = sf_root(node->output);
        if (!written->readers && !written->is_output)
            continue;
        written->writers++;
        for (int k = 0; k < node->input_count; k++)
            sf_root(node->inputs[k])->readers++;
        program->nodes[--first] = *node;
    }
    program->nodes += first;
    program->node_count -= first;
    for (const sf_node *node = program->nodes; node < program->nodes + program->node_count;
         node++) {
        sf_root(node->output)->last_writer = node;
        for (int k = 0; k < node->input_count; k++)
            sf_root(node->inputs[k])->last_reader = node;
    }
}

int sf_input_index(const sf_program *program, const sf_value *value) {
    int index = program->input_count - 1;
    while (index >= 0 && program->inputs[index] != value)
        index--;
    return index;
}

int sf_output_index(const sf_program *program, const sf_value *value) {
    int index = program->output_count - 1;
    while (index >= 0 && program->outputs[index].value != value)
        index--;
    return index;
}

double sf_port_bytes(const sf_program *program) {
    double bytes = 0;
    for (int i = -program->input_count; i < program->output_count; i++) {
        const sf_value *value = i < 0 ? program->inputs[-1 - i] : program->outputs[i].value;
        bytes += sf_value_bytes(value) * (double)(value->is_batched ? program->batch : 1);
    }
    return bytes;
}
