/* Planning a whole graph, and the calls that build, plan and run in one. */
#include "core/plan.h"

/* Opened on first use, and kept for the life of the process. */
static sfumo_status shared_device(sfumo_device **device) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static sfumo_device *shared;
    pthread_mutex_lock(&lock);
    sfumo_status status = shared ? SFUMO_OK : sfumo_device_open(NULL, NULL, &shared);
    *device = shared;
    pthread_mutex_unlock(&lock);
    return status;
}

sfumo_status sfumo_plan_create(sfumo_device *device, sfumo_graph *graph, const sfumo_tensor *input,
                               sfumo_plan **plan) {
    if (!plan)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "there is nowhere to put the plan");
    *plan = NULL;
    SF_TRY(sf_graph_status(graph));
    if (!device)
        SF_TRY(shared_device(&device));
    return sf_plan_create(device, graph, (sf_part){0, graph->stage_count}, input, NULL, plan);
}

/* Uses the graph up. */
static sfumo_status run_once(sfumo_device *device, sfumo_graph *graph, const sfumo_tensor *input,
                             const sfumo_tensor *output) {
    sfumo_plan *plan;
    sfumo_status status = sfumo_plan_create(device, graph, input, &plan);
    if (!status && graph->stages[graph->stage_count - 1].op->yields_table)
        status =
            SF_FAIL(SFUMO_BAD_ARGUMENT, "corners need a plan, whose run tells how many there are");
    if (!status)
        status = sfumo_plan_run(plan, input, output, NULL);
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
