/* sfumo run, and each stage as a command. Each worker reads, computes and writes whole files. They
 * take turns on the device, so some decode and encode while one computes. */
#include <stdlib.h>
#include <string.h>

#include "base/pool.h"
#include "core/levels.h"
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
    sf_encoding encoding;
    bool shows_progress;

    /* These two have only one worker. */
    profile profile;
    table table;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    int active, finished, exit_status;
    int64_t held, largest; /* bytes: of all active files, and the most of one so far */
} batch;

typedef struct job {
    batch *batch;
    const target *target;
    sfumo_plan **plan;
    const sf_format_info *format; /* of the output; NULL for a table */
    sf_image input, result;
    bool from_picture; /* rather than from an array */
    int64_t held;
} job;

/* A file's size is known only once it is read, so it starts if the largest so far would fit. */
static void wait_for_turn(batch *batch) {
    pthread_mutex_lock(&batch->lock);
    while (batch->active && (!batch->largest || (batch->active + 1) * batch->largest > MOST_BYTES))
        pthread_cond_wait(&batch->changed, &batch->lock);
    batch->active++;
    pthread_mutex_unlock(&batch->lock);
}

static void wait_for_memory(job *job, int64_t bytes) {
    batch *batch = job->batch;
    pthread_mutex_lock(&batch->lock);
    batch->largest = SF_MAX(batch->largest, bytes);
    pthread_cond_broadcast(&batch->changed);
    while (batch->held && batch->held + bytes > MOST_BYTES)
        pthread_cond_wait(&batch->changed, &batch->lock);
    batch->held += job->held = bytes;
    pthread_mutex_unlock(&batch->lock);
}

static void finish(job *job, int exit_status) {
    batch *batch = job->batch;
    pthread_mutex_lock(&batch->lock);
    batch->active--;
    batch->held -= job->held;
    batch->exit_status = SF_MAX(batch->exit_status, exit_status);
    double done = (double)++batch->finished / batch->targets.count;
    pthread_cond_broadcast(&batch->changed);
    pthread_mutex_unlock(&batch->lock);
    if (batch->shows_progress && done < 1)
        show_progress(done, 0);
}

static int on_progress(void *profile, double done) {
    batch *batch = (struct batch *)((char *)profile - offsetof(struct batch, profile));
    pthread_mutex_lock(&batch->lock);
    done = (batch->finished + done) / batch->targets.count;
    pthread_mutex_unlock(&batch->lock);
    show_progress(done, 0);
    return 0;
}

static bool is_for_pictures(const sf_format_info *format) {
    return format && format->holds != SF_HOLDS_ANY_ARRAY;
}

static sfumo_status make_plan(job *job) {
    batch *batch = job->batch;
    sfumo_plan *old = *job->plan;
    sfumo_graph *graph = batch->command->graph;
    sf_usage usage = {job->input.meaning, .from_picture = job->from_picture,
                      .between_pictures = job->from_picture && is_for_pictures(job->format)};
    sf_study_input(graph, &job->input.pixels, &usage);
    /* Until auto has started a GPU, each file counts towards that. */
    bool settled = old && (old->device == batch->device || sf_has_own_memory(old->device));
    if (settled && sf_same_shape(&job->input.pixels, &old->program.input->tensor) &&
        sf_same_usage(&old->program.usage, &usage))
        return SFUMO_OK;
    double start = sf_now();
    sfumo_plan_free(old);
    SF_TRY(sf_plan_create(batch->device, graph, (sf_part){0, graph->stage_count},
                          &job->input.pixels, &usage, job->plan));
    record_since(&batch->profile, "plan for", (*job->plan)->device->id, start, 0);
    if (batch->command->explain)
        fputs(sfumo_plan_explain(*job->plan), stderr);
    return SFUMO_OK;
}

static sfumo_status compute(job *job) {
    sfumo_status status = make_plan(job);
    if (status)
        return SF_BLAME(status, "%s", sf_input_name(job->target->input));
    job->result = (sf_image){sfumo_plan_output(*job->plan), job->input.metadata};
    if (job->format && (status = sf_check_format(job->format, &job->result, &(sf_loss){0})))
        return SF_BLAME(status, "%s", job->target->path);
    wait_for_memory(job, sf_packed_size(&job->input.pixels) + sf_packed_size(&job->result.pixels));
    sfumo_run_options options = profiling(&job->batch->profile);
    options.progress = job->batch->shows_progress ? on_progress : NULL;
    status = run_to_new(*job->plan, &job->input.pixels, &options, &job->result.pixels);
    return status ? SF_BLAME(status, "%s", sf_input_name(job->target->input)) : SFUMO_OK;
}

static sfumo_status make_folder_for(const batch *batch, const char *path) {
    char folder[PATH_MAX];
    sf_format(folder, sizeof folder, "%.*s", (int)(sf_base_name(path) - path), path);
    sfumo_status status = batch->targets.in_folders ? sf_make_folders(folder) : SFUMO_OK;
    return status ? SF_BLAME(status, "%s", folder) : SFUMO_OK;
}

