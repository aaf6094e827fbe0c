/* One video's job: its source, its plan, and the frames, table or video file that it becomes. */
#include <errno.h>

#include "../targets.h"
#include "api/auto.h"
#include "frames.h"
#include "os/pipe.h"
#include "recording.h"

enum { LIKELY_FRAMES = 500 };

typedef struct video {
    const video_job *job;
    const command *command;
    const char *name; /* of the input */
    const container *container;
    bool gives_tables;
    source source;
    sf_further_inputs stills;
    route route;
    footage result;
    traffic traffic;

    recording recording;
    FILE *out;  /* for frames or CSV */
    sf_csv csv; /* of a table that is written as it comes */
} video;

static sfumo_status create_plan(video *video) {
    const footage *footage = &video->source.footage;
    sfumo_tensor *inputs = video->route.inputs;
    *inputs = picture_of(footage);
    sf_usage usage = {.from_picture = true,
                      .between_pictures = true,
                      .even_sides = {footage->planes.halved[0], footage->planes.halved[1]},
                      .shown_as = inputs->type};
    if (video->gives_tables)
        usage = (sf_usage){.from_picture = true};
    usage.meaning.opaque = footage->packed == 4 ? sf_natural_white(inputs->type) : 0;
    sfumo_graph *graph = video->command->graph;
    SF_TRY(sf_read_further(&video->stills, &(sf_image){*inputs, .is_picture = true}, 0, inputs,
                           &usage));
    return sf_plan_create(video->job->device, graph, (sf_part){0, graph->stage_count}, inputs,
                          &usage, &video->route.plan);
}

static sfumo_status make_plan(video *video) {
    const footage *footage = &video->source.footage;
    route *route = &video->route;
    *route = (struct route){.from = footage->planes, .packed = footage->packed};
    SF_TRY(sf_open_further(&video->stills, video->command->graph, video->job->with,
                           &(sf_reading){.wants_srgb = true}, 1));
    const int64_t frames = video->source.frames ? video->source.frames : LIKELY_FRAMES;
    sf_announce_plans(video->job->device, frames * (sf_is_interlaced(&route->from) ? 2 : 1));
    SF_TRY(create_plan(video));
    if (video->command->explain)
        fputs(sfumo_plan_explain(route->plan), stderr);
    if (video->gives_tables)
        return SFUMO_OK;
    const sfumo_tensor result = sf_plan_output(route->plan, 0);
    if (sf_channels(&result) > 4 || (sf_channels(&result) % 2 == 0 && footage->packed != 4))
        return SF_FAIL(SFUMO_BAD_DATA, "a frame cannot hold %s: end with grey or RGB",
                       sf_describe(&result).text);
    /* Y4M has no tag for a matrix. */
    SF_TRY(choose_route(route, video->command->matrix ||
                                   (video->container && video->source.states_matrix)));
    video->result = *footage;
    video->result.planes = route->to;
    video->traffic.out_bytes = frame_bytes(&video->result);
    return SFUMO_OK;
}

/* A message names the input, unless the output is at fault. */
static sfumo_status carry_from(video *video, const moment *first) {
    traffic *traffic = &video->traffic;
    traffic->job = video->job, traffic->source = &video->source, traffic->route = &video->route;
    bool has_frames;
    sfumo_status status = start_source(&video->source, first, &has_frames);
    if (!status && has_frames)
        status = carry_frames(traffic);
    else if (!status && (!video->out || video->source.kind == FROM_MOVIE))
        status = SF_FAIL(SFUMO_BAD_DATA, "it has no frames%s",
                         video->command->video.start ? " after --start" : "");
    return status ? SF_BLAME(status, "%s", traffic->put_failed ? video->job->output : video->name)
                  : SFUMO_OK;
}

/* ---- To a stream of frames, or a table ---- */

static sfumo_status flush(FILE *out) {
    return out && (fflush(out) || ferror(out)) ? sf_fail_system("write", errno) : SFUMO_OK;
}

static sfumo_status put_tables(void *user, const moment *moment, const frame *result) {
    const video *video = user;
    for (int i = 0; i < video->route.plan->program.output_count; i++) {
        sf_table_part part = {video->job->input, moment->number + 1, result->tables[i]};
        SF_TRY(video->out ? sf_write_csv_rows(video->out, &video->csv, &part)
                          : sf_add_table_parts(&video->job->tables[i], &part, 1));
    }
    return flush(video->out);
}

