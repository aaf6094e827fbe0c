/* Any GPU with Vulkan 1.2. It runs networks and what surrounds them, and declines the rest. */
#pragma once

#include "gpu/gpu.h"

/* `selector` is a number, or NULL for the best device. After a failure, close `*device`. */
sfumo_status sf_open_vulkan(const char *selector, const sfumo_device_options *options,
                            sfumo_device **device);
void sf_list_vulkan(void (*visit)(void *user, const sfumo_device_info *info), void *user);

/* Offers no software renderer, and every discrete GPU at a higher rate than any integrated one. */
void sf_survey_vulkan(sf_gpu_offer *offer, void *user, bool takes_nvidia);
