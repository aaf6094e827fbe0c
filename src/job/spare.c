#include "job/spare.h"

#include <stdlib.h>

void sf_fit_spare(sf_spare *spare, int64_t size) {
    if (spare->size >= size && spare->size <= 2 * size)
        return;
    free(spare->data);
    *spare = (sf_spare){0};
}

sfumo_status sf_run_to_spare(sfumo_plan *plan, const sfumo_tensor *inputs,
                             const sfumo_run_options *options, sf_spare *spare,
                             sfumo_tensor *result) {
    *result = sf_plan_output(plan, 0);
    sf_fit_spare(spare, sf_packed_size(result));
    if (!spare->data) {
        SF_TRY(sf_allocate_host(result));
        *spare = (sf_spare){result->data, sf_packed_size(result)};
        for (int64_t at = 0; at < spare->size; at += SF_PAGE)
            ((char *)spare->data)[at] = 0;
    }
    result->data = spare->data;
    return sf_plan_run(plan, inputs, result, options);
}
