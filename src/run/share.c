#include "run/share.h"

static int report_progress(void *user, double done) {
    const sf_share *share = user;
    double whole = share->before + done * share->size;
    return share->options->progress(share->options->user, whole > 1 - 1e-12 ? 1 : whole);
}

static void report_event(void *user, const sfumo_event *event) {
    const sf_share *share = user;
    share->options->profile(share->options->user, event);
}

sfumo_run_options sf_options_for(sf_share *share) {
    const sfumo_run_options *whole = share->options;
    return (sfumo_run_options){whole->progress ? report_progress : NULL,
                               whole->profile ? report_event : NULL, share,
                               .stream = whole->stream};
}
