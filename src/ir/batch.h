/* Batches. A program is lowered for one item, and each value that differs among the items is held
 * once for each. */
#pragma once

#include "base/tensor.h"

/* The items of a value. */
typedef struct sf_stack {
    sfumo_tensor item; /* the first */
    int64_t step;      /* bytes from one to the next; 0 if one serves them all */
} sf_stack;

static inline sfumo_tensor sf_item_at(const sf_stack *stack, int64_t index) {
    sfumo_tensor item = stack->item;
    item.offset += index * stack->step;
    return item;
}

/* The items of a caller's tensor, with their channels last. */
sf_stack sf_unstack(const sfumo_tensor *tensor, sfumo_batch layout);

/* The reverse. */
sfumo_tensor sf_restack(const sf_stack *stack, int64_t count, sfumo_batch layout);

/* Whether a further input has an item for each of the first input's, or is shared by them. */
bool sf_follows_batch(const sfumo_tensor *further, const sfumo_tensor *first, sfumo_batch layout);
