/* What becomes of a device in a forked child. A CPU works on. A GPU's runtime does not survive, so
 * its device refuses all work, and is closed without a call to the runtime. */
#pragma once

#include "run/device.h"

/* An sf_handler, for the start of the child. */
void sf_inherit_device(void *object);

/* Refuses a GPU that the parent opened. */
sfumo_status sf_check_process(const sfumo_device *device);
