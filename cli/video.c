/* Y4M and raw RGB streams. Each worker carries whole frames: they take turns to read, to compute
 * and to write, and convert colours in parallel. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/copy.h"
#include "os/pipe.h"
#include "route.h"
#include "targets.h"

#define MOST_BYTES (INT64_C(1) << 30) /* of all the workers' frames */

enum { MAX_WORKERS = 12, LIKELY_FRAMES = 500 };

typedef struct video {
    const video_job *job;
    const command *command;
    const sfumo_run_options *options;
    sfumo_plan *plan;
    FILE *in, *out;
    bool raw, gives_tables, gives_pages;
    sf_csv csv;  /* of a table that is written as it comes */
    route route; /* raw frames use only its plan and inputs */
    sf_further_inputs stills;
    sfumo_tensor picture, result;
    int64_t in_bytes, out_bytes, file_bytes; /* of a frame; and of the input, if that is known */

    sf_mutex reading, writing;
    sf_condition written;
    int64_t frames_read, frames_written;
    bool ended;
    _Atomic sfumo_status status; /* of the first frame that failed */
    char error[SF_ERROR_SIZE];
} video;

static sfumo_status read_frame(video *video, frame *frame) {
    sf_mutex_lock(&video->reading);
    bool found = !video->ended && !video->status;
    sfumo_status status = SFUMO_OK;
    if (found && video->raw)
        found = ungetc(getc(video->in), video->in) != EOF;
    else if (found)
        status = sf_read_y4m_marker(video->in, &found);
    void *bytes = video->raw ? frame->picture.data : frame->in_planes;
    if (found && !status &&
        fread(bytes, 1, (size_t)video->in_bytes, video->in) < (size_t)video->in_bytes)
        status = SF_FAIL(SFUMO_BAD_DATA, "it is truncated");
    if (!video->ended && ferror(video->in))
        found = true, status = SF_FAIL(SFUMO_IO_ERROR, "cannot read: %s", strerror(errno));
    frame->number = found ? video->frames_read++ : -1;
    video->ended |= !found || status;
    sf_mutex_unlock(&video->reading);
    return status;
}

static sfumo_status compute(const video *video, frame *frame) {
    if (video->gives_tables)
        return find_tables(&video->route, frame, video->options);
    if (video->gives_pages &&
        !(frame->out_planes = sf_fresh_pages(frame->out_planes, (size_t)video->out_bytes)))
        return SF_OUT_OF_MEMORY();
    if (!video->raw)
        return follow_route(&video->route, frame, video->options);
    SF_TRY(run_frame(&video->route, frame, video->options));
    if (frame->out_planes) {
        sfumo_tensor result = frame->result;
        if (sf_channels(&result) == 1)
            result.rank = 3, result.shape[2] = 3, result.strides[2] = 0;
        sfumo_tensor rgb = sf_packed(&result);
        rgb.data = frame->out_planes;
        sf_copy_host(&result, &rgb);
    }
    return SFUMO_OK;
}

static sfumo_status put_tables(const video *video, const frame *frame) {
    for (int i = 0; i < video->plan->program.output_count; i++) {
        sf_table_part part = {video->job->input, frame->number + 1, frame->tables[i]};
        SF_TRY(video->out ? sf_write_csv_rows(video->out, &video->csv, &part)
                          : sf_add_table_parts(&video->job->tables[i], &part, 1));
    }
    return SFUMO_OK;
}

static sfumo_status put_picture(const video *video, const frame *frame) {
    fputs(video->raw ? "" : "FRAME\n", video->out);
    if (video->gives_pages)
        sf_give_pages(video->out, frame->out_planes, (size_t)video->out_bytes);
    else
        fwrite(frame->out_planes ? frame->out_planes : frame->result.data, 1,
               (size_t)video->out_bytes, video->out);
    return SFUMO_OK;
}

/* Frames before a failure are still written, in order. */
static void write_frame(video *video, const frame *frame, sfumo_status status) {
    sf_mutex_lock(&video->writing);
    while (video->frames_written < frame->number)
        sf_condition_wait(&video->written, &video->writing);
    if (!status && !video->status) {
        status = (video->gives_tables ? put_tables : put_picture)(video, frame);
        if (video->out && (fflush(video->out) || ferror(video->out)))
            status = SF_FAIL(SFUMO_IO_ERROR, "cannot write: %s", strerror(errno));
    }
    if (status && !video->status) {
        sf_format(video->error, sizeof video->error, "frame %lld: %s", (long long)frame->number + 1,
                  sfumo_error());
        video->status = status;
    }
    int64_t done = ++video->frames_written;
    sf_condition_broadcast(&video->written);
    sf_mutex_unlock(&video->writing);
    if (video->job->shows_progress)
        show_progress(NULL,
                      video->file_bytes
                          ? (double)done * (double)video->in_bytes / (double)video->file_bytes
                          : 0,
                      done);
}

