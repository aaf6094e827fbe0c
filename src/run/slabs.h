/* Host memory for constants that are too small for huge pages of their own. A deep network has
 * hundreds, and faulting in their small pages would take longer than all the rest of planning. */
#pragma once

#include "base/base.h"

typedef struct sf_slab sf_slab;

bool sf_suits_slab(int64_t size);

/* Takes memory from the end of `*slab`, or from a new one if that is NULL or full. Returns NULL
 * without memory. */
void *sf_take_from_slab(sf_slab **slab, int64_t size);

/* Once for each taking. The last frees the slab. */
void sf_leave_slab(sf_slab *slab);
