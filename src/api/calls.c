/* Planning a whole graph, and the calls that build, plan and run in one. */
#include "api/devices.h"
#include "plan/variants.h"
#include "stages/stages.h"

sfumo_status sfumo_plan_create(sfumo_device *device, sfumo_graph *graph, const sfumo_tensor *input,
                               sfumo_plan **plan) {
    if (!plan)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "there is nowhere to put the plan");
    *plan = NULL;
    SF_TRY(sf_graph_status(graph));
    SF_TRY(sf_check_shape(input));
    SF_TRY(sf_refuse_drawing(graph));
    sf_usage usage = sf_adaptive_usage(input->type);
    sfumo_device *shared = NULL;
    if (!device)
        SF_TRY(sf_open_default_device(&shared));
    sfumo_status status = sf_plan_create(device ? device : shared, graph,
                                         (sf_part){0, graph->stage_count}, input, &usage, plan);
    sfumo_device_close(shared); /* the plan has its own share */
    return status;
}

/* Uses the graph up. */
static sfumo_status run_once(sfumo_device *device, sfumo_graph *graph, const sfumo_tensor *input,
                             const sfumo_tensor *output) {
    sfumo_plan *plan;
    sfumo_status status = sfumo_plan_create(device, graph, input, &plan);
    if (!status && graph->stages[graph->stage_count - 1].op == &sf_op_corners)
        status =
            SF_FAIL(SFUMO_BAD_ARGUMENT, "corners need a plan, whose run tells how many there are");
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
