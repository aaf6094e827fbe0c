#pragma once

#include "ir/network.h"

/* For devices that treat a convolution's groups as one matrix with zeros between them: halves the
 * wide ones, until the zeros cost little. It comes before fusion. */
sfumo_status sf_split_groups(sf_network *network, sf_heap *heap);
