/* Taking turns on a device. A long run holds the lock, but lends the device to brief calls that
 * wait for it. Its arena is put aside meanwhile, so it goes on where it was. */
#pragma once

#include "run/device.h"

/* Takes the lock for work that is soon done, and that needs little memory. */
void sf_lock_briefly(sfumo_device *device);

/* Takes the lock, and calls any progress callback with 0 while it waits. Fails only if that
 * cancels. `options` may be NULL. */
sfumo_status sf_take_turn(sfumo_device *device, bool is_brief, const sfumo_run_options *options);

/* Lets a run be cancelled within a launch on the host, which is its part `share` from `start` on.
 */
typedef struct sf_lookout {
    const sfumo_run_options *options;
    double start, share;
    double due; /* the time of the next report; 0 before the first look */
    _Atomic bool cancelled;
} sf_lookout;

/* Reports now and then that a fraction of the launch is `done`. Only for the caller's thread. */
void sf_report_within(sf_lookout *lookout, double done);

static inline bool sf_must_stop(const sf_launch *launch, bool is_caller, double done) {
    if (launch->lookout && is_caller)
        sf_report_within(launch->lookout, done);
    return launch->lookout && launch->lookout->cancelled;
}

/* A point at which a run may stop or lend the device. With a progress callback, it first waits for
 * the device to catch up. */
sfumo_status sf_report_progress(sfumo_device *device, const sfumo_run_options *options,
                                double done);
