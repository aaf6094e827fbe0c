#include "plan/plan.h"

#include <stdlib.h>
#include <string.h>

#include "base/float_mode.h"
#include "ir/depth.h"
#include "ir/doubles.h"
#include "plan/sharing.h"
#include "run/arena.h"
#include "run/turns.h"

static bool feeds_only_next(const sf_node *node) {
    const sf_value *value = node->output;
    return node->input_count == 1 && node[1].input_count == 1 && node[1].input == value &&
           value->readers == 1 && !value->parent && !value->is_output;
}

/* Whether the result of `node`, or of one after it, is rounded to integers. */
static bool ends_in_integers(const sf_program *program, const sf_node *node) {
    for (; node < program->nodes + program->node_count; node++)
        if (!sf_is_float(node->output->tensor.type))
            return true;
    return false;
}

/* Tells each network whether it may give NaN, and the plan how one may fail. */
static void watch_networks(sfumo_plan *plan) {
    for (const sfumo_plan *leg = plan; leg; leg = leg->next_leg) {
        for (const sf_step *step = leg->steps; step < leg->steps + leg->step_count; step++) {
            const sf_tiling *tiling = step->tiling;
            if (!tiling || !tiling->network.count)
                continue;
            bool refuses_nan = ends_in_integers(&plan->program, step->nodes);
            tiling->steps[tiling->network.count - 1].refuses_nan = refuses_nan;
            plan->uses_half |= tiling->type == SFUMO_F16;
            plan->may_alarm |= plan->uses_half || (refuses_nan && sf_has_own_memory(leg->device));
        }
    }
}

/* A node that reads through a stack is a step of its own. */
static int before_depth(const sf_node *nodes, int count) {
    int length = 0;
    while (length < count && !nodes[length].depth.taps)
        length++;
    return length;
}

static sfumo_status make_steps(sfumo_plan *plan, sf_part part) {
    const sf_program *program = &plan->program;
    const sf_backend *backend = plan->device->backend;
    plan->steps = sf_heap_new(&plan->heap, (size_t)program->node_count, sizeof *plan->steps);
    if (!plan->steps)
        return SF_OUT_OF_MEMORY();
    for (int at = 0, chain_end = 0; at < program->node_count;) {
        if (backend->fuses_branches)
            chain_end = program->node_count;
        if (chain_end <= at)
            for (chain_end = at + 1; chain_end < program->node_count; chain_end++)
                if (!feeds_only_next(&program->nodes[chain_end - 1]))
                    break;
        sf_step *step = &plan->steps[plan->step_count++];
        step->nodes = &program->nodes[at];
        int most = step->nodes->depth.taps ? 1 : before_depth(step->nodes, chain_end - at);
        step->count = backend->fuse ? backend->fuse(plan->device, step->nodes, most) : 1;
        at += step->count;
        sf_ports *ports = sf_heap_new(&plan->heap, 1, sizeof *ports);
        if (!(step->ports = ports))
            return SF_OUT_OF_MEMORY();
        sf_find_step_ports(step->nodes, step->count, ports);
        step->items = sf_items_of(program, step->nodes);
        for (int i = 0; !step->nodes->depth.taps && i < ports->output_count; i++)
            step->items = sf_root(ports->outputs[i])->is_batched ? program->batch : step->items;
        if (sf_kind_of(sf_last_node(step))->counts_rows &&
            !(step->rows = sf_heap_new(&plan->heap, (size_t)step->items, sizeof *step->rows)))
            return SF_OUT_OF_MEMORY();
        if (sf_kind_of(step->nodes)->reach != SF_BY_LAYERS) {
            SF_TRY(backend->prepare(plan->device, step, &plan->heap));
            continue;
        }
        SF_TRY(sf_prepare_network(plan->device, step, &plan->heap));
        if (sf_root(step->nodes->output) == program->output) {
            step->tiling->windows = part.windows;
            step->tiling->window_count = part.window_count;
        }
    }
    return SFUMO_OK;
}

const sf_tiling *sf_main_tiling(const sfumo_plan *plan) {
    const sf_node *network = sf_main_network(&plan->program);
    for (const sfumo_plan *leg = plan; leg; leg = leg->next_leg)
        for (int i = 0; i < leg->step_count; i++)
            if (leg->steps[i].nodes == network)
                return leg->steps[i].tiling;
    return NULL;
}

static sfumo_device *choose(sfumo_device *device, double flops, double bytes, bool has_network) {
    if (!device->backend->choose)
        return device;
    sf_lock_briefly(device);
    sfumo_device *chosen = device->backend->choose(device, flops, bytes, has_network);
    sf_mutex_unlock(&device->lock);
    return chosen;
}

