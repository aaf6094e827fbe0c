/* A caller's run: its tensors are checked, and its callbacks relayed. */
#include "base/float_mode.h"
#include "plan/variants.h"
#include "run/execute.h"

/* A picture with one channel may be given with or without the last axis. */
static sfumo_status conform(const sfumo_plan *plan, const sfumo_tensor *given,
                            const sf_value *planned, const char *role, sf_stack *stack) {
    SF_TRY(sf_check_tensor(plan->device, given, role));
    const sf_program *program = &plan->program;
    bool has_items = planned->is_batched && given->rank && *given->shape == program->batch;
    *stack = has_items ? sf_unstack(given, program->usage.batch) : (sf_stack){*given};
    sfumo_tensor *item = &stack->item, wanted;
    if (item->rank == 3 && planned->tensor.rank == 2 && item->shape[2] == 1) {
        item->rank = 2;
    } else if (item->rank == 2 && planned->tensor.rank == 3) {
        item->rank = 3;
        item->shape[2] = 1;
        item->strides[2] = sf_size_of(given->type);
    }
    if (has_items == planned->is_batched && sf_same_shape(item, &planned->tensor))
        return SFUMO_OK;
    wanted = planned->is_batched
                 ? sf_restack(&(sf_stack){planned->tensor}, program->batch, program->usage.batch)
                 : planned->tensor;
    return SF_FAIL(SFUMO_BAD_ARGUMENT, "the %s is %s, but must be %s", role,
                   sf_describe(given).text, sf_describe(&wanted).text);
}

static sfumo_status take_inputs(const sfumo_plan *plan, const sfumo_tensor *inputs,
                                sf_stack *stacks) {
    for (int i = 0; i < plan->program.input_count; i++) {
        sfumo_status status =
            conform(plan, &inputs[i], plan->program.inputs[i], "input", &stacks[i]);
        if (status)
            return i ? SF_BLAME(status, "%s", plan->graph->input_names[i]) : status;
    }
    return SFUMO_OK;
}

/* Parts of one array, such as its channels, span the same bytes without sharing any. So only
 * outputs that start alike are known to overlap. */
static sfumo_status take_outputs(const sfumo_plan *plan, const sfumo_tensor *outputs,
                                 sf_stack *stacks) {
    for (int i = 0; i < plan->program.output_count; i++) {
        sfumo_status status =
            conform(plan, &outputs[i], plan->program.outputs[i].value, "output", &stacks[i]);
        if (!status && sf_overlaps_itself(&outputs[i]))
            status = SF_FAIL(SFUMO_BAD_ARGUMENT,
                             "the output's elements overlap: are its strides in bytes?");
        for (int k = 0; k < i && !status; k++)
            if (sf_elements(&outputs[i]) && outputs[k].data == outputs[i].data &&
                outputs[k].offset == outputs[i].offset)
                status = SF_FAIL(SFUMO_BAD_ARGUMENT, "the output is another output's memory");
        if (status)
            return i ? SF_BLAME(status, "%s", plan->graph->further[i - 1].name) : status;
    }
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

sfumo_status sf_plan_run_once(sfumo_plan *plan, const sfumo_tensor *inputs,
                              const sfumo_tensor *outputs, const sfumo_run_options *options) {
    static const sfumo_run_options defaults;
    SF_USE_DEFAULT_FLOAT_MODE();
    SF_TRY(SF_CHECK_RESERVED(options));
    sf_stack from[SF_MAX_PORTS], to[SF_MAX_PORTS];
    SF_TRY(take_inputs(plan, inputs, from));
    SF_TRY(sf_choose_variant(&plan, inputs, outputs, options));
    SF_TRY(take_outputs(plan, outputs, to));
    callbacks back = {options ? options : &defaults, &float_mode};
    sfumo_run_options relayed = relayed_by(&back);
    if (plan->sharing)
        return sf_execute_shared(plan, from, to, &relayed);
    sfumo_status status = sf_execute(plan, from, to, &relayed);
    return status == SFUMO_DEVICE_ERROR ? SF_BLAME(status, "%s", plan->device->id) : status;
}

sfumo_status sfumo_plan_run(sfumo_plan *plan, const sfumo_tensor *input, const sfumo_tensor *output,
                            const sfumo_run_options *options) {
    if (!plan)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "the plan is NULL");
    if (plan->program.input_count > 1 || plan->program.output_count > 1)
        return SF_FAIL(
            SFUMO_BAD_ARGUMENT,
            "the plan has further inputs or outputs, which sfumo_plan_run_named() takes");
    return sf_plan_run_once(plan, input, output, options);
}
