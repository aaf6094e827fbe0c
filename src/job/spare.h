/* Memory for a result, which goes from one job to the next. The system takes longer to hand out new
 * pages than a GPU takes to fill them, and the other jobs would wait for the device meanwhile. */
#pragma once

#include "plan/plan.h"

typedef struct sf_spare {
    void *data;
    int64_t size;
} sf_spare;

/* Frees memory that is too small for `size` bytes, or far too large. With 0, frees any. */
void sf_fit_spare(sf_spare *spare, int64_t size);

/* Runs a plan of one output that is no table. The result lasts until the spare is next used. */
sfumo_status sf_run_to_spare(sfumo_plan *plan, const sfumo_tensor *inputs,
                             const sfumo_run_options *options, sf_spare *spare,
                             sfumo_tensor *result);