static sfumo_status put_picture(void *user, const moment *moment, const frame *result) {
    (void)moment;
    const video *video = user;
    fputs(video->source.kind == FROM_RAW ? "" : "FRAME\n", video->out);
    if (video->traffic.gives_pages)
        sf_give_pages(video->out, result->out_planes, (size_t)video->traffic.out_bytes);
    else
        fwrite(result->out_planes, 1, (size_t)video->traffic.out_bytes, video->out);
    return flush(video->out);
}

static sfumo_status write_header(video *video, const sf_table *form) {
    if (video->gives_tables) {
        video->csv.form = form;
        sf_widen_csv(&video->csv,
                     &(sf_table_part){.frame = 1, .values = sf_plan_output(video->route.plan, 0)});
        return sf_write_csv_header(video->out, &video->csv);
    }
    video->traffic.gives_pages =
        sf_widen_pipe(video->out) && video->traffic.out_bytes >= SF_PIPE_BYTES;
    if (video->source.kind == FROM_MOVIE)
        sf_make_y4m_tags(&video->result.planes, video->result.rate.above, video->result.rate.below);
    if (video->source.kind != FROM_RAW)
        sf_write_y4m_header(video->out, &video->result.planes);
    return SFUMO_OK;
}

static sfumo_status write_stream(video *video) {
    const char *path = video->job->output;
    video->traffic.put = video->gives_tables ? put_tables : put_picture;
    video->traffic.user = video;
    if (video->job->tables)
        return carry_from(video, NULL);
    const sf_table form = sf_output_table(video->command->graph, 0);
    sf_output output;
    sfumo_status status = sf_output_open(&output, path);
    if (status)
        return SF_BLAME(status, "%s", path);
    video->out = output.stream;
    status = write_header(video, &form);
    if (!status && (status = carry_from(video, NULL))) {
        char error[SF_ERROR_SIZE]; /* closing may replace the message */
        sf_format(error, sizeof error, "%s", sfumo_error());
        sf_output_close(&output, status);
        return SF_FAIL(status, "%s", error);
    }
    status = sf_output_close(&output, status);
    return status ? SF_BLAME(status, "%s", path) : SFUMO_OK;
}

/* ---- To a video file ---- */

/* A hash of all that decides the frames, or 0 if an input's state cannot be known. What only the
 * last step or a damaged frame needs is left out, so that it can be put right without losing work.
 */
static uint64_t recipe_for_frames(const video *video) {
    const command *command = video->command;
    video_options options = command->video;
    options.ffmpeg = NULL;
    const int numbers[] = {(int)command->matrix, (int)command->range,
                           (int)command->device_options.precision};
    uint64_t recipe = hash_video_options(sf_graph_digest(command->graph), &options);
    recipe = sf_hash(recipe, numbers, sizeof numbers);
    recipe = sf_hash(recipe, command->background_colour,
                     command->background ? sizeof command->background_colour : 0);
    for (int i = 0; i < command->with.count && recipe; i++) {
        const char *path = video->job->with[i].path, *text = command->with.list[i].path;
        recipe = path ? sf_stamp_for(path, recipe).work : sf_hash(recipe, text, strlen(text) + 1);
    }
    return recipe ? sf_stamp_for(video->job->input, recipe).work : 0;
}

static sfumo_status put_in_recording(void *recording, const moment *moment, const frame *result) {
    return record_frame(recording, moment, result->out_planes);
}

static sfumo_status open_output(video *video, recording *recording) {
    static const double white[] = {1, 1, 1};
    const command *command = video->command;
    SF_TRY(video->source.kind == FROM_MOVIE ? SFUMO_OK : probe_version(&video->source.movie));
    tag_colours(&video->source.footage, &video->result);
    recording->encoding =
        (encoding){command, video->container, &video->source.movie, video->result};
    SF_TRY(choose_encoder(&recording->encoding));
    if (video->result.packed == 4 && (command->background || !recording->encoding.keeps_alpha))
        video->route.background = command->background ? command->background_colour : white;
    return open_recording(recording, recipe_for_frames(video));
}