static sfumo_status take_device(sfumo_plan *plan, sfumo_device *device) {
    double for_any = 0; /* a GPU would hand the rest back */
    for (int i = 0; i < plan->program.node_count; i++) {
        const sf_node *node = &plan->program.nodes[i];
        double flops = sf_node_flops(node) * (double)sf_items_of(&plan->program, node);
        plan->flops += flops;
        for_any += sf_in_doubles(node) ? 0 : flops;
    }
    sf_team *team = sf_as_team(device);
    plan->device = team ? sf_begin_sharing(plan, team)
                        : choose(device, for_any, sf_port_bytes(&plan->program),
                                 sf_main_network(&plan->program));
    if (!plan->device)
        return SF_OUT_OF_MEMORY();
    plan->device->users++;
    return SFUMO_OK;
}

static sfumo_status compile_steps(sfumo_plan *plan, sf_part part) {
    SF_TRY(sf_take_turn(plan->device, sf_is_brief(plan), part.waiting));
    sfumo_status status = make_steps(plan, part);
    if (!status)
        status = sf_reserve_memory(plan);
    if (plan->device->backend->finish_preparing)
        status = plan->device->backend->finish_preparing(plan->device, status);
    sf_mutex_unlock(&plan->device->lock);
    return status ? SF_BLAME(status, "%s", plan->device->id) : SFUMO_OK;
}

/* A device with its own memory takes pictures in pieces if they exceed --memory, or if it refuses
 * the arena. The steps of the whole then only explain the plan. */
static sfumo_status compile_to_fit(sfumo_plan *plan, sf_part part) {
    bool is_remote = sf_has_own_memory(plan->device);
    double allowed = (double)plan->device->options.memory, bytes = sf_port_bytes(&plan->program);
    if (is_remote && allowed && bytes > allowed)
        sf_cut_to_fit(plan, bytes / allowed);
    sfumo_status status = compile_steps(plan, part);
    if (plan->needs_pieces)
        return status;
    if (status == SFUMO_NO_MEMORY && is_remote && plan->arena_size && sf_cut_to_fit(plan, 2))
        return SFUMO_OK;
    return status ? status : sf_cut_long_steps(plan);
}

static sfumo_status compile(sfumo_plan *plan, sf_part part, sfumo_device *device) {
    SF_TRY(sf_turn_views(&plan->program));
    SF_TRY(take_device(plan, device));
    SF_TRY(plan->device->backend->takes_bands ? SFUMO_OK : sf_split_bands(&plan->program));
    SF_TRY(sf_needs_fallback(plan) ? sf_split_into_legs(plan) : compile_to_fit(plan, part));
    for (sfumo_plan *leg = plan->next_leg; leg; leg = leg->next_leg) {
        SF_TRY(take_device(leg, leg->falls_back ? plan->device->fallback : plan->device));
        SF_TRY(compile_steps(leg, leg->next_leg ? (sf_part){0} : part));
    }
    watch_networks(plan);
    if (plan->sharing)
        sf_finish_sharing(plan);
    return sf_explain(plan);
}

/* What a plan is made from. */
typedef struct request {
    sfumo_device *device;
    sfumo_graph *graph;
    sf_part part;
    const sfumo_tensor *inputs;
    sf_usage usage;
    bool in_single, is_piece, keeps_margins;
} request;

/* Changes a request whose plan has failed, and returns whether it is worth another try. */
static bool amend(request *asked, const sfumo_plan *failed, sfumo_status status) {
    if (status == SFUMO_OVERFLOW && !asked->in_single)
        return asked->in_single = true;
    for (const sfumo_plan *leg = failed; leg && !asked->is_piece; leg = leg->next_leg) {
        int *side = &asked->usage.blended_side;
        if (leg->blended_side && (!*side || leg->blended_side < *side))
            return (*side = leg->blended_side) > 0;
    }
    if (!failed->device || !asked->device->backend->choose || !sf_has_own_memory(failed->device) ||
        (status != SFUMO_NO_MEMORY && status != SFUMO_DEVICE_ERROR))
        return false;
    asked->device = choose(asked->device, 0, 0, false);
    return true;
}

static sfumo_status make_program(const request *asked, sfumo_plan *plan) {
    plan->program.heap = &plan->heap;
    plan->program.usage = asked->usage;
    if (!sf_is_region(asked->part.region))
        return sf_lower(asked->graph, asked->part, asked->inputs, &plan->program);
    SF_TRY(sf_share_lowering(asked->graph, asked->inputs, &asked->usage, &plan->lowering));
    if (!(plan->needs = sf_heap_new(&plan->heap, SF_MAX_PORTS, sizeof *plan->needs)))
        return SF_OUT_OF_MEMORY();
    plan->covers = asked->part.region;
    return sf_crop_program(&plan->lowering->program, &plan->covers, asked->keeps_margins,
                           &plan->program, plan->needs);
}

