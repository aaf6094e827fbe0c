#include "ir/resample.h"

#include "ir/kinds.h"

/* The view of `whole` through which all its readers see it, or NULL. */
static sf_value *only_view_of(const sf_program *program, const sf_value *whole) {
    sf_value *found = NULL;
    for (const sf_node *node = program->nodes; node < program->nodes + program->node_count; node++)
        for (int i = 0; i < node->input_count; i++) {
            sf_value *view = node->inputs[i];
            while (view->parent && view->parent != whole)
                view = view->parent;
            if (view == whole || (view->parent && found && view != found))
                return NULL;
            found = view->parent ? view : found;
        }
    return found;
}

static bool is_rectangle(const sf_value *view) {
    const sfumo_tensor *whole = &view->parent->tensor;
    bool is = view->tensor.rank == whole->rank && sf_elements(&view->tensor) &&
              sf_channels(&view->tensor) == sf_channels(whole);
    for (int axis = 0; axis < whole->rank; axis++)
        is &= view->slice.axis[axis] == axis && view->slice.step[axis] == 1;
    return is;
}

/* The view becomes a value of its own, which the node writes. */
sfumo_status sf_trim_resamplings(sf_program *program) {
    for (sf_node *node = program->nodes; node < program->nodes + program->node_count; node++) {
        const sf_value *whole = node->output;
        if (!sf_resamples(node) || whole->parent || whole->is_output)
            continue;
        for (sf_value *view; (view = only_view_of(program, whole)) && is_rectangle(view);
             whole = node->output = view) {
            sf_spans part;
            for (int axis = 0; axis < 2; axis++)
                part.along[axis] =
                    (sf_span){(int)view->slice.start[axis], (int)view->tensor.shape[axis]};
            SF_TRY(sf_kind_of(node)->crop(node, (sf_spans){0}, part, program->heap));
            *view = (sf_value){view->tensor, .is_batched = whole->is_batched};
        }
    }
    return SFUMO_OK;
}
