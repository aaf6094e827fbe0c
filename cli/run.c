/* sfumo run, and each stage as a command. Each worker reads, computes and writes whole files. They
 * take turns on the device, so some decode and encode while one computes. */
#include <stdlib.h>
#include <string.h>

#include "api/auto.h"
#include "base/thread_pool.h"
#include "profile.h"
#include "tables.h"

/* Of pictures in memory, unless one file alone needs more. */
#define MOST_BYTES (INT64_C(1) << 30)

enum { MAX_WORKERS = 32 };

typedef struct batch {
    const command *command;
    targets targets;
    sfumo_device *device;
    sfumo_plan *plans[MAX_WORKERS]; /* each kept while its worker's inputs keep their shape */
    int encoder_threads;
    bool shows_progress;

    profile profile;       /* which has only one worker */
    sf_table_file *tables; /* if they are gathered: for each target, one for each output */

    sf_mutex lock;
    sf_condition changed;
    int active, finished, exit_status;
    int64_t held, largest; /* bytes: of all active files, and the most of one so far */
} batch;

typedef struct job {
    batch *batch;
    const target *target;
    sf_job file;
    int64_t held;
} job;

/* A file's size is known only once it is read, so it starts if the largest so far would fit. */
static void wait_for_turn(batch *batch) {
    sf_mutex_lock(&batch->lock);
    while (batch->active && (!batch->largest || (batch->active + 1) * batch->largest > MOST_BYTES))
        sf_condition_wait(&batch->changed, &batch->lock);
    batch->active++;
    sf_mutex_unlock(&batch->lock);
}

static void wait_for_memory(void *user, int64_t bytes) {
    job *job = user;
    batch *batch = job->batch;
    sf_mutex_lock(&batch->lock);
    batch->held -= job->held; /* by the page before */
    batch->largest = SF_MAX(batch->largest, bytes);
    sf_condition_broadcast(&batch->changed);
    while (batch->held && batch->held + bytes > MOST_BYTES)
        sf_condition_wait(&batch->changed, &batch->lock);
    batch->held += job->held = bytes;
    sf_mutex_unlock(&batch->lock);
}

static void finish(job *job, int exit_status) {
    batch *batch = job->batch;
    sf_mutex_lock(&batch->lock);
    batch->active--;
    batch->held -= job->held;
    batch->exit_status = SF_MAX(batch->exit_status, exit_status);
    double done = (double)++batch->finished / batch->targets.count;
    sf_condition_broadcast(&batch->changed);
    sf_mutex_unlock(&batch->lock);
    if (batch->shows_progress && done < 1)
        show_progress(NULL, done, 0);
}

static int on_progress(void *profile, double done) {
    batch *batch = (struct batch *)((char *)profile - offsetof(struct batch, profile));
    sf_mutex_lock(&batch->lock);
    done = (batch->finished + done) / batch->targets.count;
    sf_mutex_unlock(&batch->lock);
    show_progress(NULL, done, 0);
    return 0;
}

static void on_warning(void *user, const char *text) {
    warn(((job *)user)->batch->command, "%s", text);
}

static void on_plan(void *user, const sfumo_plan *plan, double start) {
    batch *batch = ((job *)user)->batch;
    record_since(&batch->profile, "plan for", plan->device->id, start, 0);
    if (batch->command->explain)
        fputs(sfumo_plan_explain(plan), stderr);
}

static void on_time(void *user, const char *work, const char *format, double start, double bytes) {
    record_since(&((job *)user)->batch->profile, work, format, start, bytes);
}

static sfumo_status on_page_name(void *user, int output, const char *path) {
    const job *job = user;
    return protect_from_page(job->batch->command, &job->batch->targets, job->target, path,
                             is_in_folder(&job->batch->targets, job->target, output));
}

static sfumo_status on_table(void *user, int output, const sfumo_tensor *result) {
    const job *job = user;
    const command *command = job->batch->command;
    return !output && drawing_path(command->graph) ? draw_corners(command, &job->file, result)
                                                   : SFUMO_OK;
}

static sfumo_status open_device(batch *batch) {
    const command *command = batch->command;
    return sfumo_device_open(command->device, &command->device_options, &batch->device);
}

static sfumo_status on_need_for_device(void *user, sfumo_device **device) {
    batch *batch = ((job *)user)->batch;
    SF_TRY(open_device(batch));
    *device = batch->device;
    return SFUMO_OK;
}

static const sf_job_hooks hooks = {on_warning,   on_plan,  on_time,           wait_for_memory,
                                   on_page_name, on_table, on_need_for_device};

static sfumo_status make_folders(const job *job) {
    const targets *targets = &job->batch->targets;
    for (int i = 0; i < targets->output_count; i++) {
        const char *path = output_of(job->target, i);
        char folder[PATH_MAX];
        sf_format(folder, sizeof folder, "%.*s", (int)(sf_base_name(path) - path), path);
        sfumo_status status =
            is_in_folder(targets, job->target, i) ? sf_make_folders(folder) : SFUMO_OK;
        if (status)
            return SF_BLAME(status, "%s", folder);
    }
    return SFUMO_OK;
}

/* On standard output, the format is --format's, or else the input's. */
static sfumo_status process_pictures(job *job, FILE *stream) {
    batch *batch = job->batch;
    const command *command = batch->command;
    sf_path name = name_for_format(command, job->target->path);
    if (yields_table(command->graph) ||
        (strcmp(name.text, "-") != 0 && !has_extension(name.text, ".y4m")))
        SF_TRY(sf_format_for_output(command->graph, 0, name.text, &job->file.format));
    SF_TRY(sf_open_job(&job->file, stream));
    SF_TRY(check_content(command, job->target, job->file.reader.format));
    SF_TRY(make_folders(job));
    return sf_run_job(&job->file);
}