static sfumo_status write_result(job *job) {
    batch *batch = job->batch;
    const command *command = batch->command;
    const char *path = job->target->path;
    const sfumo_tensor *result = &job->result.pixels;
    if (drawing_path(command->graph))
        SF_TRY(draw_corners(command, batch->device, &job->input, result));
    if (batch->targets.gathers)
        return add_to_table(&batch->table, job->target->input, result);
    SF_TRY(make_folder_for(batch, path));
    double start = sf_now();
    if (job->format) {
        SF_TRY(save_image(command, path, job->format, &job->result, &batch->encoding));
    } else {
        table alone = start_table(command->graph, is_written_as(command, path, ".npy"), false);
        sfumo_status status = add_to_table(&alone, job->target->input, result);
        sfumo_status written = write_table(&alone, path);
        SF_TRY(status ? status : written);
    }
    record_since(&batch->profile, "encode", job->format ? job->format->name : "table", start,
                 (double)sf_packed_size(result));
    return SFUMO_OK;
}

/* On standard output, the format is --format's, or else the input's. */
static sfumo_status choose_format(job *job) {
    const command *command = job->batch->command;
    sf_path name = name_for_format(command, job->target->path);
    if (yields_table(command->graph))
        job->format = NULL;
    else if (strcmp(name.text, "-") != 0)
        return sf_format_for(name.text, &job->format);
    return SFUMO_OK;
}

static sfumo_status process(job *job, FILE *stream) {
    batch *batch = job->batch;
    const char *name = sf_input_name(job->target->input);
    if (*batch->command->raw || ungetc(getc(stream), stream) == *SF_Y4M_MAGIC) {
        SF_TRY(check_content(batch->command, job->target, NULL));
        SF_TRY(make_folder_for(batch, job->target->path));
        sfumo_run_options options = profiling(&batch->profile);
        return run_video(batch->command, batch->device, stream, name, job->target->path, &options,
                         batch->shows_progress && batch->targets.count == 1);
    }
    double start = sf_now();
    sfumo_status status = sf_read_image_from(stream, &job->input, &job->format);
    if (status)
        return SF_BLAME(status, "%s", name);
    record_since(&batch->profile, "decode", job->format->name, start,
                 (double)sf_packed_size(&job->input.pixels));
    SF_TRY(check_content(batch->command, job->target, job->format));
    job->from_picture = is_for_pictures(job->format);
    SF_TRY(choose_format(job));
    SF_TRY(compute(job));
    SF_TRY(write_result(job));
    if (job->input.further_frames > 0)
        warn(batch->command, "%s: only the first of its %lld frames is kept", name,
             (long long)job->input.further_frames + 1);
    return SFUMO_OK;
}

static void work_on_file(void *context, int64_t index, int worker) {
    batch *batch = context;
    job job = {batch, &batch->targets.list[index], &batch->plans[worker]};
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
    free(job.result.pixels.data);
    sf_free_image(&job.input);
    int exit_status = report(status); /* one bad file does not stop the rest */
    finish(&job, batch->targets.count > 1 ? SF_MIN(exit_status, EXIT_FAILED) : exit_status);
}

/* A table that lacks an input gets no stamp, so that --resume makes it again. */
static sfumo_status write_gathered(batch *batch) {
    bool is_whole = !batch->exit_status && !batch->targets.exit_status;
    if (!is_whole && batch->table.as_array) /* its rows would not be the inputs' */
        batch->table.values.rank = -1;
    sf_stamp_outputs(is_whole ? &batch->targets.list->stamp : NULL);
    sfumo_status status = write_table(&batch->table, batch->targets.list->path);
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
        batch->table =
            start_table(command->graph, is_written_as(command, targets->list->path, ".npy"), true);
    int threads = batch->device->options.threads;
    bool in_turn = targets->gathers || command->profile || command->trace || threads == 1;
    int workers = in_turn ? 1 : SF_MIN(SF_MIN(threads + 1, MAX_WORKERS), targets->count);
    batch->encoding = command->encoding;
    batch->encoding.threads = (int)sf_ceil_div(threads, workers);
    batch->shows_progress = start_progress(command);
    sf_pool *pool = sf_pool_create(workers);
    if (!pool)
        return SF_OUT_OF_MEMORY();
    sf_pool_run(pool, targets->count, work_on_file, batch);
    sf_pool_free(pool);
    tell(NULL, NULL);
    SF_TRY(targets->gathers ? write_gathered(batch) : SFUMO_OK);
    return finish_profile(&batch->profile);
}

int run_files(const command *command) {
    batch batch = {command, .profile = {command}, .lock = PTHREAD_MUTEX_INITIALIZER,
                   .changed = PTHREAD_COND_INITIALIZER};
    int exit_status = report(run_batch(&batch));
    for (int i = 0; i < MAX_WORKERS; i++)
        sfumo_plan_free(batch.plans[i]);
    sfumo_device_close(batch.device);
    sf_region_free(&batch.targets.region);
    sf_region_free(&batch.profile.region);
    return SF_MAX(exit_status, SF_MAX(batch.exit_status, batch.targets.exit_status));
}
