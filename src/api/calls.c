/* The calls that build, plan and run in one. */
#include "plan/plan.h"
#include "stages/stages.h"

/* Uses the graph up. */
static sfumo_status run_once(sfumo_device *device, sfumo_graph *graph, const sfumo_tensor *input,
                             const sfumo_tensor *output) {
    sfumo_plan *plan;
    sfumo_status status = sfumo_plan_create(device, graph, input, &plan);
    if (!status && sf_has_counted_rows(graph, graph->latest))
        status = SF_FAIL(SFUMO_BAD_ARGUMENT,
                         "the rows of %s need a plan, whose run tells how many there are",
                         sf_op_of(graph, graph->latest)->name);
    if (!status)
        status = sf_plan_run(plan, input, output, NULL);
    sfumo_plan_free(plan);
    sfumo_graph_free(graph);
    return status;
}

sfumo_status sfumo_apply(sfumo_device *device, const sfumo_tensor *input,
                         const sfumo_tensor *output, const char *pipeline) {
    sfumo_graph *graph = sfumo_graph_create();
    sfumo_add_pipeline(graph, pipeline);
    return run_once(device, graph, input, output);
}

sfumo_status sfumo_blur(sfumo_device *device, const sfumo_tensor *input, const sfumo_tensor *output,
                        const sfumo_blur_options *options) {
    sfumo_graph *graph = sfumo_graph_create();
    sfumo_add_blur(graph, options);
    return run_once(device, graph, input, output);
}

sfumo_status sfumo_upscale(sfumo_device *device, const sfumo_tensor *input,
                           const sfumo_tensor *output, const sfumo_upscale_options *options) {
    sfumo_graph *graph = sfumo_graph_create();
    sfumo_add_upscale(graph, options);
    return run_once(device, graph, input, output);
}
