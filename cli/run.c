/* sfumo run, and each stage as a command. Each worker reads, computes and writes whole files. They
 * take turns on the device, so some decode and encode while one computes. */
#include <stdlib.h>
#include <string.h>

#include "base/thread_pool.h"
#include "profile.h"
#include "targets.h"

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

    /* These two have only one worker. */
    profile profile;
    sf_table_file tables[SF_MAX_PORTS]; /* for each output that is one */

    sf_mutex lock;
    sf_condition changed;
    int active, finished, exit_status;
    int64_t held, largest; /* bytes: of all active files, and the most of one so far */
} batch;

typedef struct job {
    batch *batch;
    const target *target;
    sf_job file;
    sf_table_file own[SF_MAX_PORTS]; /* of its pages, unless the batch gathers them */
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
        show_progress(done, 0);
}

static int on_progress(void *profile, double done) {
    batch *batch = (struct batch *)((char *)profile - offsetof(struct batch, profile));
    sf_mutex_lock(&batch->lock);
    done = (batch->finished + done) / batch->targets.count;
    sf_mutex_unlock(&batch->lock);
    show_progress(done, 0);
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
    job *job = user;
    const command *command = job->batch->command;
    sf_table_file *all =
        job->batch->targets.gathers ? &job->batch->tables[output] : &job->own[output];
    char name[PATH_MAX + 32];
    sf_format(name, sizeof name, sf_job_pages(&job->file) > 1 ? "%s[page %d]" : "%s",
              job->target->input, job->file.reader.page + 1);
    if (all->as_array && all->form.kind == SF_TABLE_OF_FINDS && sf_job_pages(&job->file) > 1)
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "%s: an array cannot say which page a row is from: "
                       "write .csv, or pick one with --page N",
                       job->target->path);
    SF_TRY(!output && drawing_path(command->graph) ? draw_corners(command, &job->file, result)
                                                   : SFUMO_OK);
    return sf_add_table_parts(all, &(sf_table_part){name, .values = *result}, 1);
}

static const sf_job_hooks hooks = {on_warning,      on_plan,      on_time,
                                   wait_for_memory, on_page_name, on_table};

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

static void start_tables(const batch *batch, const target *target, bool several,
                         sf_table_file *tables) {
    const command *command = batch->command;
    for (int i = 0; i < batch->targets.output_count; i++)
        tables[i] = (sf_table_file){sf_output_table(command->graph, i),
                                    sf_gives_table(command->graph, i) &&
                                        is_written_as(command, output_of(target, i), ".npy"),
                                    several};
}

/* Frees them all. If one fails, those before it are removed. */
static sfumo_status write_tables(const batch *batch, const target *target, sf_table_file *tables,
                                 bool keeps) {
    sfumo_status status = SFUMO_OK;
    for (int i = 0; i < batch->targets.output_count; i++) {
        const char *path = output_of(target, i);
        if (status || !keeps || !tables[i].count ||
            !(status = sf_write_table_file(&tables[i], path)))
            continue;
        for (int j = 0; j < i; j++)
            if (tables[j].count && !is_stream(output_of(target, j)))
                sf_remove_file(output_of(target, j));
        sf_prefix_error("%s", path);
    }
    for (int i = 0; i < batch->targets.output_count; i++)
        sf_free_table_file(&tables[i]);
    return status;
}

static sfumo_status run_with_tables(job *job) {
    start_tables(job->batch, job->target, sf_job_pages(&job->file) > 1, job->own);
    sfumo_status status = sf_run_job(&job->file);
    double start = sf_now();
    sf_stamp_outputs(&job->target->stamp);
    sfumo_status written = write_tables(job->batch, job->target, job->own, !status);
    if (yields_table(job->batch->command->graph))
        record_since(&job->batch->profile, "encode", "table", start, 0);
    return status ? status : written;
}

