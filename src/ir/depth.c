#include "ir/depth.h"

static sf_value *turned_view(sf_program *program, sf_value *value) {
    sfumo_tensor shape = value->tensor;
    shape.shape[0] = program->batch;
    sf_value *view = sf_new_value(program, &shape);
    if (view) {
        view->parent = value;
        view->is_turned = true;
    }
    return view;
}

sfumo_status sf_turn_views(sf_program *program) {
    for (sf_node *node = program->nodes; node < program->nodes + program->node_count; node++) {
        if (!node->depth.taps)
            continue;
        if (!sf_root(node->input)->is_batched)
            return SF_FAIL(SFUMO_BAD_DATA, "%s: a third axis needs a stack, and %s is one picture",
                           node->label, sf_describe(&node->input->tensor).text);
        if (program->batch > SF_MAX_SIDE)
            return SF_FAIL(SFUMO_BAD_DATA, "%s: a stack has at most %d planes", node->label,
                           SF_MAX_SIDE);
        node->depth.rows = sf_height(&node->output->tensor);
        node->window.height = node->depth.taps;
        node->window.anchor_y = node->depth.anchor;
        if (!(node->input = turned_view(program, node->input)) ||
            !(node->output = turned_view(program, node->output)))
            return SF_OUT_OF_MEMORY();
    }
    return SFUMO_OK;
}
