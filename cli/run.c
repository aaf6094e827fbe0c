/* sfumo run, and each stage as a command: the device, the workers and the progress of a batch. */
#include <stdlib.h>
#include <string.h>

#include "api/auto.h"
#include "archive.h"
#include "run/team.h"
#include "tables.h"

sfumo_status open_device_for(batch *batch) {
    const command *command = batch->command;
    return sfumo_device_open(command->device, &command->device_options, &batch->device);
}

void show_part_done(batch *batch, double done) {
    sf_mutex_lock(&batch->lock);
    done = (batch->finished + done) / batch->targets.count;
    sf_mutex_unlock(&batch->lock);
    if (batch->shows_progress)
        show_progress(NULL, done);
}

int show_run_done(void *profile, double done) {
    show_part_done((batch *)((char *)profile - offsetof(batch, profile)), done);
    return 0;
}

/* One bad file among several is no wrong usage. */
static void finish(batch *batch, const target *target, int exit_status) {
    if (!exit_status && borrowed_voice.written)
        borrowed_voice.written(target->input, target->path);
    if (batch->targets.count > 1)
        exit_status = SF_MIN(exit_status, EXIT_FAILED);
    sf_mutex_lock(&batch->lock);
    batch->exit_status = SF_MAX(batch->exit_status, exit_status);
    bool is_last = ++batch->finished == batch->targets.count;
    sf_mutex_unlock(&batch->lock);
    if (!is_last)
        show_part_done(batch, 0);
}

/* glibc keeps twice as much free memory as the largest block that it has unmapped. Without this, it
 * would return a small file's buffers to the system, and fault them in again for the next. */
static void keep_small_buffers(void) {
    void *volatile block = malloc(4 << 20);
    free(block);
}

void share_out(batch *batch, int count, sf_task *work, void *context) {
    int threads = sf_threads_for(batch->command->device_options.threads);
    batch->encoder_threads = (int)sf_ceil_div(threads, SF_MIN(batch->workers, count));
    if ((batch->has_many = count > 1)) {
        keep_small_buffers();
        sf_announce_plans(batch->device, count);
    }
    sf_thread_pool_run(batch->pool, count, work, context);
}

static void work_unless_archive(void *context, int64_t index, int worker) {
    batch *batch = context;
    const target *target = &batch->targets.list[index];
    if (!target->is_archive)
        finish(batch, target, work_on_file(batch, target, worker));
}

/* A worker for each thread, and one for each device to wait for. */
static int count_workers(const batch *batch) {
    const command *command = batch->command;
    int threads = sf_threads_for(command->device_options.threads),
        devices = batch->device ? sf_device_count(batch->device) : 1;
    if (command->profile || command->trace || threads * devices == 1)
        return 1;
    int workers = SF_MIN(threads + devices, MAX_WORKERS);
    return batch->targets.has_archives ? workers : SF_MIN(workers, batch->targets.count);
}

/* An archive's pages take all the workers, so archives come last, and one by one. */
static sfumo_status work_on_all(batch *batch) {
    const targets *targets = &batch->targets;
    if (!(batch->pool = sf_thread_pool_create(batch->workers = count_workers(batch))))
        return SF_OUT_OF_MEMORY();
    batch->shows_progress = start_progress(batch->command);
    share_out(batch, targets->count, work_unless_archive, batch);
    for (const target *target = targets->list; target < targets->list + targets->count; target++)
        if (target->is_archive)
            finish(batch, target, work_on_archive(batch, target));
    sf_thread_pool_free(batch->pool);
    tell(NULL, NULL);
    return SFUMO_OK;
}

static sfumo_status explain_shares(const batch *batch) {
    sf_team *team = batch->device ? sf_as_team(batch->device) : NULL;
    if (!team || !batch->command->explain)
        return SFUMO_OK;
    sf_text text = {0};
    sf_describe_shares(team, &text);
    if (!text.failed)
        fputs(text.data, stderr);
    free(text.data);
    return text.failed ? SF_OUT_OF_MEMORY() : SFUMO_OK;
}

static sfumo_status run_batch(batch *batch) {
    const command *command = batch->command;
    targets *targets = &batch->targets;
    SF_TRY(find_targets(command, targets));
    if (!targets->count)
        return SFUMO_OK;
    const bool opens_late = /* so that the GPU starts while the file is read */
        targets->count == 1 && !targets->has_archives &&
        (strstr(sf_device_name_or_default(command->device), "cuda") ||
         strstr(sf_device_name_or_default(command->device), "vulkan"));
    SF_TRY(opens_late ? SFUMO_OK : open_device_for(batch));
    if (targets->gathers &&
        !(batch->tables = sf_heap_new(&targets->heap, (size_t)targets->count,
                                      (size_t)targets->output_count * sizeof *batch->tables)))
        return SF_OUT_OF_MEMORY();
    SF_TRY(work_on_all(batch));
    SF_TRY(explain_shares(batch));
    SF_TRY(targets->gathers ? write_gathered(command, targets, batch->tables, &batch->exit_status)
                            : SFUMO_OK);
    return finish_profile(&batch->profile);
}

int run_files(const command *command) {
    batch batch = {command, .budget = BUDGET_INITIALIZER, .profile = {command},
                   .lock = SF_MUTEX_INITIALIZER};
    int exit_status = report(run_batch(&batch));
    for (int i = 0; i < MAX_WORKERS; i++) {
        sfumo_plan_free(batch.plans[i]);
        sf_fit_spare(&batch.spares[i], 0);
    }
    sfumo_device_close(batch.device);
    sf_guard_free(&batch.targets.guard);
    sf_heap_free(&batch.targets.heap);
    sf_heap_free(&batch.profile.heap);
    return SF_MAX(exit_status, SF_MAX(batch.exit_status, batch.targets.exit_status));
}
