/* The work on one file of a run: pictures or video. */
#include <string.h>

#include "batch.h"
#include "tables.h"
#include "video.h"

static void on_warning(void *user, const char *text) {
    warn(((task *)user)->batch->command, "%s", text);
}

static void on_plan(void *user, const sfumo_plan *plan, double start) {
    batch *batch = ((task *)user)->batch;
    record_since(&batch->profile, "plan for", plan->device->id, start, 0);
    if (batch->command->explain)
        fputs(sfumo_plan_explain(plan), stderr);
}

static void on_time(void *user, const char *work, const char *format, double start, double bytes) {
    record_since(&((task *)user)->batch->profile, work, format, start, bytes);
}

static void on_need_for_memory(void *user, int64_t bytes, int64_t encoder_bytes) {
    task *task = user;
    draw_on_budget(&task->batch->budget, &task->held, bytes, encoder_bytes);
}

static sfumo_status on_page_name(void *user, int output, const char *path) {
    const task *task = user;
    return protect_from_page(task->batch->command, &task->batch->targets, task->target, path,
                             is_in_folder(&task->batch->targets, task->target, output));
}

static sfumo_status on_table(void *user, int output, const sfumo_tensor *result) {
    const task *task = user;
    const command *command = task->batch->command;
    return !output && drawing_path(command->graph) ? draw_corners(command, &task->file, result)
                                                   : SFUMO_OK;
}

static sfumo_status on_need_for_device(void *user, sfumo_device **device) {
    batch *batch = ((task *)user)->batch;
    SF_TRY(open_device_for(batch));
    *device = batch->device;
    return SFUMO_OK;
}

static sfumo_status on_need_for_folders(void *user) {
    const task *task = user;
    return make_folders(&task->batch->targets, task->target);
}

static const sf_job_hooks hooks = {on_warning,
                                   on_plan,
                                   on_time,
                                   on_need_for_memory,
                                   on_page_name,
                                   on_table,
                                   on_need_for_device,
                                   on_need_for_folders};

/* On standard output, the format is --format's, or else the input's. */
static sfumo_status process_pictures(task *task, FILE *stream) {
    batch *batch = task->batch;
    const command *command = batch->command;
    sf_path name = name_for_format(command, task->target->path);
    if (yields_table(command->graph) ||
        (strcmp(name.text, "-") != 0 && !is_video_output(name.text)))
        SF_TRY(sf_format_for_output(command->graph, 0, name.text, &task->file.format));
    SF_TRY(sf_open_job(&task->file, stream));
    SF_TRY(check_content(command, task->target, task->file.reader.format));
    return sf_run_job(&task->file);
}

/* Only a lone CSV file can be written before the last frame has come. */
static sfumo_status process_video(task *task, FILE *stream) {
    batch *batch = task->batch;
    const command *command = batch->command;
    const target *target = task->target;
    SF_TRY(check_content(command, target, NULL));
    SF_TRY(batch->device ? SFUMO_OK : open_device_for(batch));
    SF_TRY(on_need_for_folders(task));
    video_job video = {command,
                       batch->device,
                       stream,
                       target->input,
                       target->path,
                       target->with,
                       profiling(&batch->profile),
                       batch->shows_progress,
                       task->file.tables};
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

static sfumo_status process(task *task, FILE *stream) {
    bool is_video = *task->batch->command->raw ||
                    is_video_input(task->target->input, stream, task->target->path);
    return (is_video ? process_video : process_pictures)(task, stream);
}

void begin_task(task *task, batch *batch, const target *target, int worker) {
    *task = (struct task){batch, target, worker};
    task->file = (sf_job){batch->command->graph,
                          batch->device,
                          target->input,
                          target->path,
                          .is_named_for_user = batch->targets.in_folders,
                          .with = target->with,
                          .also = target->also,
                          .options = batch->command->files,
                          .stamp = target->stamp,
                          .run = profiling(&batch->profile),
                          .shares_memory = batch->has_many,
                          .hooks = &hooks,
                          .user = task,
                          .plan = batch->plans[worker],
                          .spare = batch->has_many ? &batch->spares[worker] : NULL};
    task->file.options.encoding.threads = batch->encoder_threads;
    task->file.run.progress = batch->shows_progress ? show_run_done : NULL;
    enter_budget(&batch->budget);
}

void end_task(task *task) {
    batch *batch = task->batch;
    batch->plans[task->worker] = task->file.plan;
    if (!fits_budget(&batch->budget, batch->workers))
        sf_fit_spare(&batch->spares[task->worker], 0);
    sf_reader_close(&task->file.reader);
    leave_budget(&batch->budget, task->held);
}

int work_on_file(batch *batch, const target *target, int worker) {
    task task;
    begin_task(&task, batch, target, worker);
    if (batch->tables) {
        task.file.tables =
            batch->tables + (target - batch->targets.list) * batch->targets.output_count;
        start_tables(batch->command, target, true, task.file.tables);
    }
    FILE *stream;
    sfumo_status status = sf_input_open(target->input, &stream);
    if (status) {
        sf_prefix_error("%s", target->input);
    } else {
        sf_stamp_outputs(&target->stamp);
        status = process(&task, stream);
        sf_stamp_outputs(NULL);
        sf_input_close(stream);
    }
    int exit_status = report(status);
    if (status && task.file.tables) /* some of its pages would pass for all */
        free_tables(batch->command, task.file.tables);
    end_task(&task);
    return exit_status;
}
