/* The layers of ir/tensor_layers.h on a GPU. Both calls get the arguments that all layers have. */
#pragma once

#include "gpu/network.h"

sfumo_status sf_prepare_gpu_tensor_layer(sf_gpu *gpu, sf_step *step, sf_gpu_layer_step *state);
sfumo_status sf_launch_gpu_tensor_layer(sf_gpu *gpu, const sf_step *step,
                                        const sf_layer_launch *launch, void *const *buffers,
                                        sf_layer_arguments *arguments);
