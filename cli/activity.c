#include "activity.h"

#include "os/terminal.h"

#define LOG_SECONDS 5.0
#define SETTLING_SECONDS 1.0 /* before a run's pace is believed */

static int note_progress(void *user, double done) {
    activity *activity = user;
    double now = sf_now();
    if (done < activity->done) { /* another run has begun */
        activity->run_start = now;
        start_progress(activity->command);
    }
    activity->done = done;
    char text[128];
    sf_format(text, sizeof text, "%s: %s", activity->device, activity->doing);
    if (!activity->command->quiet && sf_is_terminal(stderr)) {
        show_progress(text, done);
    } else if (!activity->command->quiet && now - activity->logged_at > LOG_SECONDS) {
        fprintf(stderr, "%s, %.0f%%\n", text, 100 * done);
        activity->logged_at = now;
    }
    double elapsed = now - activity->run_start;
    return activity->most_seconds && elapsed > SETTLING_SECONDS && done > 0 &&
           elapsed / done > activity->most_seconds;
}

sfumo_run_options start_activity(activity *activity, const char *device, const char *doing) {
    activity->device = device;
    activity->doing = doing;
    activity->done = 0;
    activity->run_start = sf_now();
    activity->logged_at = activity->logged_at ? activity->logged_at : activity->run_start;
    start_progress(activity->command);
    return (sfumo_run_options){.progress = note_progress, .user = activity};
}
