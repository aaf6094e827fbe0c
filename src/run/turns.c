#include "run/turns.h"

#include "os/thread.h"
#include "run/arena.h"

/* In seconds. */
#define POLL 0.05
#define LOAN 0.001

enum { MOST_LOANS = 20 }; /* in a row, so that a busy thread cannot stall the long run */

static bool is_cancelled(const sfumo_run_options *options, double done) {
    return options && options->progress && options->progress(options->user, done);
}

/* Only a run that can be cancelled has to look up from waiting. */
static bool try_turn(sfumo_device *device, bool is_brief, const sfumo_run_options *options) {
    if (!options || !options->progress)
        sf_mutex_lock(&device->lock);
    else if (!sf_mutex_lock_within(&device->lock, POLL))
        return false;
    if (is_brief || !device->is_lent)
        return true;
    sf_mutex_unlock(&device->lock);
    sf_sleep(MOST_LOANS * LOAN);
    return false;
}

sfumo_status sf_take_turn(sfumo_device *device, bool is_brief, const sfumo_run_options *options) {
    device->brief_waiters += is_brief;
    bool has_turn;
    while (!(has_turn = try_turn(device, is_brief, options)) && !is_cancelled(options, 0))
        ;
    device->brief_waiters -= is_brief;
    return has_turn ? SFUMO_OK : SF_FAIL(SFUMO_CANCELLED, "cancelled");
}

void sf_lock_briefly(sfumo_device *device) {
    sf_take_turn(device, true, NULL);
}

/* A call takes the lock several times, so the loan outlasts the wait that began it. */
static void lend(sfumo_device *device) {
    sfumo_tensor arena = device->arena;
    device->arena = (sfumo_tensor){0};
    device->may_lend = false;
    device->is_lent = true;
    sf_mutex_unlock(&device->lock);
    for (int loans = 0, quiet = 0; loans < MOST_LOANS && quiet < 2; loans++) {
        sf_sleep(LOAN);
        quiet = device->brief_waiters ? 0 : quiet + 1;
    }
    sf_mutex_lock(&device->lock);
    sf_release_arena(device);
    device->arena = arena;
    device->is_lent = false;
    device->may_lend = true;
}

void sf_report_within(sf_lookout *lookout, double done) {
    double now = sf_now();
    if (now < lookout->due || lookout->cancelled)
        return;
    if (lookout->due)
        lookout->cancelled = is_cancelled(lookout->options, lookout->start + lookout->share * done);
    lookout->due = now + POLL;
}

sfumo_status sf_report_progress(sfumo_device *device, const sfumo_run_options *options,
                                double done) {
    bool lends = device->may_lend && device->brief_waiters;
    if (!options->progress && !lends)
        return SFUMO_OK;
    SF_TRY(sf_device_finish(device));
    if (lends)
        lend(device);
    return is_cancelled(options, done) ? SF_FAIL(SFUMO_CANCELLED, "cancelled") : SFUMO_OK;
}
