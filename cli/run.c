/* sfumo run, and each stage as a command: the device, the workers and the progress of a batch. */
#include <stdlib.h>
#include <string.h>

#include "api/auto.h"
#include "base/thread_pool.h"
#include "batch.h"
#include "run/team.h"
#include "tables.h"

sfumo_status open_device(batch *batch) {
    const command *command = batch->command;
    return sfumo_device_open(command->device, &command->device_options, &batch->device);
}

/* One bad file among several is no wrong usage. */
void note_done(batch *batch, double share, int exit_status) {
    if (batch->targets.count > 1)
        exit_status = SF_MIN(exit_status, EXIT_FAILED);
    sf_mutex_lock(&batch->lock);
    batch->exit_status = SF_MAX(batch->exit_status, exit_status);
    double done = (batch->done += share) / batch->targets.count;
    sf_mutex_unlock(&batch->lock);
    if (batch->shows_progress && done < 1)
        show_progress(NULL, done, 0);
}

int show_share_done(void *profile, double done) {
    batch *batch = (struct batch *)((char *)profile - offsetof(struct batch, profile));
    sf_mutex_lock(&batch->lock);
    done = (batch->done + done) / batch->targets.count;
    sf_mutex_unlock(&batch->lock);
    show_progress(NULL, done, 0);
    return 0;
}

static void work_on_target(void *context, int64_t index, int worker) {
    batch *batch = context;
    const target *target = &batch->targets.list[index];
    int exit_status = work_on_file(batch, target, worker);
    if (!exit_status && borrowed_voice.written)
        borrowed_voice.written(target->input, target->path);
    note_done(batch, 1, exit_status);
}

/* glibc keeps twice as much free memory as the largest block that it has unmapped. Without this, it
 * would return a small file's buffers to the system, and fault them in again for the next. */
static void keep_small_buffers(void) {
    void *volatile block = malloc(4 << 20);
    free(block);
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
    const bool opens_late = /* so that CUDA starts while the file is read */
        targets->count == 1 && strstr(sf_device_name_or_default(command->device), "cuda");
    SF_TRY(opens_late ? SFUMO_OK : open_device(batch));
    if (targets->gathers &&
        !(batch->tables = sf_heap_new(&targets->heap, (size_t)targets->count,
                                      (size_t)targets->output_count * sizeof *batch->tables)))
        return SF_OUT_OF_MEMORY();
    int threads = sf_threads_for(command->device_options.threads);
    int devices = batch->device ? sf_device_count(batch->device) : 1;
    bool in_turn = command->profile || command->trace || threads * devices == 1;
    int workers = in_turn ? 1 : SF_MIN(SF_MIN(threads + devices, MAX_WORKERS), targets->count);
    batch->encoder_threads = (int)sf_ceil_div(threads, workers);
    batch->shows_progress = start_progress(command);
    if (targets->count > 1) {
        keep_small_buffers();
        sf_announce_plans(batch->device, targets->count);
    }
    sf_thread_pool *pool = sf_thread_pool_create(workers);
    if (!pool)
        return SF_OUT_OF_MEMORY();
    sf_thread_pool_run(pool, targets->count, work_on_target, batch);
    sf_thread_pool_free(pool);
    tell(NULL, NULL);
    SF_TRY(explain_shares(batch));
    SF_TRY(targets->gathers ? write_gathered(command, targets, batch->tables, &batch->exit_status)
                            : SFUMO_OK);
    return finish_profile(&batch->profile);
}

int run_files(const command *command) {
    batch batch = {command, .budget = BUDGET_INITIALIZER, .profile = {command},
                   .lock = SF_MUTEX_INITIALIZER};
    int exit_status = report(run_batch(&batch));
    for (int i = 0; i < MAX_WORKERS; i++)
        sfumo_plan_free(batch.plans[i]);
    sfumo_device_close(batch.device);
    sf_guard_free(&batch.targets.guard);
    sf_heap_free(&batch.targets.heap);
    sf_heap_free(&batch.profile.heap);
    return SF_MAX(exit_status, SF_MAX(batch.exit_status, batch.targets.exit_status));
}
