/* The device that picks the CPU or a GPU for each plan. */
#pragma once

#include "run/device.h"

sfumo_status sf_open_auto(const sfumo_device_options *options, sfumo_device **device);

/* `name`, or else $SFUMO_DEVICE, or else "auto". */
const char *sf_device_name_or_default(const char *name);
