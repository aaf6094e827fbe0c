/* Moving a plan's inputs and outputs where needed, and launching its steps. */
#include "run/execute.h"

#include "ir/depth.h"
#include "run/turns.h"

typedef struct run {
    const sfumo_plan *plan;
    sfumo_device *device;
    const sfumo_run_options *options;
    const sf_stack *inputs, *outputs; /* where the steps find them */
    const int64_t *rows;              /* that each item filled of a table; or NULL */
    int steps_before, steps;          /* of all the legs, for progress */
} run;

static sf_stack in_arena(const sfumo_device *device, sf_stack stack) {
    stack.item.data = device->arena.data;
    stack.item.memory = device->arena.memory;
    return stack;
}

static sf_stack locate(const run *run, const sf_value *value) {
    if (value->parent) {
        sf_stack parent = locate(run, value->parent);
        return value->is_turned ? sf_turned(value, parent)
                                : (sf_stack){sf_apply_view(value, &parent.item), parent.step};
    }
    int input = sf_input_index(&run->plan->program, value),
        output = sf_output_index(&run->plan->program, value);
    return input >= 0    ? run->inputs[input]
           : output >= 0 ? run->outputs[output]
                         : in_arena(run->device, (sf_stack){value->tensor, value->step});
}

/* All the items of a value, as one tensor. */
static sfumo_tensor whole_of(const run *run, const sf_value *value, const sf_stack *stack) {
    return value->is_batched ? sf_restack(stack, run->plan->program.batch, SFUMO_NHWC)
                             : stack->item;
}

static sfumo_status copy(const run *run, const char *name, sfumo_tensor from, sfumo_tensor to) {
    if (!run->options->profile)
        return sf_device_copy(run->device, &from, &to);
    sfumo_event event = {name, run->device->id, sf_now(), .bytes = (double)sf_packed_size(&from)};
    SF_TRY(sf_device_copy(run->device, &from, &to));
    SF_TRY(sf_device_finish(run->device));
    event.seconds = sf_now() - event.start;
    run->options->profile(run->options->user, &event);
    return SFUMO_OK;
}

/* Of tables, only the rows that were filled. */
static sfumo_status transfer(const run *run, const char *name, const sf_value *value,
                             const sf_stack *source, const sf_stack *target) {
    if (!run->rows || value->readers || !sf_kind_of(value->last_writer)->counts_rows)
        return copy(run, name, whole_of(run, value, source), whole_of(run, value, target));
    for (int64_t i = 0; i < (value->is_batched ? run->plan->program.batch : 1); i++) {
        sfumo_tensor from = sf_item_at(source, i), to = sf_item_at(target, i);
        from.shape[0] = to.shape[0] = run->rows[i];
        SF_TRY(copy(run, name, from, to));
    }
    return SFUMO_OK;
}

static sfumo_status launch_timed(const run *run, const sf_step *step, sf_launch *launch) {
    char label[128], name[sizeof label + sizeof step->name + 4];
    sf_label_step(step, label, sizeof label);
    sf_format(name, sizeof name, "%s: %s", label, step->name);
    sfumo_event event = {name, run->device->id, .start = sf_now()};
    double on_device = 0;
    launch->seconds = &on_device;
    sfumo_status status = run->device->backend->launch(run->device, step, launch);
    launch->seconds = NULL;
    SF_TRY(status);
    event.seconds = sf_has_own_memory(run->device) ? on_device : sf_now() - event.start;

    for (int i = 0; i < step->ports->input_count; i++)
        event.bytes += sf_value_bytes(step->ports->inputs[i]) * (double)launch->items;
    for (int i = 0; i < step->ports->output_count; i++)
        event.bytes += sf_value_bytes(step->ports->outputs[i]) * (double)launch->items;
    for (int i = 0; i < step->count; i++)
        event.flops += sf_node_flops(&step->nodes[i]) * (double)launch->items;
    run->options->profile(run->options->user, &event);
    return SFUMO_OK;
}