/* On standard output, the format is --format's, or else the input's. */
static sfumo_status process_pictures(job *job, FILE *stream) {
    batch *batch = job->batch;
    const command *command = batch->command;
    sf_path name = name_for_format(command, job->target->path);
    if (!yields_table(command->graph) && strcmp(name.text, "-") != 0 &&
        !has_extension(name.text, ".y4m"))
        SF_TRY(sf_format_for(name.text, &job->file.format));
    SF_TRY(sf_open_job(&job->file, stream));
    SF_TRY(check_content(command, job->target, job->file.reader.format));
    SF_TRY(make_folders(job));
    return batch->targets.gathers ? sf_run_job(&job->file) : run_with_tables(job);
}

static sfumo_status process(job *job, FILE *stream) {
    batch *batch = job->batch;
    const char *name = sf_input_name(job->target->input);
    if (*batch->command->raw || ungetc(getc(stream), stream) == *SF_Y4M_MAGIC) {
        SF_TRY(check_content(batch->command, job->target, NULL));
        SF_TRY(make_folders(job));
        sfumo_run_options options = profiling(&batch->profile);
        return run_video(batch->command, batch->device, stream, name, job->target->with,
                         job->target->path, &options,
                         batch->shows_progress && batch->targets.count == 1);
    }
    return process_pictures(job, stream);
}

static void work_on_file(void *context, int64_t index, int worker) {
    batch *batch = context;
    const target *target = &batch->targets.list[index];
    job job = {batch, target};
    job.file = (sf_job){batch->command->graph,
                        batch->device,
                        target->input,
                        target->path,
                        .is_named_for_user = batch->targets.in_folders,
                        .with = target->with,
                        .also = target->also,
                        .options = batch->command->files,
                        .stamp = target->stamp,
                        .run = profiling(&batch->profile),
                        .hooks = &hooks,
                        .user = &job,
                        .plan = batch->plans[worker]};
    job.file.options.encoding.threads = batch->encoder_threads;
    job.file.run.progress = batch->shows_progress ? on_progress : NULL;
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
    batch->plans[worker] = job.file.plan;
    sf_reader_close(&job.file.reader);
    finish(&job, batch->targets.count > 1 ? SF_MIN(exit_status, EXIT_FAILED) : exit_status);
}

/* A table that lacks an input gets no stamp, so that --resume makes it again. */
static sfumo_status write_gathered(batch *batch) {
    bool is_whole = !batch->exit_status && !batch->targets.exit_status;
    bool has_array = false; /* whose rows would not be the inputs' */
    for (int i = 0; i < batch->targets.output_count; i++)
        has_array |= batch->tables[i].as_array;
    sf_stamp_outputs(is_whole ? &batch->targets.list->stamp : NULL);
    sfumo_status status =
        write_tables(batch, batch->targets.list, batch->tables, is_whole || !has_array);
    sf_stamp_outputs(NULL);
    return status;
}

static sfumo_status run_batch(batch *batch) {
    const command *command = batch->command;
    targets *targets = &batch->targets;
    SF_TRY(find_targets(command, targets));
    if (!targets->count)
        return SFUMO_OK;
    SF_TRY(sfumo_device_open(command->device, &command->device_options, &batch->device));
    if (targets->gathers)
        start_tables(batch, targets->list, true, batch->tables);
    int threads = batch->device->options.threads;
    bool in_turn = targets->gathers || command->profile || command->trace || threads == 1;
    int workers = in_turn ? 1 : SF_MIN(SF_MIN(threads + 1, MAX_WORKERS), targets->count);
    batch->encoder_threads = (int)sf_ceil_div(threads, workers);
    batch->shows_progress = start_progress(command);
    sf_thread_pool *pool = sf_thread_pool_create(workers);
    if (!pool)
        return SF_OUT_OF_MEMORY();
    sf_thread_pool_run(pool, targets->count, work_on_file, batch);
    sf_thread_pool_free(pool);
    tell(NULL, NULL);
    SF_TRY(targets->gathers ? write_gathered(batch) : SFUMO_OK);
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
