#include "job/early_read.h"

#include <string.h>

#include "base/text.h"
#include "os/limits.h"

/* Of a page. A plan that is refused has waited for it, and has taken its memory. */
enum { LEAST_BYTES = 1 << 20, MOST_BYTES = 256 << 20 };

static void *read_page(void *argument) {
    sf_early_read *read = argument;
    if ((read->status = sf_read_page(&read->job->reader)))
        sf_format(read->error, sizeof read->error, "%s", sfumo_error());
    return NULL;
}

/* A profile times one thing after another, and a pipe may never end. */
static bool may_gain(const sf_job *job) {
    const int64_t bytes = sf_packed_size(job->inputs);
    const bool may_start_gpu =
        !job->device || (job->device->backend->choose && job->device->options.threads > 1);
    return may_start_gpu && !job->inputs->data && bytes >= LEAST_BYTES && bytes <= MOST_BYTES &&
           !job->run.profile && strcmp(job->input, "-") != 0 &&
           sf_stat(job->input).kind == SF_REGULAR_FILE && !sf_check_memory((double)bytes);
}

void sf_start_early_read(sf_early_read *read, sf_job *job) {
    read->job = job;
    if (!may_gain(job) || !sf_thread_start(&read->thread, read_page, read))
        read->job = NULL;
}

sfumo_status sf_end_early_read(sf_early_read *read, sfumo_status meanwhile) {
    if (!read->job)
        return meanwhile;
    sf_thread_join(read->thread);
    read->job->inputs[0] = read->job->reader.image.pixels;
    return meanwhile || !read->status ? meanwhile : SF_FAIL(read->status, "%s", read->error);
}