static void locate_ports(const run *run, sf_value *const *values, int count, int64_t item,
                         sfumo_tensor *tensors, int64_t *steps) {
    for (int i = 0; i < count; i++) {
        sf_stack stack = locate(run, values[i]);
        tensors[i] = sf_item_at(&stack, item);
        steps[i] = stack.step;
    }
}

/* Launches `count` of the step's `items`, from the `first` on. */
static sfumo_status launch_items(run *run, int index, int64_t first, int64_t count, int64_t items) {
    const sf_step *step = &run->plan->steps[index];
    const sf_ports *ports = step->ports;
    sf_launch launch; /* too large to clear for each small call */
    locate_ports(run, ports->inputs, ports->input_count, first, launch.inputs, launch.input_steps);
    locate_ports(run, ports->outputs, ports->output_count, first, launch.outputs,
                 launch.output_steps);
    launch.items = count;
    launch.scratch =
        in_arena(run->device, (sf_stack){.item.offset = run->plan->scratch_offset}).item;
    launch.rows = step->rows ? step->rows + first : NULL;
    launch.seconds = NULL;
    launch.lookout = NULL;
    if (!sf_elements(&launch.output))
        return SFUMO_OK;
    double share = 1.0 / run->steps / (double)items;
    double start = (double)((run->steps_before + index) * items + first) * share;
    if (step->tiling)
        return sf_run_network(run->device, step, &launch, run->options, start, share);
    sf_lookout lookout = {run->options, start, share * (double)count};
    launch.lookout = run->options->progress ? &lookout : NULL;
    run->device->counts.launches++;
    SF_TRY(run->options->profile ? launch_timed(run, step, &launch)
                                 : run->device->backend->launch(run->device, step, &launch));
    return lookout.cancelled ? SF_FAIL(SFUMO_CANCELLED, "cancelled") : SFUMO_OK;
}

/* A table that is too short is an error, as a part of it would pass for the whole. */
static sfumo_status report_rows(run *run, const sf_step *step) {
    const sf_node *node = sf_last_node(step);
    int64_t most = 0;
    for (int64_t i = 0; i < step->items; i++) {
        most = SF_MAX(most, step->rows[i]);
        if (run->options->rows)
            run->options->rows[i] = step->rows[i];
    }
    run->rows = step->rows;
    if (most <= node->output->tensor.shape[0])
        return SFUMO_OK;
    return SF_FAIL(SFUMO_BAD_DATA, "%s: found %lld, and the table has room for %lld: raise --max",
                   node->label, (long long)most, (long long)node->output->tensor.shape[0]);
}

static sfumo_status launch_step(run *run, int index) {
    const sf_step *step = &run->plan->steps[index];
    int64_t items = step->items, at_once = step->takes_batches ? items : 1;
    for (int64_t first = 0; first < items; first += at_once) {
        SF_TRY(launch_items(run, index, first, at_once, items));
        double done = (double)(first + at_once) / (double)items;
        SF_TRY(sf_report_progress(run->device, run->options,
                                  (run->steps_before + index + done) / run->steps));
    }
    return step->rows ? report_rows(run, step) : SFUMO_OK;
}

static bool is_remote(const sfumo_device *device, const sf_stack *stack) {
    return sf_has_own_memory(device) && stack->item.memory != SFUMO_MEMORY_DEVICE;
}

/* An output is first made in the arena if it lies on the host, or on an input. */
static bool needs_detour(const run *run, const sf_stack *inputs, const sf_stack *output,
                         int index) {
    const sf_program *program = &run->plan->program;
    bool needs = is_remote(run->device, output);
    sfumo_tensor written = whole_of(run, program->outputs[index].value, output);
    for (int i = 0; i < program->input_count && !needs; i++) {
        sfumo_tensor read = whole_of(run, program->inputs[i], &inputs[i]);
        needs = !is_remote(run->device, &inputs[i]) && sf_may_alias(run->device, &read, &written);
    }
    return needs;
}

