#include "core/plan.h"

#include <stdlib.h>
#include <string.h>

static bool feeds_only_next(const sf_node *node) {
    return node[1].input == node->output && node->output->readers == 1 && !node->output->parent;
}

static sfumo_status make_steps(sfumo_plan *plan) {
    const sf_program *program = &plan->program;
    const sf_backend *backend = plan->device->backend;
    plan->steps = sf_region_new(&plan->region, (size_t)program->node_count, sizeof *plan->steps);
    if (!plan->steps)
        return SF_OUT_OF_MEMORY();
    for (int i = 0; i < program->node_count; i++)
        if (program->nodes[i].output->features)
            program->nodes[i].output->tensor.type = plan->device->feature_type;

    for (int at = 0, chain_end = 0; at < program->node_count;) {
        if (chain_end <= at)
            for (chain_end = at + 1; chain_end < program->node_count; chain_end++)
                if (!feeds_only_next(&program->nodes[chain_end - 1]))
                    break;
        sf_step *step = &plan->steps[plan->step_count++];
        step->nodes = &program->nodes[at];
        step->count = backend->fuse ? backend->fuse(plan->device, step->nodes, chain_end - at) : 1;
        SF_TRY(backend->prepare(plan->device, step, &plan->region));
        at += step->count;
    }
    return SFUMO_OK;
}

/* Takes smaller tiles for as long as the device refuses the memory. */
static sfumo_status reserve_memory(sfumo_plan *plan) {
    sfumo_device *device = plan->device;
    int64_t asked = (int64_t)SF_MIN(device->options.memory, INT64_MAX);
    for (int64_t budget = asked ? asked : device->tile_budget;; budget /= 2) {
        bool can_shrink;
        SF_TRY(sf_place_values(plan, budget, &can_shrink));
        sfumo_status status = sf_reserve_arena(device, plan->arena_size);
        if (status != SFUMO_NO_MEMORY || !can_shrink)
            return status;
    }
}

int sf_loop_end(const sfumo_plan *plan, int first) {
    int last = first;
    if (plan->steps[first].nodes->kind == SF_TILE_LOAD)
        while (sf_last_node(&plan->steps[last])->kind != SF_TILE_STORE)
            last++;
    return last + 1;
}

void sf_label_step(const sf_step *step, char *label, size_t size) {
    size_t at = 0;
    for (int i = 0; i < step->count && at < size; i++)
        if (!i || step->nodes[i].label != step->nodes[i - 1].label)
            at += (size_t)sf_format(label + at, size - at, "%s%s", i ? "+" : "",
                                    step->nodes[i].label);
}

static sfumo_status explain(sfumo_plan *plan) {
    sf_text text = {0};
    sf_append(&text, "device: %s (%s)\ninput:  %s\n", plan->device->id, plan->device->name,
              sf_describe(&plan->program.input->tensor).text);
    for (int i = 0; i < plan->step_count; i++) {
        const sf_step *step = &plan->steps[i];
        const sf_node *first = step->nodes;
        char label[128];
        sf_label_step(step, label, sizeof label);
        if (first->kind == SF_TILE_LOAD)
            sf_append(&text, "for each tile of %dx%d output pixels:\n", first->tile.width,
                      first->tile.height);
        sf_append(&text, "%3d. %-24s %-32s -> %s\n", i + 1, label, step->name,
                  sf_describe(&sf_last_node(step)->output->tensor).text);
    }
    sf_append(&text, "output: %s\narena:  %.1f MiB\n",
              sf_describe(&plan->program.output->tensor).text,
              (double)plan->arena_size / (1 << 20));
    plan->explanation = text.data;
    return text.failed ? SF_OUT_OF_MEMORY() : SFUMO_OK;
}

static sfumo_status compile(sfumo_plan *plan, sfumo_device *device) {
    for (int i = 0; i < plan->program.node_count; i++)
        plan->flops += sf_node_flops(&plan->program.nodes[i]);
    if (device->backend->choose) {
        sfumo_device *chooser = device;
        pthread_mutex_lock(&chooser->lock);
        device = chooser->backend->choose(chooser, plan->flops,
                                          sf_value_bytes(plan->program.input) +
                                              sf_value_bytes(plan->program.output));
        pthread_mutex_unlock(&chooser->lock);
    }
    device->users++;
    plan->device = device;
    pthread_mutex_lock(&device->lock);
    sfumo_status status = make_steps(plan);
    if (!status)
        status = reserve_memory(plan);
    pthread_mutex_unlock(&device->lock);
    return status ? SF_BLAME(status, "%s", device->id) : explain(plan);
}

sfumo_status sf_plan_create(sfumo_device *device, sfumo_graph *graph, sf_part part,
                            const sfumo_tensor *input, sfumo_plan **created) {
    *created = NULL;
    sfumo_plan *plan = calloc(1, sizeof *plan);
    if (!plan)
        return SF_OUT_OF_MEMORY();
    graph->users++;
    plan->graph = graph;
    plan->program.region = &plan->region;
    sfumo_status status = sf_lower(graph, part, input, &plan->program);
    if (status || (status = compile(plan, device)))
        sfumo_plan_free(plan);
    else
        *created = plan;
    return status;
}

void sfumo_plan_free(sfumo_plan *plan) {
    if (!plan)
        return;
    for (int i = 0; i < plan->step_count; i++) {
        if (!plan->steps[i].constant)
            continue;
        pthread_mutex_lock(&plan->device->lock);
        plan->steps[i].constant->users--;
        pthread_mutex_unlock(&plan->device->lock);
    }
    sfumo_device_close(plan->device);
    sfumo_graph_free(plan->graph);
    sf_region_free(&plan->region);
    free(plan->explanation);
    free(plan);
}

sfumo_tensor sfumo_plan_output(const sfumo_plan *plan) {
    return plan ? sf_packed(&plan->program.output->tensor) : (sfumo_tensor){0};
}

const char *sfumo_plan_explain(const sfumo_plan *plan) {
    return plan ? plan->explanation : "";
}
