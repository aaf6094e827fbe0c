/* Running a plan into new memory. */
#include <stdlib.h>
#include <string.h>

#include "plan/plan.h"

/* Each item's table keeps as many rows as the longest has, and NaN or -1 fills those that it lacks.
 */
static void cut_tables(sfumo_tensor *tables, const int64_t *rows) {
    int64_t longest = 0, row = tables->strides[1];
    for (int64_t item = 0; item < tables->shape[0]; item++)
        longest = SF_MAX(longest, rows[item]);
    for (int64_t item = 0; item < tables->shape[0]; item++) {
        char *to = sf_origin(tables) + item * longest * row;
        memmove(to, sf_origin(tables) + item * tables->strides[0], (size_t)(rows[item] * row));
        memset(to + rows[item] * row, 0xff, (size_t)((longest - rows[item]) * row)); /* is both */
    }
    tables->shape[1] = longest;
    tables->strides[0] = longest * tables->strides[1];
}

sfumo_status sf_run_to_new(sfumo_plan *plan, const sfumo_tensor *inputs,
                           const sfumo_run_options *options, sfumo_tensor *results) {
    const sf_program *program = &plan->program;
    for (int i = 0; i < program->output_count; i++)
        results[i] = sf_plan_output(plan, i);
    for (int i = 0; i < program->output_count; i++)
        SF_TRY(sf_allocate_host(&results[i]));
    sfumo_run_options counting = options ? *options : (sfumo_run_options){0};
    if (!(counting.rows = calloc((size_t)program->batch, sizeof *counting.rows)))
        return SF_OUT_OF_MEMORY();
    sfumo_status status = sf_plan_run(plan, inputs, results, &counting);
    bool is_counted = sf_has_counted_rows(plan->graph, plan->graph->latest) &&
                      plan->part.first + plan->part.count == plan->graph->stage_count;
    if (!status && is_counted && program->usage.batch)
        cut_tables(results, counting.rows);
    else if (!status && is_counted)
        results->shape[0] = *counting.rows;
    free(counting.rows);
    return status;
}

sfumo_status sf_run_part(sfumo_device *device, sfumo_graph *graph, sf_part part,
                         const sf_usage *usage, const sfumo_tensor *inputs,
                         const sfumo_run_options *options, sfumo_tensor *results) {
    sfumo_plan *plan;
    *results = (sfumo_tensor){0};
    SF_TRY(sf_plan_create(device, graph, part, inputs, usage, &plan));
    sfumo_status status = sf_run_to_new(plan, inputs, options, results);
    sfumo_plan_free(plan);
    return status;
}

void sf_free_results(sfumo_tensor results[SF_MAX_PORTS]) {
    for (int i = 0; i < SF_MAX_PORTS; i++) {
        free(results[i].data);
        results[i].data = NULL;
    }
}
