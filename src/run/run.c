/* Running a plan: moving the input and output where needed, and launching the steps. */
#include "base/float_mode.h"
#include "plan/variants.h"

typedef struct run {
    const sfumo_plan *plan;
    sfumo_device *device;
    const sfumo_run_options *options;
    sfumo_tensor input, output; /* where the steps find them */
    int64_t rows;
    int steps_before, steps; /* of all the legs, for progress */
} run;

static sfumo_tensor in_arena(const sfumo_device *device, sfumo_tensor tensor) {
    tensor.data = device->arena.data;
    tensor.memory = device->arena.memory;
    return tensor;
}

static sfumo_tensor locate(const run *run, const sf_value *value) {
    if (value->parent) {
        sfumo_tensor parent = locate(run, value->parent);
        return sf_apply_view(value, &parent);
    }
    if (value == run->plan->program.input)
        return run->input;
    return value == run->plan->program.output ? run->output : in_arena(run->device, value->tensor);
}

static sfumo_status transfer(const run *run, const char *name, const sfumo_tensor *from,
                             const sfumo_tensor *to) {
    if (!run->options->profile)
        return sf_device_copy(run->device, from, to);
    sfumo_event event = {name, run->device->id, sf_now(), .bytes = (double)sf_packed_size(from)};
    SF_TRY(sf_device_copy(run->device, from, to));
    SF_TRY(sf_device_finish(run->device));
    event.seconds = sf_now() - event.start;
    run->options->profile(run->options->user, &event);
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

    event.bytes = sf_value_bytes(step->nodes->input) + sf_value_bytes(sf_last_node(step)->output);
    for (int i = 0; i < step->count; i++)
        event.flops += sf_node_flops(&step->nodes[i]);
    run->options->profile(run->options->user, &event);
    return SFUMO_OK;
}

static sfumo_status launch_step(run *run, int index) {
    const sf_step *step = &run->plan->steps[index];
    sf_launch launch = {
        .input = locate(run, step->nodes->input),
        .output = locate(run, sf_last_node(step)->output),
        .scratch = in_arena(run->device, (sfumo_tensor){.offset = run->plan->scratch_offset}),
        .rows = &run->rows,
    };
    if (!sf_elements(&launch.output))
        return SFUMO_OK;
    double share = 1.0 / run->steps;
    if (step->tiling)
        return sf_run_network(run->device, step, &launch, run->options,
                              (run->steps_before + index) * share, share);
    run->device->counts.launches++;
    return run->options->profile ? launch_timed(run, step, &launch)
                                 : run->device->backend->launch(run->device, step, &launch);
}

static sfumo_status execute(run *run, const sfumo_tensor *input, const sfumo_tensor *output) {
    const sfumo_plan *plan = run->plan;
    sfumo_device *device = run->device;
    bool remote = sf_has_own_memory(device);
    bool upload = remote && input->memory != SFUMO_MEMORY_DEVICE;
    bool download = remote && output->memory != SFUMO_MEMORY_DEVICE;
    bool detour = download || (!upload && sf_may_alias(device, input, output));

    /* A device with its own memory has planned room for the output; the host adds it on demand. */
    sfumo_tensor result = plan->output_place;
    int64_t needed = plan->arena_size;
    if (detour && !remote) {
        result.offset = needed;
        needed += sf_packed_size(&result);
    }
    SF_TRY(sf_reserve_arena(device, needed));

    run->input = upload ? in_arena(device, plan->input_place) : *input;
    run->output = detour ? in_arena(device, result) : *output;
    if (upload)
        SF_TRY(transfer(run, "upload", input, &run->input));
    for (int i = 0; i < plan->step_count; i++) {
        SF_TRY(launch_step(run, i));
        SF_TRY(
            sf_report_progress(device, run->options, (run->steps_before + i + 1.0) / run->steps));
    }
    if (!detour)
        return SFUMO_OK;
    sfumo_tensor written = *output;
    written.shape[0] = run->output.shape[0] = run->rows;
    return transfer(run, download ? "download" : "copy back", &run->output, &written);
}

/* The fallback reaches only host memory, and pinned memory is nothing special to it. */
static sfumo_status execute_fallback(run *leg, sfumo_tensor input, sfumo_tensor output) {
    input.memory = output.memory = SFUMO_MEMORY_HOST;
    sf_mutex_lock(&leg->device->lock);
    sfumo_status status = execute(leg, &input, &output);
    sf_mutex_unlock(&leg->device->lock);
    return status ? SF_BLAME(status, "its fallback, %s", leg->device->id) : SFUMO_OK;
}

