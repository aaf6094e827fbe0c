/* sfumo run, and each stage as a command. Each worker reads, computes and writes whole files. They
 * take turns on the device, so some decode and encode while one computes. */
#include <stdlib.h>
#include <string.h>

#include "base/pool.h"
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
    predictions predictions;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    int active, finished, exit_status;
    int64_t held, largest; /* bytes: of all active files, and the most of one so far */
} batch;

typedef struct job {
    batch *batch;
    const target *target;
    sfumo_plan **plan;
    const sf_format_info *format; /* of the output; NULL for CSV */
    sf_image input, result;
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

static sfumo_status make_plan(job *job) {
    batch *batch = job->batch;
    sfumo_plan *old = *job->plan;
    /* Until auto has started a GPU, each file counts towards that. */
    bool settled = old && (old->device == batch->device || sf_has_own_memory(old->device));
    if (settled && sf_same_shape(&job->input.pixels, &old->program.input->tensor) &&
        old->program.usage.meaning.opaque == job->input.meaning.opaque)
        return SFUMO_OK;
    double start = sf_now();
    sfumo_plan_free(old);
    sfumo_graph *graph = batch->command->graph;
    SF_TRY(sf_plan_create(batch->device, graph, (sf_part){0, graph->stage_count},
                          &job->input.pixels, &(sf_usage){job->input.meaning}, job->plan));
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
    if (batch->predictions.name)
        return add_prediction(&batch->predictions, job->target->input, result);
    SF_TRY(make_folder_for(batch, path));
    if (infers(command->graph)) {
        predictions alone = start_predictions(command->graph, job->format);
        sfumo_status status = add_prediction(&alone, job->target->input, result),
                     written = write_predictions(&alone, path);
        return status ? status : written;
    }
    double start = sf_now();
    SF_TRY(job->format ? save_image(command, path, job->format, &job->result, &batch->encoding)
                       : write_corners(path, result));
    record_since(&batch->profile, "encode", job->format ? job->format->name : "CSV", start,
                 (double)sf_packed_size(result));
    return SFUMO_OK;
}

/* On standard output, the format is --format's, or else the input's. */
static sfumo_status choose_format(job *job) {
    const command *command = job->batch->command;
    const char *path = job->target->path;
    char named[64];
    if (!strcmp(path, "-") && command->format) {
        sf_format(named, sizeof named, "-.%s", command->format);
        path = named;
    }
    if (yields_table(command->graph) && !has_extension(path, ".npy"))
        job->format = NULL;
    else if (has_extension(path, ".y4m"))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "%s: only a Y4M input is written as Y4M", path);
    else if (strcmp(path, "-") != 0)
        return sf_format_for(path, &job->format);
    return SFUMO_OK;
}

static sfumo_status process(job *job, FILE *stream) {
    batch *batch = job->batch;
    const char *name = sf_input_name(job->target->input);
    if (*batch->command->raw || ungetc(getc(stream), stream) == *SF_Y4M_MAGIC) {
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
        status = process(&job, stream);
        sf_input_close(stream);
    }
    free(job.result.pixels.data);
    sf_free_image(&job.input);
    int exit_status = report(status); /* one bad file does not stop the rest */
    finish(&job, batch->targets.count > 1 ? SF_MIN(exit_status, EXIT_FAILED) : exit_status);
}

static sfumo_status run_batch(batch *batch) {
    const command *command = batch->command;
    targets *targets = &batch->targets;
    SF_TRY(find_targets(command, targets));
    if (!targets->count)
        return SFUMO_OK;
    SF_TRY(sfumo_device_open(command->device, &command->device_options, &batch->device));
    if (infers(command->graph) && !targets->in_folders)
        batch->predictions =
            start_predictions(command->graph, has_extension(targets->list->path, ".npy"));
    int threads = batch->device->options.threads;
    bool in_turn = batch->predictions.name || command->profile || command->trace || threads == 1;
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
    if (batch->exit_status && batch->predictions.as_array) /* its rows would not be the inputs' */
        batch->predictions.values.rank = -1;
    sfumo_status status = batch->predictions.name
                              ? write_predictions(&batch->predictions, targets->list->path)
                              : SFUMO_OK;
    return status ? status : finish_profile(&batch->profile);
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
