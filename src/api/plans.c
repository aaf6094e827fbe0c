/* Planning and running with a caller's names for the inputs and outputs. */
#include <string.h>

#include "api/devices.h"
#include "ir/levels.h"
#include "plan/variants.h"
#include "run/team.h"
#include "stages/stages.h"
#include "verify/verify.h"

/* The first has no name of its own. */
typedef struct port_names {
    const char *role, *names[SF_MAX_PORTS];
    int count;
} port_names;

static port_names inputs_of(const sfumo_graph *graph) {
    port_names ports = {"input", .count = graph->input_count};
    memcpy(ports.names, graph->input_names, sizeof ports.names);
    return ports;
}

static port_names outputs_of(const sfumo_plan *plan) {
    port_names ports = {"output", {""}, plan->program.output_count};
    for (int i = 1; i < ports.count; i++)
        ports.names[i] = plan->graph->further[i - 1].name;
    return ports;
}

static int index_of(const port_names *ports, const char *name) {
    int index = name ? ports->count - 1 : 0;
    while (name && index >= 0 && strcmp(ports->names[index], name) != 0)
        index--;
    return index;
}

static sfumo_status put_in_order(port_names ports, const sfumo_named_tensor *given, int count,
                                 sfumo_tensor *tensors) {
    bool found[SF_MAX_PORTS] = {0};
    for (int i = 0; given && i < count; i++) {
        int index = index_of(&ports, given[i].name);
        if (index < 0 || found[index])
            return SF_FAIL(SFUMO_BAD_ARGUMENT,
                           index < 0 ? "the graph has no %s '%s'" : "the %s '%s' is given twice",
                           ports.role, index < 0 ? given[i].name : ports.names[index]);
        found[index] = true;
        tensors[index] = given[i].tensor;
    }
    for (int i = 0; i < ports.count; i++)
        if (!found[i])
            return SF_FAIL(SFUMO_BAD_ARGUMENT,
                           *ports.names[i] ? "the %s '%s' is missing"
                                           : "the %s without a name is missing%s",
                           ports.role, ports.names[i]);
    return SFUMO_OK;
}

sfumo_status sfumo_plan_create_named(sfumo_device *device, sfumo_graph *graph,
                                     const sfumo_named_tensor *inputs, int input_count,
                                     const sfumo_plan_options *options, sfumo_plan **plan) {
    if (!plan)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "there is nowhere to put the plan");
    *plan = NULL;
    SF_TRY(sf_graph_status(graph));
    SF_TRY(SF_CHECK_RESERVED(options));
    SF_TRY(sf_refuse_drawing(graph));
    sfumo_tensor tensors[SF_MAX_PORTS];
    SF_TRY(put_in_order(inputs_of(graph), inputs, input_count, tensors));
    sf_usage usage = sf_adaptive_usage(tensors->type);
    usage.batch = options ? options->batch : SFUMO_NO_BATCH;
    if (options && options->has_alpha)
        usage.meaning.opaque = sf_natural_white(tensors->type);
    if ((unsigned)usage.batch > SFUMO_NCHW)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "%d is no layout of a batch", (int)usage.batch);
    sfumo_device *shared = NULL;
    if (!device)
        SF_TRY(sf_open_default_device(&shared));
    sf_part part = {0, graph->stage_count, .region = options ? options->region : (sfumo_rect){0}};
    sfumo_status status =
        sf_plan_create(device ? device : shared, graph, part, tensors, &usage, plan);
    sfumo_device_close(shared); /* the plan has its own share */
    return status;
}

sfumo_status sfumo_plan_create(sfumo_device *device, sfumo_graph *graph, const sfumo_tensor *input,
                               sfumo_plan **plan) {
    if (plan)
        *plan = NULL;
    SF_TRY(sf_graph_status(graph));
    SF_TRY(sf_check_shape(input));
    return sfumo_plan_create_named(device, graph, &(sfumo_named_tensor){NULL, *input}, 1, NULL,
                                   plan);
}

sfumo_tensor sfumo_plan_output_named(const sfumo_plan *plan, const char *name) {
    if (!plan)
        return (sfumo_tensor){0};
    port_names ports = outputs_of(plan);
    int index = index_of(&ports, name);
    return index < 0 ? (sfumo_tensor){0} : sf_plan_output(plan, index);
}

sfumo_rect sfumo_plan_needs(const sfumo_plan *plan, const char *name) {
    if (!plan)
        return (sfumo_rect){0};
    port_names ports = inputs_of(plan->graph);
    int index = index_of(&ports, name);
    return index < 0 || index >= plan->program.input_count ? (sfumo_rect){0}
                                                           : sf_plan_needs(plan, index);
}

sfumo_status sfumo_plan_run_named(sfumo_plan *plan, const sfumo_named_tensor *inputs,
                                  int input_count, const sfumo_named_tensor *outputs,
                                  int output_count, const sfumo_run_options *options) {
    if (!plan)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "the plan is NULL");
    sfumo_tensor from[SF_MAX_PORTS], to[SF_MAX_PORTS];
    SF_TRY(put_in_order(inputs_of(plan->graph), inputs, input_count, from));
    SF_TRY(put_in_order(outputs_of(plan), outputs, output_count, to));
    return sf_plan_run_once(plan, from, to, options);
}

sfumo_status sfumo_verify(sfumo_device *device, sfumo_graph *graph,
                          const sfumo_named_tensor *inputs, int input_count,
                          const sfumo_verify_options *options, sfumo_verdict *verdict) {
    if (!verdict)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "there is nowhere to put the verdict");
    *verdict = (sfumo_verdict){0};
    SF_TRY(sf_graph_status(graph));
    SF_TRY(SF_CHECK_RESERVED(options));
    sfumo_verify_options given = options ? *options : (sfumo_verify_options){0};
    if ((unsigned)given.batch > SFUMO_NCHW)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "%d is no layout of a batch", (int)given.batch);
    sfumo_tensor tensors[SF_MAX_PORTS] = {0};
    SF_TRY(put_in_order(inputs_of(graph), inputs, input_count, tensors));
    for (int i = 0; i < graph->input_count; i++)
        SF_TRY(sf_check_host_tensor(&tensors[i]));
    sf_checker checker = {graph, .usage.batch = given.batch, .full = given.full,
                          .run = {.progress = given.progress, .user = given.user}};
    checker.usage.meaning.opaque = given.has_alpha ? sf_natural_white(tensors->type) : 0;
    sf_study_input(graph, tensors, &checker.usage);
    sfumo_device *shared = NULL;
    sfumo_status status = device ? SFUMO_OK : sf_open_default_device(&shared);
    if (!status && sf_as_team(device ? device : shared))
        status = SF_FAIL(SFUMO_BAD_ARGUMENT, "verify the devices of a list one at a time");
    if (!status && !(status = sfumo_device_open("reference", NULL, &checker.reference)))
        status = sf_check_device(&checker, device ? device : shared, tensors, verdict);
    sf_forget_answers(&checker);
    sfumo_device_close(checker.reference);
    sfumo_device_close(shared);
    return status;
}