/* Only a lone CSV file can be written before the last frame has come. */
static sfumo_status process_video(job *job, FILE *stream) {
    batch *batch = job->batch;
    const command *command = batch->command;
    const target *target = job->target;
    SF_TRY(check_content(command, target, NULL));
    SF_TRY(batch->device ? SFUMO_OK : open_device(batch));
    SF_TRY(make_folders(job));
    video_job video = {command,
                       batch->device,
                       stream,
                       target->input,
                       target->path,
                       target->with,
                       profiling(&batch->profile),
                       batch->shows_progress && batch->targets.count == 1,
                       job->file.tables};
    if (video.tables || !yields_table(command->graph) ||
        (!command->also.count && !is_written_as(command, target->path, ".npy")))
        return run_video(&video);
    sf_table_file own[SF_MAX_PORTS];
    start_tables(command, target, false, video.tables = own);
    sfumo_status status = run_video(&video);
    status = status ? status : write_tables(command, target, own);
    free_tables(command, own);
    return status;
}

static sfumo_status process(job *job, FILE *stream) {
    bool is_video = *job->batch->command->raw || ungetc(getc(stream), stream) == *SF_Y4M_MAGIC;
    return (is_video ? process_video : process_pictures)(job, stream);
}

static void work_on_file(void *context, int64_t index, int worker) {
    batch *batch = context;
    const target *target = &batch->targets.list[index];
    job job = {batch, target};
    job.file = (sf_job){
        batch->command->graph,
        batch->device,
        target->input,
        target->path,
        .is_named_for_user = batch->targets.in_folders,
        .with = target->with,
        .also = target->also,
        .tables = batch->tables ? batch->tables + index * batch->targets.output_count : NULL,
        .options = batch->command->files,
        .stamp = target->stamp,
        .run = profiling(&batch->profile),
        .shares_memory = batch->targets.count > 1,
        .hooks = &hooks,
        .user = &job,
        .plan = batch->plans[worker]};
    job.file.options.encoding.threads = batch->encoder_threads;
    job.file.run.progress = batch->shows_progress ? on_progress : NULL;
    if (job.file.tables)
        start_tables(batch->command, target, true, job.file.tables);
    FILE *stream;
    wait_for_turn(batch);
    sfumo_status status = sf_input_open(job.target->input, &stream);
    if (status) {
        sf_prefix_error("%s", job.target->input);
    } else {
        sf_stamp_outputs(&job.target->stamp);
        status = process(&job, stream);
        sf_stamp_outputs(NULL);
        sf_input_close(stream);
    }
    int exit_status = report(status); /* one bad file does not stop the rest */
    if (status && job.file.tables)    /* some of its pages would pass for all */
        free_tables(batch->command, job.file.tables);
    batch->plans[worker] = job.file.plan;
    sf_reader_close(&job.file.reader);
    finish(&job, batch->targets.count > 1 ? SF_MIN(exit_status, EXIT_FAILED) : exit_status);
}

/* glibc keeps twice as much free memory as the largest block that it has unmapped. Without this, it
 * would return a small file's buffers to the system, and fault them in again for the next. */
static void keep_small_buffers(void) {
    void *volatile block = malloc(4 << 20);
    free(block);
}

static sfumo_status run_batch(batch *batch) {
    const command *command = batch->command;
    targets *targets = &batch->targets;
    SF_TRY(find_targets(command, targets));
    if (!targets->count)
        return SFUMO_OK;
    const bool opens_late = /* so that CUDA starts while the file is read */
        targets->count == 1 && !strncmp(sf_device_name_or_default(command->device), "cuda", 4);
    SF_TRY(opens_late ? SFUMO_OK : open_device(batch));
    if (targets->gathers &&
        !(batch->tables = sf_heap_new(&targets->heap, (size_t)targets->count,
                                      (size_t)targets->output_count * sizeof *batch->tables)))
        return SF_OUT_OF_MEMORY();
    int threads = sf_threads_for(command->device_options.threads);
    bool in_turn = command->profile || command->trace || threads == 1;
    int workers = in_turn ? 1 : SF_MIN(SF_MIN(threads + 1, MAX_WORKERS), targets->count);
    batch->encoder_threads = (int)sf_ceil_div(threads, workers);
    batch->shows_progress = start_progress(command);
    if (targets->count > 1)
        keep_small_buffers();
    sf_thread_pool *pool = sf_thread_pool_create(workers);
    if (!pool)
        return SF_OUT_OF_MEMORY();
    sf_thread_pool_run(pool, targets->count, work_on_file, batch);
    sf_thread_pool_free(pool);
    tell(NULL, NULL);
    SF_TRY(targets->gathers ? write_gathered(command, targets, batch->tables, &batch->exit_status)
                            : SFUMO_OK);
    return finish_profile(&batch->profile);
}

int run_files(const command *command) {
    batch batch = {command, .profile = {command}, .lock = SF_MUTEX_INITIALIZER,
                   .changed = SF_CONDITION_INITIALIZER};
    int exit_status = report(run_batch(&batch));
    for (int i = 0; i < MAX_WORKERS; i++)
        sfumo_plan_free(batch.plans[i]);
    sfumo_device_close(batch.device);
    sf_guard_free(&batch.targets.guard);
    sf_heap_free(&batch.targets.heap);
    sf_heap_free(&batch.profile.heap);
    return SF_MAX(exit_status, SF_MAX(batch.exit_status, batch.targets.exit_status));
}
