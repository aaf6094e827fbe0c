/* Running a plan again in fp32 when its numbers have outgrown fp16. */
#include "core/plan.h"

static int go_on(void *user, double done) {
    (void)user, (void)done;
    return 0;
}

/* Runs a plan, and waits for any alarm that it can raise. */
static sfumo_status run_watched(sfumo_plan *plan, const sfumo_tensor *input,
                                const sfumo_tensor *output, const sfumo_run_options *options) {
    if (!plan->may_alarm)
        return sfumo_plan_run(plan, input, output, options);
    SF_TRY(sf_check_tensor(plan->device, input, "input"));
    SF_TRY(sf_check_tensor(plan->device, output, "output"));

    /* To report progress the run waits for each step, so it stops before it overwrites its input.
     */
    sfumo_run_options careful = options ? *options : (sfumo_run_options){0};
    if (!careful.progress &&
        (output->memory == SFUMO_MEMORY_DEVICE || sf_may_alias(plan->device, input, output)))
        careful.progress = go_on;
    return sfumo_plan_run(plan, input, output, &careful);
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
    /* An earlier run that nobody waited for cannot be repeated, so its failure must not pass for
     * that of this one. */
    sfumo_status status = plan->may_alarm ? sfumo_device_finish(plan->device) : SFUMO_OK;
    if (status)
        return SF_BLAME(status, "%s: in an earlier call", plan->device->id);
    if (!plan->single) {
        status = run_watched(plan, input, output, options);
        if (status != SFUMO_OVERFLOW || !plan->uses_half)
            return status;
        SF_TRY(make_single(plan));
    }
    return run_watched(plan->single, input, output, options);
}
