/* Running a plan again in fp32 when its numbers have outgrown fp16. */
#include "plan/plan.h"

static int go_on(void *user, double done) {
    (void)user, (void)done;
    return 0;
}

/* An earlier run that nobody waited for cannot be repeated, so its failure must not pass for that
 * of this one. The plan then has to prove itself again. */
static sfumo_status check_earlier_runs(sfumo_plan *plan, bool waits) {
    sfumo_device *device = plan->device;
    if (!device->backend->is_alarmed)
        return SFUMO_OK;
    sf_mutex_lock(&device->lock);
    sfumo_status status =
        waits || device->backend->is_alarmed(device) ? sf_device_finish(device) : SFUMO_OK;
    sf_mutex_unlock(&device->lock);
    if (!status)
        return SFUMO_OK;
    plan->has_fitted = false;
    return SF_BLAME(status, "%s: in an earlier call", device->id);
}

/* Threads that overflow together each make a plan, and the first is kept. */
static sfumo_status make_single(sfumo_plan *plan) {
    sfumo_plan *made, *none = NULL;
    SF_TRY(sf_plan_in_single(plan, &made));
    if (!atomic_compare_exchange_strong(&plan->single, &none, made))
        sfumo_plan_free(made);
    return SFUMO_OK;
}

sfumo_status sf_plan_run(sfumo_plan *plan, const sfumo_tensor *input, const sfumo_tensor *output,
                         const sfumo_run_options *options) {
    sfumo_plan *single = plan->single;
    if (single || !plan->uses_half)
        return sfumo_plan_run(single ? single : plan, input, output, options);
    SF_TRY(sf_check_tensor(plan->device, input, "input"));
    SF_TRY(sf_check_tensor(plan->device, output, "output"));
    bool stays = output->memory == SFUMO_MEMORY_DEVICE, waits = !stays || !plan->has_fitted;
    SF_TRY(check_earlier_runs(plan, waits));
    if (!waits)
        return sfumo_plan_run(plan, input, output, options);

    /* To report progress the run waits for each step, so it stops before it overwrites its input.
     */
    sfumo_run_options careful = options ? *options : (sfumo_run_options){0};
    if (!careful.progress && (stays || sf_may_alias(plan->device, input, output)))
        careful.progress = go_on;
    sfumo_status status = sfumo_plan_run(plan, input, output, &careful);
    if (!status)
        plan->has_fitted = true;
    if (status != SFUMO_OVERFLOW)
        return status;
    SF_TRY(make_single(plan));
    return sfumo_plan_run(plan->single, input, output, options);
}