static sfumo_status execute(run *run, const sf_stack *inputs, const sf_stack *outputs) {
    const sfumo_plan *plan = run->plan;
    const sf_program *program = &plan->program;
    sfumo_device *device = run->device;
    sf_stack from[SF_MAX_PORTS], to[SF_MAX_PORTS];
    bool detours[SF_MAX_PORTS] = {0};
    int64_t needed = plan->arena_size;
    for (int i = 0; i < program->output_count; i++) {
        to[i] = (detours[i] = needs_detour(run, inputs, &outputs[i], i)) ? plan->output_places[i]
                                                                         : outputs[i];
        /* A device with its own memory has planned room for it; the host adds that on demand. */
        if (detours[i] && !sf_has_own_memory(device)) {
            to[i].item.offset = needed;
            needed += sf_round_up(sf_packed_size(&to[i].item) + to[i].step * (program->batch - 1),
                                  SF_PAGE);
        }
    }
    SF_TRY(sf_reserve_arena(device, needed));
    for (int i = 0; i < program->output_count; i++)
        to[i] = detours[i] ? in_arena(device, to[i]) : to[i];
    for (int i = 0; i < program->input_count; i++) {
        bool uploads = is_remote(device, &inputs[i]) && program->inputs[i]->readers;
        from[i] = uploads ? in_arena(device, plan->input_places[i]) : inputs[i];
        SF_TRY(uploads ? transfer(run, "upload", program->inputs[i], &inputs[i], &from[i])
                       : SFUMO_OK);
    }
    run->inputs = from;
    run->outputs = to;
    sfumo_status status = SFUMO_OK;
    for (int i = 0; i < plan->step_count && !status; i++)
        status = launch_step(run, i);
    for (int i = 0; i < program->output_count && !status; i++)
        if (detours[i])
            status = transfer(run, is_remote(device, &outputs[i]) ? "download" : "copy back",
                              program->outputs[i].value, &to[i], &outputs[i]);
    run->inputs = run->outputs = NULL;
    return status;
}

/* The fallback reaches only host memory, and pinned memory is nothing special to it. */
static sfumo_status execute_fallback(run *leg, sf_stack *inputs, sf_stack *outputs) {
    for (int i = 0; i < leg->plan->program.input_count; i++)
        inputs[i].item.memory = SFUMO_MEMORY_HOST;
    for (int i = 0; i < leg->plan->program.output_count; i++)
        outputs[i].item.memory = SFUMO_MEMORY_HOST;
    sf_mutex_lock(&leg->device->lock);
    sfumo_status status = execute(leg, inputs, outputs);
    sf_mutex_unlock(&leg->device->lock);
    return status ? SF_BLAME(status, "its fallback, %s", leg->device->id) : SFUMO_OK;
}

/* Whether a leg may write one of the caller's outputs itself. Only the last can know that no input
 * which is still needed lies there. */
static bool writes_directly(const run *whole, const sfumo_plan *leg, const sf_value *value) {
    int index = sf_output_index(&whole->plan->program, value);
    return index >= 0 && !leg->next_leg &&
           !(leg->falls_back && whole->outputs[index].item.memory == SFUMO_MEMORY_DEVICE);
}

static sfumo_status execute_leg(run *whole, const sfumo_plan *leg) {
    const sf_program *program = &leg->program;
    sf_stack from[SF_MAX_PORTS], to[SF_MAX_PORTS];
    for (int i = 0; i < program->input_count; i++) {
        const sf_value *value = program->inputs[i];
        bool is_callers = sf_input_index(&whole->plan->program, value) >= 0;
        from[i] = is_callers ? locate(whole, value) : *value->handed;
        if (leg->falls_back && from[i].item.memory == SFUMO_MEMORY_DEVICE) {
            SF_TRY(transfer(whole, "download", value, &from[i], value->handed));
            from[i] = *value->handed;
        }
    }
    for (int i = 0; i < program->output_count; i++) {
        const sf_value *value = program->outputs[i].value;
        to[i] = writes_directly(whole, leg, value) ? locate(whole, value) : *value->handed;
    }
    if (leg->falls_back && whole->options->stream) /* which may still be filling pinned memory */
        SF_TRY(sf_device_finish(whole->device));
    run part = *whole;
    part.plan = leg;
    part.device = leg->device;
    SF_TRY((leg->falls_back ? execute_fallback(&part, from, to) : execute(&part, from, to)));
    whole->steps_before += leg->step_count;
    whole->rows = part.rows;
    return SFUMO_OK;
}