static sfumo_status create(request asked, sfumo_plan **created) {
    SF_USE_DEFAULT_FLOAT_MODE();
    *created = NULL;
    sfumo_plan *plan = calloc(1, sizeof *plan);
    if (!plan)
        return SF_OUT_OF_MEMORY();
    asked.graph->users++;
    plan->graph = asked.graph;
    plan->part = asked.part;
    plan->part.waiting = NULL;
    plan->in_single = asked.in_single;
    plan->is_piece = asked.is_piece;
    sfumo_status status = make_program(&asked, plan);
    if (!status &&
        !(plan->given = sf_heap_copy(&plan->heap, asked.inputs,
                                     (size_t)asked.graph->input_count * sizeof *asked.inputs)))
        status = SF_OUT_OF_MEMORY();
    for (sf_node *node = plan->program.nodes;
         !status && asked.in_single && node < plan->program.nodes + plan->program.node_count;
         node++)
        if (sf_kind_of(node)->reach == SF_BY_LAYERS)
            node->network.needs_single = true;
    if (!status && !(status = compile(plan, asked.part, asked.device))) {
        *created = plan;
        return SFUMO_OK;
    }
    bool amended = amend(&asked, plan, status);
    sfumo_plan_free(plan);
    return amended ? create(asked, created) : status;
}

sfumo_status sf_plan_create(sfumo_device *device, sfumo_graph *graph, sf_part part,
                            const sfumo_tensor *inputs, const sf_usage *usage,
                            sfumo_plan **created) {
    request asked = {device, graph, part, inputs};
    if (usage)
        asked.usage = *usage;
    return create(asked, created);
}

static request request_of(const sfumo_plan *plan) {
    sfumo_device *device = plan->sharing ? &plan->sharing->team->device : plan->device;
    return (request){device,      plan->graph,         plan->part,
                     plan->given, plan->program.usage, plan->in_single};
}

sfumo_status sf_plan_for_usage(const sfumo_plan *plan, const sf_usage *usage,
                               sfumo_plan **created) {
    request asked = request_of(plan);
    asked.usage = *usage;
    return create(asked, created);
}

sfumo_status sf_plan_piece(const sfumo_plan *plan, sfumo_rect region, bool keeps_margins,
                           sfumo_plan **created) {
    request asked = request_of(plan);
    asked.device = plan->device;
    asked.part.region = region;
    asked.is_piece = true;
    asked.keeps_margins = keeps_margins;
    return create(asked, created);
}

sfumo_status sf_plan_elsewhere(const sfumo_plan *plan, sfumo_device *device, sfumo_rect region,
                               sfumo_plan **created) {
    request asked = request_of(plan);
    asked.device = device;
    asked.part.region = region;
    return create(asked, created);
}

sfumo_status sf_plan_in_single(const sfumo_plan *plan, sfumo_plan **created) {
    request asked = request_of(plan);
    asked.in_single = true;
    return create(asked, created);
}

static void release_constants(const sf_step *steps, int count) {
    for (const sf_step *step = steps; step < steps + count; step++) {
        if (step->constant)
            step->constant->users--;
        if (step->tiling && !step->layer)
            release_constants(step->tiling->steps, step->tiling->network.count);
    }
}

void sfumo_plan_free(sfumo_plan *plan) {
    if (!plan)
        return;
    sfumo_plan_free(plan->next_leg);
    sf_free_pieces(plan);
    sf_free_sharing(plan);
    sfumo_plan_free(plan->single);
    sfumo_plan_free(plan->variant);
    if (plan->step_count) {
        sf_lock_briefly(plan->device);
        release_constants(plan->steps, plan->step_count);
        sf_mutex_unlock(&plan->device->lock);
        sf_trim_arena(plan);
    }
    sfumo_device_close(plan->device);
    sf_release_lowering(plan->lowering);
    sfumo_graph_free(plan->graph);
    sf_heap_free(&plan->heap);
    free(plan->explanation);
    free(plan);
}

sfumo_tensor sf_plan_output(const sfumo_plan *plan, int index) {
    const sf_value *value = plan->program.outputs[index].value;
    sfumo_tensor whole = value->tensor;
    if (value->is_batched)
        whole = sf_restack(&(sf_stack){whole}, plan->program.batch, plan->program.usage.batch);
    return sf_packed(&whole);
}

sfumo_rect sf_plan_needs(const sfumo_plan *plan, int index) {
    const sfumo_tensor *input = &plan->program.inputs[index]->tensor;
    return plan->needs ? plan->needs[index]
                       : (sfumo_rect){.width = input->rank > 1 ? input->shape[1] : 1,
                                      .height = input->rank ? input->shape[0] : 1};
}

sfumo_tensor sfumo_plan_output(const sfumo_plan *plan) {
    return plan ? sf_plan_output(plan, 0) : (sfumo_tensor){0};
}

const char *sfumo_plan_explain(const sfumo_plan *plan) {
    return plan ? plan->explanation : "";
}
