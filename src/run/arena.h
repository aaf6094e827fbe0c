/* Giving a large arena back. A small one is kept for the next plan. */
#pragma once

#include "plan/plan.h"

/* Frees the device's arena if it is large, and this plan may be what made it so. The next run of
 * any plan takes what that one needs. Takes the device's lock. */
void sf_trim_arena(const sfumo_plan *plan);