static void carry_frames(void *context, int64_t index, int worker) {
    (void)worker;
    video *video = context;
    sfumo_device *device = video->plan->device;
    frame frame = {.picture = video->picture, .result = video->result};
    sfumo_status ready = sfumo_allocate(device, SFUMO_MEMORY_PINNED, &frame.picture);
    if (!ready && !video->gives_tables)
        ready = sfumo_allocate(device, SFUMO_MEMORY_PINNED, &frame.result);
    bool has_planes = !video->gives_tables &&
                      (!video->raw || video->gives_pages || sf_channels(&frame.result) == 1);
    if (!ready &&
        ((!video->raw && !(frame.in_planes = sf_allocate_pages((size_t)video->in_bytes))) ||
         (has_planes && !(frame.out_planes = sf_fresh_pages(NULL, (size_t)video->out_bytes)))))
        ready = SF_OUT_OF_MEMORY();
    if (ready && !index) { /* the others are only help */
        sf_mutex_lock(&video->writing);
        sf_format(video->error, sizeof video->error, "%s", sfumo_error());
        video->status = ready;
        sf_mutex_unlock(&video->writing);
    }
    while (!ready) {
        sfumo_status status = read_frame(video, &frame);
        if (frame.number < 0)
            break;
        write_frame(video, &frame, status ? status : compute(video, &frame));
        sf_free_results(frame.tables);
    }
    sfumo_release(device, &frame.picture);
    sfumo_release(device, &frame.result);
    free(frame.in_planes);
    sf_drop_pages(frame.out_planes, (size_t)video->out_bytes);
}

static sfumo_status read_header(video *video) {
    const command *command = video->command;
    sf_y4m *from = &video->route.from;
    if (video->raw) {
        video->picture = sfumo_picture(NULL, SFUMO_U8, command->raw[0], command->raw[1], 3, 0);
        video->in_bytes = sf_packed_size(&video->picture);
    } else {
        SF_TRY(sf_read_y4m_header(video->in, from));
        from->matrix = command->matrix ? command->matrix : sf_assumed_matrix(from);
        from->states_range |= command->range != RANGE_AS_STATED;
        from->full_range = command->range ? command->range == RANGE_FULL : from->full_range;
        video->picture = sf_y4m_picture(from);
        video->in_bytes = sf_y4m_frame_bytes(from);
    }
    SF_TRY(sf_check_pixels(sf_width(&video->picture), sf_height(&video->picture)));
    sf_file_info file = sf_stat_stream(video->in);
    video->file_bytes = file.kind == SF_REGULAR_FILE ? (int64_t)file.identity.size : 0;
    if (video->file_bytes && video->file_bytes > sf_tell(video->in) &&
        video->file_bytes < video->in_bytes)
        return SF_FAIL(SFUMO_BAD_DATA, "frame 1: it is truncated");
    return SFUMO_OK;
}

static sfumo_status create_plan(video *video, sfumo_device *device) {
    const int *halved = video->route.from.halved;
    sf_usage usage = {.from_picture = true,
                      .between_pictures = true,
                      .even_sides = {halved[0], halved[1]},
                      .shown_as = video->picture.type};
    if (video->gives_tables)
        usage = (sf_usage){.from_picture = true};
    sfumo_graph *graph = video->command->graph;
    sfumo_tensor *inputs = video->route.inputs;
    *inputs = video->picture;
    SF_TRY(sf_read_further(&video->stills, &(sf_image){*inputs, .is_picture = true}, 0, inputs,
                           &usage));
    return sf_plan_create(device, graph, (sf_part){0, graph->stage_count}, inputs, &usage,
                          &video->plan);
}

/* Tells `auto` that many frames will come, so that it starts a GPU for the first. */
static void announce_frames(const video *video, sfumo_device *device) {
    int64_t frames = video->file_bytes ? video->file_bytes / video->in_bytes : LIKELY_FRAMES;
    double runs = (double)frames * (sf_is_interlaced(&video->route.from) ? 2 : 1);
    const sf_program *program = &video->plan->program;
    double bytes = sf_value_bytes(program->input) + sf_value_bytes(program->output);
    sf_mutex_lock(&device->lock);
    device->backend->choose(device, video->plan->flops * runs, bytes * runs);
    sf_mutex_unlock(&device->lock);
}

static sfumo_status make_plan(video *video, sfumo_device *device) {
    SF_TRY(create_plan(video, device));
    if (video->plan->device != device) {
        announce_frames(video, device);
        sfumo_plan_free(video->plan);
        SF_TRY(create_plan(video, device));
    }
    if (video->command->explain)
        fputs(sfumo_plan_explain(video->plan), stderr);
    video->route.plan = video->plan;
    video->result = sf_plan_output(video->plan, 0);
    if (video->gives_tables)
        return SFUMO_OK;
    const sfumo_tensor *result = &video->result;
    if (sf_channels(result) != 1 && sf_channels(result) != 3)
        return SF_FAIL(SFUMO_BAD_DATA, "a frame cannot hold %s: end with grey or RGB",
                       sf_describe(result).text);
    SF_TRY(video->raw ? SFUMO_OK : choose_route(&video->route, video->command->matrix));
    video->out_bytes =
        video->raw ? 3 * result->shape[0] * result->shape[1] : sf_y4m_frame_bytes(&video->route.to);
    return SFUMO_OK;
}

