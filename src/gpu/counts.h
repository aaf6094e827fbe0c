/* Reductions and lookups on a GPU. */
#pragma once

#include "gpu/gpu.h"
#include "gpu/kernels/count_arguments.h"

sf_gpu_prepare sf_prepare_reduce, sf_prepare_lookup;
