#include "ir/batch.h"

/* The caller's axis for an axis of an item. */
static int outer_axis(int axis, int item_rank, sfumo_batch layout) {
    return layout == SFUMO_NCHW && item_rank == 3 ? (axis + 1) % 3 + 1 : axis + 1;
}

sf_stack sf_unstack(const sfumo_tensor *tensor, sfumo_batch layout) {
    sf_stack stack = {*tensor, tensor->strides[0]};
    stack.item.rank--;
    for (int axis = 0; axis < stack.item.rank; axis++) {
        int outer = outer_axis(axis, stack.item.rank, layout);
        stack.item.shape[axis] = tensor->shape[outer];
        stack.item.strides[axis] = tensor->strides[outer];
    }
    return stack;
}

sfumo_tensor sf_restack(const sf_stack *stack, int64_t count, sfumo_batch layout) {
    sfumo_tensor tensor = stack->item;
    tensor.rank++;
    tensor.shape[0] = count;
    tensor.strides[0] = stack->step;
    for (int axis = 0; axis < stack->item.rank; axis++) {
        int outer = outer_axis(axis, stack->item.rank, layout);
        tensor.shape[outer] = stack->item.shape[axis];
        tensor.strides[outer] = stack->item.strides[axis];
    }
    return tensor;
}

bool sf_follows_batch(const sfumo_tensor *further, const sfumo_tensor *first, sfumo_batch layout) {
    if (further->rank != 3)
        return further->rank > 3;
    sfumo_tensor item = sf_unstack(first, layout).item;
    return further->shape[0] == first->shape[0] && further->shape[1] == item.shape[0] &&
           further->shape[2] == item.shape[1];
}
