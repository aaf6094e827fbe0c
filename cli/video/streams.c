#include "streams.h"

#include "options.h"

#define CHANGES_SOUND "-af -filter:a -ac -ar -ab -b:a -q:a "
#define TEXT_SUBTITLES "subrip srt ass ssa webvtt mov_text text eia_608 "

static fate fate_of_subtitles(const container *container, const char *codec) {
    if (is_listed(codec, container->subtitles))
        return COPIED;
    if (is_listed(codec, TEXT_SUBTITLES))
        return CONVERTED;
    return is_listed(codec, container_for("any.mkv")->subtitles) ? REFUSED : LEFT_OUT;
}

/* DJI's drones write their position as subtitles. */
static bool is_flight_log(const cJSON *stream) {
    return is_of_type(stream, "subtitle") &&
           strstr(text_in(member(stream, "tags"), "handler_name"), "DJI");
}

/* Data streams hold positions and the like, which FFmpeg cannot write again; or else chapters and
 * timecodes, which it makes anew. */
fate fate_of(const encoding *encoding, const cJSON *stream) {
    const container *container = encoding->container;
    const command *command = encoding->command;
    const char *codec = text_in(stream, "codec_name");
    if (stream == encoding->movie->picture)
        return REPLACED;
    if (is_of_type(stream, "attachment"))
        return container->holds_attachments ? COPIED : LEFT_OUT;
    if (is_of_type(stream, "audio"))
        return has_users_word(&command->video, "-an ") ? UNWANTED
               : !is_readable(stream)                  ? LEFT_OUT
               : is_listed(codec, container->sounds) &&
                       !has_users_word(&command->video, CHANGES_SOUND)
                   ? COPIED
                   : CONVERTED;
    if (is_flight_log(stream) && command->files.privacy != SF_KEEP_ALL)
        return UNWANTED;
    if (is_of_type(stream, "subtitle"))
        return has_users_word(&command->video, "-sn ") ? UNWANTED
                                                       : fate_of_subtitles(container, codec);
    if (!is_of_type(stream, "video"))
        return command->files.privacy == SF_KEEP_ALL &&
                       !is_listed(text_in(stream, "codec_tag_string"), "tmcd text ")
                   ? LEFT_OUT
                   : UNWANTED;
    if (!is_cover(stream))
        return is_readable(stream) &&
                       (container->holds_attachments || is_listed(codec, container->codecs))
                   ? COPIED
                   : LEFT_OUT;
    return command->files.privacy == SF_KEEP_NONE                        ? UNWANTED
           : !container->holds_covers || !is_listed(codec, "mjpeg png ") ? LEFT_OUT
           : container->family == MATROSKA                               ? ATTACHED
                                                                         : COPIED;
}

sfumo_status check_streams(const encoding *encoding) {
    const movie *movie = encoding->movie;
    const char *name = encoding->container->name;
    const cJSON *stream;
    int files = 0;
    cJSON_ArrayForEach(stream, movie->streams) {
        if (fate_of(encoding, stream) == REFUSED)
            return SF_FAIL(SFUMO_BAD_ARGUMENT,
                           "%s cannot hold the subtitles of stream %d, which are pictures: write "
                           ".mkv, or leave all subtitles out with --ffmpeg -sn",
                           name, index_of(stream));
    }
    cJSON_ArrayForEach(stream, movie->streams) {
        const bool is_file = is_of_type(stream, "attachment") || is_cover(stream);
        const char *codec = text_in(stream, "codec_name");
        if (fate_of(encoding, stream) == LEFT_OUT && is_file)
            files++;
        else if (fate_of(encoding, stream) == LEFT_OUT)
            warn(encoding->command,
                 "%s: stream %d (%s, %s) is left out: FFmpeg cannot put it in %s", movie->path,
                 index_of(stream), text_in(stream, "codec_type"),
                 *codec ? codec : text_in(stream, "codec_tag_string"), name);
    }
    if (files)
        warn(encoding->command,
             "%s: its covers and attached files are left out, %d in all: %s cannot hold them",
             movie->path, files, name);
    const char *lost = number_in(movie->picture, "closed_captions") ? "closed captions are"
                       : side_data(movie->picture, "Spherical")     ? "projection is"
                                                                    : NULL;
    if (lost)
        warn(encoding->command, "%s: the picture's %s left out", movie->path, lost);
    return SFUMO_OK;
}
