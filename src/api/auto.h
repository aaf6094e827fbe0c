/* The device that picks the CPU or a GPU for each plan. */
#pragma once

#include "run/device.h"

sfumo_status sf_open_auto(const sfumo_device_options *options, sfumo_device **device);

/* Tells `auto` how many plans will come, so that it starts a GPU for the first if all would pay for
 * that. Other devices ignore it. */
void sf_announce_plans(sfumo_device *device, int64_t count);

/* `name`, or else $SFUMO_DEVICE, or else "auto". */
const char *sf_device_name_or_default(const char *name);
