/* PyTorch's weights: tensors by name, with nothing to say how they connect. */
#pragma once

#include "models/model.h"

typedef struct sf_parameter {
    const char *name;
    const sf_array *array; /* packed; NULL where the file has something other than a tensor */
} sf_parameter;

typedef struct sf_state_dict {
    sf_parameter *parameters; /* in the order of strcmp() */
    int count;
} sf_state_dict;

/* By its first bytes. */
bool sf_is_state_dict(const sf_bytes *file);

/* Reads a checkpoint of torch.save(), or safetensors. Of a training checkpoint it keeps only the
 * network's weights, and it drops the prefixes that wrappers give to names. */
sfumo_status sf_read_state_dict(const sf_bytes *file, sf_heap *heap, sf_state_dict *dict);

/* NULL if there is none of that name. */
const sf_parameter *sf_find_parameter(const sf_state_dict *dict, const char *name);

/* Recognises the architecture by its names and shapes, and adds its operators to `model`. */
sfumo_status sf_build_architecture(const sf_state_dict *dict, sf_model *model);
