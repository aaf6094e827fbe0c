/* OpenCL 1.2 devices, and those of any version with a binary, through the system's loader. */
#pragma once

#include "gpu/gpu.h"

/* `selector` is a number, gpu, cpu, accelerator, or part of a name. NULL takes the first GPU, or
 * else the first device. After a failure, close `*device`. */
sfumo_status sf_open_opencl(const char *selector, const sfumo_device_options *options,
                            sfumo_device **device);
void sf_list_opencl(void (*visit)(void *user, const sfumo_device_info *info), void *user);

/* Leaves out CPUs, accelerators and simulators. */
void sf_survey_opencl(sf_gpu_offer *offer, void *user);