static void tell_of_resuming(const video *video, const moment *first) {
    char line[SF_ERROR_SIZE];
    if (first->number)
        sf_format(line, sizeof line, "%s: resuming at frame %lld", video->job->output,
                  (long long)first->number + 1);
    else
        sf_format(line, sizeof line, "%s: resuming after the last frame", video->job->output);
    sf_make_printable(line);
    tell("", line);
}

static sfumo_status write_movie(video *video) {
    recording *recording = &video->recording;
    recording->output = video->job->output;
    sfumo_status status = open_output(video, recording);
    const moment *resumed = resumption(recording);
    const moment first = resumed ? *resumed : (moment){0};
    if (resumed && !video->command->quiet)
        tell_of_resuming(video, &first);
    video->traffic.put = put_in_recording, video->traffic.user = recording;
    video->traffic.is_encoded = true, video->traffic.gives_pages = gives_pages(recording);
    if (status)
        sf_prefix_error("%s", recording->output);
    else if (!resumed || first.number)
        status = carry_from(video, resumed ? &first : NULL);
    if (!status && (status = complete_recording(recording)))
        sf_prefix_error("%s", recording->output);
    return close_recording(recording, status);
}

static sfumo_status check_outputs_of(const video *video) {
    const command *command = video->command;
    const char *path = video->job->output, *name = video->name;
    const bool is_raw = video->source.kind == FROM_RAW;
    if (video->gives_tables && video->job->tables && video->job->tables->as_array &&
        video->job->tables->form.kind == SF_TABLE_OF_FINDS)
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "%s: an array cannot say which frame a row is from: write .csv", path);
    bool names_other = !sf_format_for(path, &(const sf_format_info *){NULL}) ||
                       (is_raw && has_extension(path, ".y4m"));
    if (names_other && !video->gives_tables)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "%s is video, so its result must be written as %s", name,
                       is_raw ? "raw frames" : VIDEO_OUTPUTS);
    for (int i = 1; i <= command->also.count; i++)
        if (!video->gives_tables || !sf_gives_table(command->graph, i))
            return SF_FAIL(SFUMO_BAD_ARGUMENT,
                           "%s is video, which takes no --also: run once for each result", name);
    if (command->files.batch)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "%s is video, which takes no --batch", name);
    if (drawing_path(command->graph))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "%s is video, and --draw marks a picture: leave it out",
                       name);
    if (video->container && strcmp(path, "-") != 0 && sf_is_same_file(video->job->input, path))
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "%s cannot be written in place, as encoding loses detail: give another name",
                       name);
    if (command->video.double_rate && video->source.kind != FROM_MOVIE)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "%s is no video file, which --double-rate needs", name);
    return SFUMO_OK;
}

/* On standard output, the format is --format's, or else the input's. */
static const container *choose_container(const video_job *job) {
    const sf_path name = name_for_format(job->command, job->output);
    if (yields_table(job->command->graph) || *job->command->raw)
        return NULL;
    if (strcmp(name.text, "-") != 0 || is_y4m(job->in))
        return container_for(name.text);
    return container_for(is_movie_output(job->input) ? job->input : "any.mkv");
}

static sfumo_status run_alone(video *video) {
    sfumo_status status =
        open_source(&video->source, video->job, !video->container && !video->gives_tables);
    if (status)
        return SF_BLAME(status, "%s", video->name);
    SF_TRY(check_outputs_of(video));
    if ((status = make_plan(video)))
        return SF_BLAME(status, "%s", video->name);
    return video->container ? write_movie(video) : write_stream(video);
}

/* One video fills the machine, so those of a folder take turns. */
sfumo_status run_video(const video_job *job) {
    static sf_mutex turn = SF_MUTEX_INITIALIZER;
    video video = {job, job->command, sf_input_name(job->input), choose_container(job),
                   yields_table(job->command->graph)};
    const bool takes_turn = video.container;
    if (takes_turn)
        sf_mutex_lock(&turn);
    const sfumo_status status = run_alone(&video);
    close_source(&video.source);
    if (takes_turn)
        sf_mutex_unlock(&turn);
    sfumo_plan_free(video.route.plan);
    sf_close_further(&video.stills);
    return status;
}