static sfumo_status execute_legs(run *whole, const sfumo_tensor *input,
                                 const sfumo_tensor *output) {
    const sfumo_plan *plan = whole->plan;
    if (input->memory == SFUMO_MEMORY_DEVICE && plan->next_leg->falls_back) {
        SF_TRY(transfer(whole, "download", input, &plan->handed));
        input = &plan->handed;
    }
    for (const sfumo_plan *leg = plan->next_leg; leg; leg = leg->next_leg) {
        bool hands_on = leg->next_leg || (leg->falls_back && output->memory == SFUMO_MEMORY_DEVICE);
        const sfumo_tensor *result = hands_on ? &leg->handed : output;
        run part = {leg,
                    leg->device,
                    whole->options,
                    .rows = result->shape[0],
                    .steps_before = whole->steps_before,
                    .steps = whole->steps};
        SF_TRY(leg->falls_back ? execute_fallback(&part, *input, *result)
                               : execute(&part, input, result));
        whole->steps_before += leg->step_count;
        whole->rows = part.rows;
        input = result;
    }
    if (input == output)
        return SFUMO_OK;
    sfumo_tensor from = *input, to = *output;
    from.shape[0] = to.shape[0] = whole->rows;
    return transfer(whole, "upload", &from, &to);
}

/* As execute(), in its place on the caller's stream. A failed run may have queued work too. */
static sfumo_status execute_in_order(run *run, const sfumo_tensor *input,
                                     const sfumo_tensor *output) {
    const sf_backend *backend = run->device->backend;
    void *stream = run->options->stream;
    if (!stream || !backend->order)
        return execute(run, input, output);
    SF_TRY(backend->order(run->device, stream, false));
    sfumo_status status = execute(run, input, output);
    sfumo_status ordered = backend->order(run->device, stream, true);
    return status ? status : ordered;
}

/* A picture with one channel may be given with or without the last axis. */
static sfumo_status conform(const sfumo_plan *plan, const sfumo_tensor *given,
                            const sf_value *planned, const char *role, sfumo_tensor *tensor) {
    SF_TRY(sf_check_tensor(plan->device, given, role));
    const sfumo_tensor *shape = &planned->tensor;
    *tensor = *given;
    if (given->rank == 3 && shape->rank == 2 && given->shape[2] == 1) {
        tensor->rank = 2;
    } else if (given->rank == 2 && shape->rank == 3) {
        tensor->rank = 3;
        tensor->shape[2] = 1;
        tensor->strides[2] = sf_size_of(given->type);
    }
    if (!sf_same_shape(tensor, shape))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "the %s is %s, but must be %s", role,
                       sf_describe(given).text, sf_describe(shape).text);
    return SFUMO_OK;
}

/* The caller's callbacks, which run in the caller's floating-point mode, and may change it. */
typedef struct callbacks {
    const sfumo_run_options *given;
    sf_float_mode *mode;
} callbacks;

static int call_progress(void *user, double done) {
    const callbacks *back = user;
    sf_leave_float_mode(back->mode);
    int cancels = back->given->progress(back->given->user, done);
    sf_enter_float_mode(back->mode);
    return cancels;
}

static void call_profile(void *user, const sfumo_event *event) {
    const callbacks *back = user;
    sf_leave_float_mode(back->mode);
    back->given->profile(back->given->user, event);
    sf_enter_float_mode(back->mode);
}

static sfumo_run_options relayed_by(callbacks *back) {
    sfumo_run_options options = *back->given;
    options.progress = options.progress ? call_progress : NULL;
    options.profile = options.profile ? call_profile : NULL;
    options.user = back;
    return options;
}

sfumo_status sfumo_plan_run(sfumo_plan *plan, const sfumo_tensor *input, const sfumo_tensor *output,
                            const sfumo_run_options *options) {
    static const sfumo_run_options defaults;
    SF_USE_DEFAULT_FLOAT_MODE();
    if (!plan)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "the plan is NULL");
    SF_TRY(SF_CHECK_RESERVED(options));
    sfumo_tensor from, to;
    SF_TRY(conform(plan, input, plan->program.input, "input", &from));
    SF_TRY(sf_choose_variant(&plan, &from, output, options));
    SF_TRY(conform(plan, output, plan->program.output, "output", &to));
    if (sf_overlaps_itself(&to))
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "the output's elements overlap: are its strides in bytes?");
    callbacks back = {options ? options : &defaults, &float_mode};
    sfumo_run_options relayed = relayed_by(&back);
    run run = {plan, plan->device, &relayed, .rows = to.shape[0]};
    for (const sfumo_plan *leg = plan; leg; leg = leg->next_leg)
        run.steps += leg->step_count;

    sf_mutex_lock(&run.device->lock);
    sfumo_status status = (plan->next_leg ? execute_legs : execute_in_order)(&run, &from, &to);
    if (from.memory == SFUMO_MEMORY_PINNED || to.memory == SFUMO_MEMORY_PINNED) {
        sfumo_status finished = sf_device_finish(run.device);
        status = status ? status : finished;
    }
    sf_mutex_unlock(&run.device->lock);

    if (!status && run.options->rows)
        *run.options->rows = run.rows;
    return status == SFUMO_DEVICE_ERROR ? SF_BLAME(status, "%s", run.device->id) : status;
}