static sfumo_status execute_legs(run *whole, const sf_stack *inputs, const sf_stack *outputs) {
    whole->inputs = inputs;
    whole->outputs = outputs;
    for (const sfumo_plan *leg = whole->plan->next_leg; leg; leg = leg->next_leg)
        SF_TRY(execute_leg(whole, leg));
    for (const sfumo_plan *leg = whole->plan->next_leg; leg; leg = leg->next_leg) {
        for (int i = 0; i < leg->program.output_count; i++) {
            const sf_value *value = leg->program.outputs[i].value;
            if (value->is_output && !writes_directly(whole, leg, value))
                SF_TRY(transfer(whole, "upload", value, value->handed,
                                &outputs[sf_output_index(&whole->plan->program, value)]));
        }
    }
    return SFUMO_OK;
}

/* The steps or the legs, in their place on the caller's stream. A failed run may have queued work
 * too. */
static sfumo_status execute_in_order(run *run, const sf_stack *inputs, const sf_stack *outputs) {
    const sf_backend *backend = run->device->backend;
    void *stream = run->options->stream;
    bool orders = stream && backend->order;
    SF_TRY(orders ? backend->order(run->device, stream, false) : SFUMO_OK);
    sfumo_status status = (run->plan->next_leg ? execute_legs : execute)(run, inputs, outputs);
    sfumo_status ordered = orders ? backend->order(run->device, stream, true) : SFUMO_OK;
    return status ? status : ordered;
}

static bool has_memory(const sf_program *program, const sf_stack *inputs, const sf_stack *outputs,
                       sfumo_memory memory) {
    bool has = false;
    for (int i = -program->input_count; i < program->output_count; i++)
        has |= (i < 0 ? inputs[-1 - i] : outputs[i]).item.memory == memory;
    return has;
}

/* Lending makes a run wait for the device. Legs keep their values where the lock guards them. */
static sfumo_status execute_in_turn(run *run, const sf_stack *inputs, const sf_stack *outputs,
                                    bool waits) {
    const sfumo_plan *plan = run->plan;
    sfumo_device *device = run->device;
    bool is_brief = sf_is_brief(plan);
    for (const sfumo_plan *leg = plan; leg; leg = leg->next_leg)
        run->steps += leg->step_count;
    SF_TRY(sf_take_turn(device, is_brief, run->options));
    device->may_lend = waits && !is_brief && !plan->next_leg;
    sfumo_status status = execute_in_order(run, inputs, outputs);
    device->may_lend = false;
    if (has_memory(&plan->program, inputs, outputs, SFUMO_MEMORY_PINNED)) {
        sfumo_status finished = sf_device_finish(device);
        status = status ? status : finished;
    }
    sf_mutex_unlock(&device->lock);
    return status;
}

sfumo_status sf_execute(const sfumo_plan *plan, const sf_stack *inputs, const sf_stack *outputs,
                        const sfumo_run_options *options) {
    const sf_program *program = &plan->program;
    run run = {plan, plan->device, options};
    bool on_host = !has_memory(program, inputs, outputs, SFUMO_MEMORY_DEVICE);
    sfumo_status status =
        plan->needs_pieces || (plan->piece_count && on_host && !options->profile)
            ? sf_execute_pieces(plan, inputs, outputs, options)
            : execute_in_turn(&run, inputs, outputs, on_host || options->progress);
    for (int64_t i = 0; !status && options->rows && !run.rows && i < program->batch; i++)
        options->rows[i] = outputs->item.shape[0];
    return status;
}
