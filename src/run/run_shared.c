/* Running a plan on a team. The caller, and for a run that is cut the team's threads, each take
 * claims until all are done. Only the caller's thread calls the caller back. */
#include <string.h>

#include "plan/sharing.h"
#include "run/deal.h"
#include "run/execute.h"

/* The team's lock guards what changes. */
typedef struct run {
    const sfumo_plan *plan;
    const sf_stack *inputs, *outputs;
    const sfumo_run_options *options;
    sf_mutex *lock;
    sf_deal deal;
    double reported;     /* the progress, which must not go back with a claim that is given up */
    sfumo_status status; /* the first failure */
    char error[SF_ERROR_SIZE];

    sf_heap heap;
    sfumo_event *events; /* kept for the end */
    int event_count;
} run;

/* One claim at work. */
typedef struct part {
    run *run;
    bool is_callers;
    sf_claim claim;
} part;

static void stop(run *run, sfumo_status status) {
    if (!run->status)
        sf_format(run->error, sizeof run->error, "%s", sfumo_error());
    run->status = run->status ? run->status : status;
    sf_condition_broadcast(&run->deal.team->changed);
}

/* Lets go of the lock meanwhile. Only the end is reported as 1. */
static void tell_caller(run *run) {
    if (!run->options->progress || run->status)
        return;
    double done = run->reported = SF_MAX(run->reported, SF_MIN(run->deal.done, 0.999));
    sf_mutex_unlock(run->lock);
    bool cancels = run->options->progress(run->options->user, done);
    sf_mutex_lock(run->lock);
    if (cancels)
        stop(run, SF_FAIL(SFUMO_CANCELLED, "cancelled"));
}

static int on_progress(void *user, double done) {
    part *part = user;
    run *run = part->run;
    sf_mutex_lock(run->lock);
    bool gives_up = sf_is_too_slow(&run->deal, &part->claim, done, sf_now());
    if (part->is_callers)
        tell_caller(run);
    gives_up |= run->status != SFUMO_OK;
    sf_mutex_unlock(run->lock);
    return gives_up;
}

static void on_event(void *user, const sfumo_event *event) {
    run *run = ((part *)user)->run;
    sf_mutex_lock(run->lock);
    sfumo_event kept = *event,
                *events = sf_heap_grow(&run->heap, run->events, run->event_count, sizeof kept);
    if (events && (kept.name = sf_heap_copy(&run->heap, event->name, strlen(event->name) + 1)))
        (run->events = events)[run->event_count++] = kept;
    else
        stop(run, SF_OUT_OF_MEMORY());
    sf_mutex_unlock(run->lock);
}

/* Memory that one device has pinned is ordinary to the others. */
static void unpin(sf_stack *stacks, int count) {
    for (int i = 0; i < count; i++)
        stacks[i].item.memory = SFUMO_MEMORY_HOST;
}

static sfumo_status do_part(part *part) {
    const run *run = part->run;
    const sf_program *program = &run->plan->program;
    sf_claim *claim = &part->claim;
    const sfumo_plan *own;
    SF_TRY(sf_plan_for_member(run->plan, claim->member, claim->first, claim->count,
                              run->deal.slices, &own));
    sf_stack from[SF_MAX_PORTS], to[SF_MAX_PORTS];
    memcpy(from, run->inputs, (size_t)program->input_count * sizeof *from);
    memcpy(to, run->outputs, (size_t)program->output_count * sizeof *to);
    bool is_whole = claim->count == run->deal.slices;
    if (!is_whole)
        sf_crop_to_piece(run->plan, own, from, to);
    if (own->device != run->plan->device) {
        unpin(from, program->input_count);
        unpin(to, program->output_count);
    }
    sfumo_run_options options = {claim->is_watched || run->options->progress ? on_progress : NULL,
                                 run->options->profile ? on_event : NULL, part,
                                 is_whole ? run->options->rows : NULL};
    claim->start = sf_now();
    sfumo_status status = sf_execute(own, from, to, &options);
    return status == SFUMO_DEVICE_ERROR ? SF_BLAME(status, "%s", own->device->id) : status;
}

static bool is_over(const run *run) {
    return run->status || (!run->deal.open && !run->deal.claims);
}

static void take_claims(void *context, int64_t index, int worker) {
    (void)index;
    run *run = context;
    part part = {run, !worker};
    sf_mutex_lock(run->lock);
    while (!is_over(run)) {
        if (!sf_claim_slices(&run->deal, sf_now(), &part.claim)) {
            sf_condition_wait(&run->deal.team->changed, run->lock);
            if (part.is_callers)
                tell_caller(run);
            continue;
        }
        sf_mutex_unlock(run->lock);
        sfumo_status status = do_part(&part);
        sf_mutex_lock(run->lock);
        if (status && status != SFUMO_CANCELLED)
            stop(run, status);
        sf_end_claim(&run->deal, &part.claim, !status, sf_now());
    }
    sf_mutex_unlock(run->lock);
}

static sfumo_status deal_out(const sfumo_plan *plan, const sf_stack *inputs,
                             const sf_stack *outputs, const sfumo_run_options *options) {
    const sf_sharing *sharing = plan->sharing;
    sf_team *team = sharing->team;
    run run = {plan, inputs, outputs, options, &team->device.lock};
    for (int64_t i = 0; options->rows && i < plan->program.batch; i++)
        options->rows[i] = outputs->item.shape[0];
    sf_mutex_lock(run.lock);
    run.deal = sf_begin_deal(team, sharing->work, sharing->slices);
    sf_mutex_unlock(run.lock);
    sf_thread_pool_run(team->pool, SF_MIN(run.deal.slices, team->count), take_claims, &run);
    sf_mutex_lock(run.lock);
    sf_end_deal(&run.deal);
    sf_mutex_unlock(run.lock);
    for (int i = 0; i < run.event_count; i++)
        options->profile(options->user, &run.events[i]);
    sf_heap_free(&run.heap);
    if (run.status)
        return SF_FAIL(run.status, "%s", run.error);
    return options->progress && options->progress(options->user, 1)
               ? SF_FAIL(SFUMO_CANCELLED, "cancelled")
               : SFUMO_OK;
}

sfumo_status sf_execute_shared(const sfumo_plan *plan, const sf_stack *inputs,
                               const sf_stack *outputs, const sfumo_run_options *options) {
    bool on_host = !options->stream;
    for (int i = -plan->program.input_count; i < plan->program.output_count; i++)
        on_host &= (i < 0 ? inputs[-1 - i] : outputs[i]).item.memory != SFUMO_MEMORY_DEVICE;
    if (!on_host)
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "a list of devices takes only tensors in host memory, and no stream");
    return sf_execute_apart(deal_out, plan, inputs, outputs, options);
}
