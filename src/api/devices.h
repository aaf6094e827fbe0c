/* The device of the calls that are given none. */
#pragma once

#include "base/base.h"

/* Opens it on first use, and gives the caller a share to close. */
sfumo_status sf_open_default_device(sfumo_device **device);