static sfumo_status carry_all(video *video) {
    int64_t each = video->in_bytes + video->out_bytes + sf_packed_size(&video->picture) +
                   sf_packed_size(&video->result);
    int threads = video->plan->device->options.threads;
    int workers = video->options->profile || threads == 1
                      ? 1
                      : (int)sf_clamp(MOST_BYTES / each, 1, SF_MIN(threads + 1, MAX_WORKERS));
    sf_thread_pool *pool = sf_thread_pool_create(workers);
    if (!pool)
        return SF_OUT_OF_MEMORY();
    sf_widen_pipe(video->in);
    if (ungetc(getc(video->in), video->in) != EOF || ferror(video->in))
        sf_thread_pool_run(pool, workers, carry_frames, video);
    sf_thread_pool_free(pool);
    return video->status;
}

static sfumo_status write_header(video *video, const sf_table *form) {
    if (video->gives_tables) {
        video->csv.form = form;
        sf_widen_csv(&video->csv, &(sf_table_part){.frame = 1, .values = video->result});
        return sf_write_csv_header(video->out, &video->csv);
    }
    video->gives_pages = sf_widen_pipe(video->out) && video->out_bytes >= SF_PIPE_BYTES;
    if (!video->raw)
        sf_write_y4m_header(video->out, &video->route.to);
    return SFUMO_OK;
}

static sfumo_status write_video(video *video, const char *name, const char *path) {
    const sf_table form = sf_output_table(video->command->graph, 0);
    sf_output output;
    sfumo_status status = video->job->tables ? SFUMO_OK : sf_output_open(&output, path);
    if (status)
        return SF_BLAME(status, "%s", path);
    video->out = video->job->tables ? NULL : output.stream;
    status = video->out ? write_header(video, &form) : SFUMO_OK;
    status = status ? status : carry_all(video);
    if (!status && !video->out && !video->frames_read)
        status = SF_FAIL(SFUMO_BAD_DATA, "it has no frames");
    bool blames_input = status && !(video->out && ferror(video->out));
    status = video->out ? sf_output_close(&output, status) : status;
    if (video->status) /* closing may have replaced its message */
        sf_set_error("%s", video->error);
    return status ? SF_BLAME(status, "%s", blames_input ? name : path) : SFUMO_OK;
}

static sfumo_status check_outputs_of(const video *video, const char *name) {
    const command *command = video->command;
    const char *path = video->job->output;
    if (video->gives_tables && video->job->tables && video->job->tables->as_array &&
        video->job->tables->form.kind == SF_TABLE_OF_FINDS)
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "%s: an array cannot say which frame a row is from: write .csv", path);
    bool names_other = !sf_format_for(path, &(const sf_format_info *){NULL}) ||
                       (video->raw && has_extension(path, ".y4m"));
    if (names_other && !video->gives_tables)
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "%s is video, so its result must be pictures, written as %s", name,
                       video->raw ? "raw frames" : ".y4m");
    for (int i = 1; i <= command->also.count; i++)
        if (!video->gives_tables || !sf_gives_table(command->graph, i))
            return SF_FAIL(SFUMO_BAD_ARGUMENT,
                           "%s is video, which takes no --also: run once for each result", name);
    if (command->files.batch)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "%s is video, which takes no --batch", name);
    if (drawing_path(command->graph))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "%s is video, and --draw marks a picture: leave it out",
                       name);
    return SFUMO_OK;
}

sfumo_status run_video(const video_job *job) {
    const char *name = sf_input_name(job->input);
    video video = {job,
                   job->command,
                   &job->options,
                   .in = job->in,
                   .raw = *job->command->raw,
                   .gives_tables = yields_table(job->command->graph),
                   .reading = SF_MUTEX_INITIALIZER,
                   .writing = SF_MUTEX_INITIALIZER,
                   .written = SF_CONDITION_INITIALIZER};
    sfumo_status status = read_header(&video);
    if (status)
        return SF_BLAME(status, "%s", name);
    SF_TRY(check_outputs_of(&video, name));
    status = sf_open_further(&video.stills, job->command->graph, job->with,
                             &(sf_reading){.wants_srgb = true}, 1);
    status = status ? status : make_plan(&video, job->device);
    status = status ? SF_BLAME(status, "%s", name) : write_video(&video, name, job->output);
    sfumo_plan_free(video.plan);
    sf_close_further(&video.stills);
    return status;
}
