/* What the drivers need to use a vendor's runtime. */
#pragma once

#include "base/base.h"
#include "os/library.h"
#include "os/process.h"

/* Fails with the line of a compiler's log that best says what went wrong. */
sfumo_status sf_fail_with_log(const char *log);
