#include "plan/plan.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/cores.h"
#include "base/float_mode.h"
#include "run/arena.h"

static bool feeds_only_next(const sf_node *node) {
    return node[1].input == node->output && node->output->readers == 1 && !node->output->parent;
}

/* Whether the result of `node`, or of one after it, is rounded to integers. */
static bool ends_in_integers(const sf_program *program, const sf_node *node) {
    for (; node < program->nodes + program->node_count; node++)
        if (!sf_is_float(node->output->tensor.type))
            return true;
    return false;
}

/* Tells each network whether it may give NaN, and the plan whether one may overflow. */
static void watch_networks(sfumo_plan *plan) {
    for (const sfumo_plan *leg = plan; leg; leg = leg->next_leg) {
        for (const sf_step *step = leg->steps; step < leg->steps + leg->step_count; step++) {
            const sf_tiling *tiling = step->tiling;
            if (!tiling || !tiling->network.count)
                continue;
            plan->uses_half |= tiling->type == SFUMO_F16;
            tiling->steps[tiling->network.count - 1].refuses_nan =
                ends_in_integers(&plan->program, step->nodes);
        }
    }
}

static sfumo_status make_steps(sfumo_plan *plan, sf_part part) {
    const sf_program *program = &plan->program;
    const sf_backend *backend = plan->device->backend;
    plan->steps = sf_heap_new(&plan->heap, (size_t)program->node_count, sizeof *plan->steps);
    if (!plan->steps)
        return SF_OUT_OF_MEMORY();
    for (int at = 0, chain_end = 0; at < program->node_count;) {
        if (chain_end <= at)
            for (chain_end = at + 1; chain_end < program->node_count; chain_end++)
                if (!feeds_only_next(&program->nodes[chain_end - 1]))
                    break;
        sf_step *step = &plan->steps[plan->step_count++];
        step->nodes = &program->nodes[at];
        step->count = backend->fuse ? backend->fuse(plan->device, step->nodes, chain_end - at) : 1;
        at += step->count;
        if (step->nodes->kind != SF_NETWORK) {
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

/* Cuts each network to at most `most` bytes if it can, and sets `largest` to what they take. */
static sfumo_status size_arena(sfumo_plan *plan, int64_t most, int64_t *largest) {
    int64_t scratch = *largest = 0;
    for (sf_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        if (step->tiling) {
            SF_TRY(sf_cut_tiles(step->tiling, plan->device->tile_bytes, most));
            step->scratch = step->tiling->bytes;
            *largest = SF_MAX(*largest, step->scratch);
        }
        scratch = SF_MAX(scratch, step->scratch);
    }
    plan->arena_size = plan->scratch_offset + sf_round_up(scratch, SF_PAGE);
    return SFUMO_OK;
}

static int64_t room_for_tiles(sfumo_plan *plan) {
    sfumo_device *device = plan->device;
    if (device->options.memory)
        return (int64_t)SF_MIN(device->options.memory, INT64_MAX);
    for (int i = 0; i < plan->step_count && !device->free_bytes; i++)
        if (plan->steps[i].tiling)
            device->free_bytes = sf_free_memory();
    return device->free_bytes / 2;
}

/* Takes smaller tiles for as long as the device refuses the memory. */
static sfumo_status reserve_memory(sfumo_plan *plan) {
    SF_TRY(sf_place_values(plan));
    int64_t most = room_for_tiles(plan), taken;
    SF_TRY(size_arena(plan, most, &taken));
    if (plan->device->options.memory && taken > most)
        return SF_FAIL(SFUMO_NO_MEMORY, "the network needs --memory %.0fM or more",
                       ceil((double)taken / (1 << 20)));
    for (;;) {
        sfumo_status status = sf_reserve_arena(plan->device, plan->arena_size);
        int64_t refused = taken;
        if (status != SFUMO_NO_MEMORY || size_arena(plan, refused / 2, &taken) || taken >= refused)
            return status;
    }
}

const sf_tiling *sf_main_tiling(const sfumo_plan *plan) {
    const sf_node *network = sf_main_network(&plan->program);
    for (const sfumo_plan *leg = plan; leg; leg = leg->next_leg)
        for (int i = 0; i < leg->step_count; i++)
            if (leg->steps[i].nodes == network)
                return leg->steps[i].tiling;
    return NULL;
}

static void explain_network(const sf_tiling *tiling, sf_text *text) {
    if (!tiling->pass_count)
        return;
    const sf_pass *last = &tiling->passes[tiling->pass_count - 1];
    int64_t tiles = sf_tile_count(tiling, last);
    sf_append(text, "     %lld tile%s of %dx%d output pixels", (long long)tiles,
              tiles > 1 ? "s" : "", last->side[SF_X], last->side[SF_Y]);
    if (last > tiling->passes + tiling->first_pass)
        sf_append(text, ", after %d passes for means", tiling->pass_count - 1);
    for (const sf_step *step = tiling->steps; step < tiling->steps + tiling->network.count;
         step++) {
        const int *size = step->layer->size;
        char label[128];
        sf_label_step(step, label, sizeof label);
        sf_append(text, "\n     %-24s %-32s -> %dx%dx%dx%d", label, step->name, size[SF_N],
                  size[SF_C], size[SF_Y], size[SF_X]);
    }
    sf_append(text, "\n");
}

static void explain_steps(const sfumo_plan *plan, int *number, sf_text *text) {
    for (const sf_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        char label[128];
        sf_label_step(step, label, sizeof label);
        sf_append(text, "%3d. %-24s %-32s -> %s\n", ++*number, label, step->name,
                  sf_describe(&sf_last_node(step)->output->tensor).text);
        if (step->tiling)
            explain_network(step->tiling, text);
    }
}

static sfumo_status explain(sfumo_plan *plan) {
    sf_text text = {0};
    sf_append(&text, "device: %s (%s)\ninput:  %s\n", plan->device->id, plan->device->name,
              sf_describe(&plan->program.input->tensor).text);
    int number = 0;
    int64_t arena = plan->arena_size;
    explain_steps(plan, &number, &text);
    for (const sfumo_plan *leg = plan->next_leg; leg; leg = leg->next_leg) {
        sf_append(&text, "on %s%s:\n", leg->device->id, leg->falls_back ? ", the fallback" : "");
        explain_steps(leg, &number, &text);
        arena = SF_MAX(arena, leg->arena_size);
    }
    sf_append(&text, "output: %s\narena:  %.1f MiB\n",
              sf_describe(&plan->program.output->tensor).text, (double)arena / (1 << 20));
    sf_describe_fallback(plan, "note:   ", &text);
    plan->explanation = text.data;
    return text.failed ? SF_OUT_OF_MEMORY() : SFUMO_OK;
}

static sfumo_device *choose(sfumo_device *device, double flops, double bytes) {
    if (!device->backend->choose)
        return device;
    sf_mutex_lock(&device->lock);
    sfumo_device *chosen = device->backend->choose(device, flops, bytes);
    sf_mutex_unlock(&device->lock);
    return chosen;
}

static void take_device(sfumo_plan *plan, sfumo_device *device) {
    for (int i = 0; i < plan->program.node_count; i++)
        plan->flops += sf_node_flops(&plan->program.nodes[i]);
    plan->device =
        choose(device, plan->flops,
               sf_value_bytes(plan->program.input) + sf_value_bytes(plan->program.output));
    plan->device->users++;
}

static sfumo_status compile_steps(sfumo_plan *plan, sf_part part) {
    sf_mutex_lock(&plan->device->lock);
    sfumo_status status = make_steps(plan, part);
    if (!status)
        status = reserve_memory(plan);
    sf_mutex_unlock(&plan->device->lock);
    return status ? SF_BLAME(status, "%s", plan->device->id) : SFUMO_OK;
}

static sfumo_status compile(sfumo_plan *plan, sf_part part, sfumo_device *device) {
    take_device(plan, device);
    SF_TRY(sf_needs_fallback(plan) ? sf_split_into_legs(plan) : compile_steps(plan, part));
    for (sfumo_plan *leg = plan->next_leg; leg; leg = leg->next_leg) {
        take_device(leg, leg->falls_back ? plan->device->fallback : plan->device);
        SF_TRY(compile_steps(leg, leg->next_leg ? (sf_part){0} : part));
    }
    watch_networks(plan);
    return explain(plan);
}

/* What a plan is made from. */
typedef struct request {
    sfumo_device *device;
    sfumo_graph *graph;
    sf_part part;
    const sfumo_tensor *input;
    sf_usage usage;
    bool in_single;
} request;

/* Changes a request whose plan has failed, and returns whether it is worth another try. */
static bool amend(request *asked, const sfumo_plan *failed, sfumo_status status) {
    if (status == SFUMO_OVERFLOW && !asked->in_single)
        return asked->in_single = true;
    if (!failed->device || !asked->device->backend->choose || !sf_has_own_memory(failed->device) ||
        (status != SFUMO_NO_MEMORY && status != SFUMO_DEVICE_ERROR))
        return false;
    asked->device = choose(asked->device, 0, 0);
    return true;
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
    plan->in_single = asked.in_single;
    plan->program.heap = &plan->heap;
    plan->program.usage = asked.usage;
    sfumo_status status = sf_lower(asked.graph, asked.part, asked.input, &plan->program);
    for (sf_node *node = plan->program.nodes;
         !status && asked.in_single && node < plan->program.nodes + plan->program.node_count;
         node++)
        if (node->kind == SF_NETWORK)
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
                            const sfumo_tensor *input, const sf_usage *usage,
                            sfumo_plan **created) {
    request asked = {device, graph, part, input};
    if (usage)
        asked.usage = *usage;
    return create(asked, created);
}

static request request_of(const sfumo_plan *plan) {
    return (request){plan->device,        plan->graph,    plan->part, &plan->program.input->tensor,
                     plan->program.usage, plan->in_single};
}

sfumo_status sf_plan_for_usage(const sfumo_plan *plan, const sf_usage *usage,
                               sfumo_plan **created) {
    request asked = request_of(plan);
    asked.usage = *usage;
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
    sfumo_plan_free(plan->single);
    sfumo_plan_free(plan->variant);
    if (plan->step_count) {
        sf_mutex_lock(&plan->device->lock);
        release_constants(plan->steps, plan->step_count);
        sf_mutex_unlock(&plan->device->lock);
        sf_trim_arena(plan);
    }
    sfumo_device_close(plan->device);
    sfumo_graph_free(plan->graph);
    sf_heap_free(&plan->heap);
    free(plan->handed.data);
    free(plan->explanation);
    free(plan);
}

sfumo_tensor sfumo_plan_output(const sfumo_plan *plan) {
    return plan ? sf_packed(&plan->program.output->tensor) : (sfumo_tensor){0};
}

const char *sfumo_plan_explain(const sfumo_plan *plan) {
    return plan ? plan->explanation : "";
}
