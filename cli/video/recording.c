#include "recording.h"

#include <errno.h>

#include "base/stamp.h"
#include "join.h"
#include "matroska.h"
#include "os/folder.h"

#define PART_SECONDS 30.0

sfumo_status open_recording(recording *recording, uint64_t recipe) {
    SF_TRY(check_streams(&recording->encoding));
    words line = encoder_words(&recording->encoding);
    const cJSON *version = member(recording->encoding.movie->report, "library_versions"), *library;
    for (int i = 0; recipe && i < line.count; i++)
        recipe = sf_hash(recipe, line.list[i], strlen(line.list[i]) + 1);
    cJSON_ArrayForEach(library, version) { /* another encoder's parts would not fit these */
        recipe =
            recipe ? sf_hash(recipe, &(double){number_in(library, "version")}, sizeof(double)) : 0;
    }
    sf_heap_free(&line.heap);
    SF_TRY(open_parts(&recording->parts, recording->output, recipe));
    recording->index = recording->parts.count;
    return SFUMO_OK;
}

const moment *resumption(const recording *recording) {
    const parts *parts = &recording->parts;
    return parts->count ? &parts->list[parts->count - 1].next : NULL;
}

static sfumo_status join_parts(const recording *recording, bool is_trial) {
    const parts *parts = &recording->parts;
    const ratio tick = recording->encoding.footage.tick;
    const sf_path list = work_file(parts, "list"), stem = work_file(parts, ""),
                  whole = work_file(parts, "whole");
    SF_TRY(write_part_list(parts, tick, list.text));
    return join_streams(&recording->encoding,
                        &(joining){list.text, (double)parts->list->start * value_of(tick),
                                   (double)resumption(recording)->time * value_of(tick), stem.text,
                                   whole.text, is_trial});
}

static sfumo_status finish_encoder(const recording *recording, sf_child *encoder) {
    char doing[100];
    sf_format(doing, sizeof doing, "encode with %s (see --codec)", recording->encoding.encoder);
    return finish_ffmpeg(encoder, doing, NULL);
}

/* A long job tries the last step after its first part, so that it does not fail hours later. */
static void *close_part(void *context) {
    recording *recording = context;
    sfumo_status status = finish_encoder(recording, &recording->closing.encoder);
    status = status
                 ? status
                 : add_part(&recording->parts, recording->closing.start, recording->closing.next);
    if (!status && recording->parts.count == 1 && recording->closing.next.number)
        status = join_parts(recording, true);
    sf_format(recording->closing.error, sizeof recording->closing.error, "%s", sfumo_error());
    recording->closing.status = status;
    return NULL;
}

static sfumo_status await_closing(recording *recording) {
    if (recording->closing.has_thread)
        sf_thread_join(recording->closing.thread);
    recording->closing.has_thread = false;
    return recording->closing.status
               ? SF_FAIL(recording->closing.status, "%s", recording->closing.error)
               : SFUMO_OK;
}

/* The part before must be closed. */
static void end_part(recording *recording, moment next) {
    recording->closing.encoder = recording->encoder;
    recording->closing.start = recording->start;
    recording->closing.next = next;
    recording->encoder = (sf_child){0};
    recording->index++;
    if (!(recording->closing.has_thread =
              sf_thread_start(&recording->closing.thread, close_part, recording)))
        close_part(recording);
}

static sfumo_status begin_part(recording *recording, const moment *first) {
    SF_TRY(await_closing(recording));
    words line = encoder_words(&recording->encoding);
    const bool follows = recording->encoder.process;
    add_word(&line, "file:%s", part_file(&recording->parts, recording->index + follows).text);
    if (follows)
        end_part(recording, *first);
    SF_TRY(start_ffmpeg(&line, SF_PIPE_TO, &recording->encoder));
    sf_widen_pipe(recording->encoder.pipe);
    write_matroska_header(recording->encoder.pipe, &recording->encoding.footage);
    recording->start = first->time;
    recording->started_at = sf_now();
    return SFUMO_OK;
}

sfumo_status record_frame(recording *recording, const moment *moment, void *bytes) {
    const footage *footage = &recording->encoding.footage;
    const double seconds = recording->encoding.command->video.checkpoint;
    if (!recording->encoder.process ||
        sf_now() - recording->started_at > (seconds ? seconds : PART_SECONDS))
        SF_TRY(begin_part(recording, moment));
    recording->latest = moment->time;
    FILE *pipe = recording->encoder.pipe;
    write_matroska_frame(pipe, footage, moment->time - recording->start, moment->duration);
    if (gives_pages(recording))
        sf_give_pages(pipe, bytes, (size_t)frame_bytes(footage));
    else
        fwrite(bytes, 1, (size_t)frame_bytes(footage), pipe);
    if (!fflush(pipe) && !ferror(pipe))
        return SFUMO_OK;
    SF_TRY(finish_encoder(recording, &recording->encoder));
    return SF_FAIL(SFUMO_IO_ERROR, "FFmpeg's encoder ended before the video did");
}

static sfumo_status copy_out(FILE *whole, const char *path) {
    sf_output output;
    SF_TRY(sf_output_open(&output, path));
    char bytes[1 << 16];
    for (size_t count; (count = fread(bytes, 1, sizeof bytes, whole));)
        if (fwrite(bytes, 1, count, output.stream) < count)
            break;
    return sf_output_close(&output, ferror(whole) ? sf_fail_system("read", errno) : SFUMO_OK);
}

/* Only a new file can be moved into place: one that is replaced keeps its owner and the like. */
static sfumo_status publish(const char *whole, const char *path) {
    FILE *stream = sf_open_to_read(whole);
    if (!stream)
        return sf_fail_system("read what FFmpeg wrote", errno);
    sf_apply_stamp(stream);
    const bool is_new = strcmp(path, "-") != 0 && !sf_stat_link(path).kind;
    const sfumo_status status =
        is_new && sf_move_out(whole, path) ? SFUMO_OK : copy_out(stream, path);
    fclose(stream);
    return status;
}

sfumo_status complete_recording(recording *recording) {
    SF_TRY(await_closing(recording));
    if (recording->encoder.process) {
        end_part(recording, (moment){.time = recording->latest});
        SF_TRY(await_closing(recording));
    }
    SF_TRY(join_parts(recording, false));
    return publish(work_file(&recording->parts, "whole").text, recording->output);
}

sfumo_status close_recording(recording *recording, sfumo_status status) {
    char error[SF_ERROR_SIZE];
    sf_format(error, sizeof error, "%s", sfumo_error());
    stop_ffmpeg(&recording->encoder);
    await_closing(recording);
    const bool is_long = recording->parts.count && recording->parts.list->next.number;
    close_parts(&recording->parts, status && is_long);
    return status ? SF_FAIL(status, "%s", error) : SFUMO_OK;
}
