/* Running a plan again in fp32 when its numbers have outgrown fp16. */
#include "plan/plan.h"

static int go_on(void *user, double done) {
    (void)user, (void)done;
    return 0;
}

/* Runs a plan, and waits for any alarm that it can raise. */
static sfumo_status run_watched(sfumo_plan *plan, const sfumo_tensor *inputs,
                                const sfumo_tensor *outputs, const sfumo_run_options *options) {
    if (!plan->may_alarm)
        return sf_plan_run_once(plan, inputs, outputs, options);
    bool is_unsafe = false;
    for (int i = 0; i < plan->program.output_count; i++) {
        SF_TRY(sf_check_tensor(plan->device, &outputs[i], "output"));
        is_unsafe |= outputs[i].memory == SFUMO_MEMORY_DEVICE;
        for (int k = 0; k < plan->program.input_count; k++) {
            SF_TRY(sf_check_tensor(plan->device, &inputs[k], "input"));
            is_unsafe |= sf_may_alias(plan->device, &inputs[k], &outputs[i]);
        }
    }

    /* To report progress the run waits for each step, so it stops before it overwrites its input.
     */
    sfumo_run_options careful = options ? *options : (sfumo_run_options){0};
    if (!careful.progress && is_unsafe)
        careful.progress = go_on;
    return sf_plan_run_once(plan, inputs, outputs, &careful);
}

/* Threads that overflow together each make a plan, and the first is kept. */
static sfumo_status make_single(sfumo_plan *plan) {
    sfumo_plan *made, *none = NULL;
    SF_TRY(sf_plan_in_single(plan, &made));
    if (!atomic_compare_exchange_strong(&plan->single, &none, made))
        sfumo_plan_free(made);
    return SFUMO_OK;
}

sfumo_status sf_plan_run(sfumo_plan *plan, const sfumo_tensor *inputs, const sfumo_tensor *outputs,
                         const sfumo_run_options *options) {
    /* An earlier run that nobody waited for cannot be repeated, so its failure must not pass for
     * that of this one. */
    sfumo_status status = plan->may_alarm ? sfumo_device_finish(plan->device) : SFUMO_OK;
    if (status)
        return SF_BLAME(status, "%s: in an earlier call", plan->device->id);
    if (!plan->single) {
        status = run_watched(plan, inputs, outputs, options);
        if (status != SFUMO_OVERFLOW || !plan->uses_half)
            return status;
        SF_TRY(make_single(plan));
    }
    return run_watched(plan->single, inputs, outputs, options);
}
