/* What the readers of state dicts share. */
#pragma once

#include "models/state_dict.h"

enum { SF_MAX_PARAMETERS = 1 << 16, SF_MAX_PARAMETER_NUMBERS = 1 << 28, SF_LONGEST_NAME = 1024 };

/* A tensor as a file holds it. Strides count elements, and have been checked against the data. */
typedef struct sf_stored_tensor {
    const char *name;
    sf_element type; /* unstated for what is not a tensor */
    int rank;
    int64_t shape[SFUMO_MAX_RANK], strides[SFUMO_MAX_RANK];
    const uint8_t *data;
} sf_stored_tensor;

typedef struct sf_checkpoint {
    sf_heap heap; /* for all that is needed only while reading */
    sf_stored_tensor *tensors;
    int count;
    double numbers;
} sf_checkpoint;

/* Copies the name. Refuses a tensor that takes the checkpoint past its limits. */
sfumo_status sf_add_stored_tensor(sf_checkpoint *checkpoint, sf_stored_tensor tensor);

sfumo_status sf_read_torch_zip(const sf_bytes *file, sf_checkpoint *checkpoint);
sfumo_status sf_read_torch_legacy(const sf_bytes *file, sf_checkpoint *checkpoint);
sfumo_status sf_read_safetensors(const sf_bytes *file, sf_checkpoint *checkpoint);
