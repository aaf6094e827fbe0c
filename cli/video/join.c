/* The parts are FFmpeg's input 0, and the movie is its input 1. Where that is read from --start,
 * input 2 is the movie again, for its cover. */
#include "join.h"

#include <stdlib.h>

#include "options.h"

static void add_disposition(words *line, const cJSON *stream, int index) {
    sf_text flags = {0};
    const cJSON *flag;
    cJSON_ArrayForEach(flag, member(stream, "disposition")) {
        if (flag->valueint)
            sf_append(&flags, "%s%s", flags.length ? "+" : "", flag->string);
    }
    line->failed |= flags.failed;
    add_words(line, "-disposition:%d %s", index, flags.length && !flags.failed ? flags.data : "0");
    free(flags.data);
}

/* A photograph may hold a position, which encoding it again leaves behind. */
static void add_cover_codec(words *line, const command *command, const cJSON *stream, int index) {
    if (command->files.privacy == SF_KEEP_ALL)
        add_words(line, "-c:%d copy", index);
    else
        add_words(line, "-c:%d %s -q:%d 1 -filter:%d sidedata=delete", index,
                  text_in(stream, "codec_name"), index, index);
}

/* Opus knows only some layouts of speakers. */
static void add_conversion(words *line, const container *container, const cJSON *stream,
                           int index) {
    const bool is_sound = is_of_type(stream, "audio");
    const char *encoder = is_sound ? container->sound_encoder : container->text_encoder;
    add_words(line, "-c:%d %s", index, encoder);
    if (is_listed(encoder, "aac libopus "))
        add_words(line, "-b:%d %.0fk", index, 96 * number_in(stream, "channels"));
    if (!strcmp(encoder, "libopus") && number_in(stream, "channels") > 2)
        add_words(line, "-filter:%d aformat=channel_layouts=7.1|6.1|5.1|5.0|quad|3.0", index);
}

static sfumo_status attach_cover(words *line, const encoding *encoding, const cJSON *stream,
                                 int index, const char *stem) {
    const bool is_png = !strcmp(text_in(stream, "codec_name"), "png");
    words extraction = ffmpeg_words();
    add_input(&extraction, encoding->movie->path);
    add_cover_codec(&extraction, encoding->command, stream, 0);
    add_words(&extraction, "-map 0:%d -frames:v 1 -f rawvideo", index_of(stream));
    add_word(&extraction, "file:%scover%d", stem, index);
    add_word(line, "-attach");
    add_word(line, "file:%scover%d", stem, index);
    add_words(line, "-metadata:s:%d mimetype=image/%s -metadata:s:%d filename=cover.%s", index,
              is_png ? "png" : "jpeg", index, is_png ? "png" : "jpg");
    return run_ffmpeg(&extraction, "copy the cover");
}

/* Before version 6, FFmpeg takes Opus's delay off its times when it reads Matroska, and does not
 * add it when it writes that. The sound would come earlier with each copy. */
static void keep_opus_delay(words *line, const encoding *encoding, const cJSON *stream, int index) {
    const double usual = 0.00651, start = number_in(stream, "start_time");
    const double seconds = start < 0 ? -start : usual;
    if (encoding->container->family == MATROSKA && !has_libavformat(encoding->movie, 60, 0) &&
        !strcmp(text_in(stream, "codec_name"), "opus"))
        add_words(line, "-bsf:%d setts=ts=TS+%.0f", index,
                  seconds / number_in(stream, "time_base"));
}

/* The last frame may be shown for any time, as the last slide of a talk is. Most encoders give it
 * the usual one. */
static void keep_last_duration(words *line, const encoding *encoding, const joining *joining,
                               int index) {
    const movie *movie = encoding->movie;
    const video_options *options = &encoding->command->video;
    const double end = number_in(movie->picture, "start_time") +
                       number_in(movie->picture, "duration"),
                 half_tick = value_of(encoding->footage.tick) / 2;
    if (strstr(text_in(movie->format, "format_name"), "mov") && has_libavformat(movie, 59, 27) &&
        keeps_times(movie, options) && !encoding->command->files.lenient && !joining->is_trial &&
        end > joining->last + half_tick)
        add_words(
            line,
            "-bsf:%d setts=pts=PTS:dts=DTS:duration=if(gt(PTS*TB\\,%.9f)\\,%f/TB-PTS\\,DURATION)",
            index, joining->last - half_tick, end);
}

static void add_stream(words *line, const encoding *encoding, const cJSON *stream, int index) {
    const fate fate = fate_of(encoding, stream);
    if (fate == REPLACED)
        add_words(line, "-map 0:0 -c:%d copy", index);
    else
        add_words(line, "-map %d:%d",
                  is_cover(stream) && excerpt_of(&encoding->command->video).start > 0 ? 2 : 1,
                  index_of(stream));
    if (is_cover(stream))
        add_cover_codec(line, encoding->command, stream, index);
    else if (fate == CONVERTED)
        add_conversion(line, encoding->container, stream, index);
    else if (fate == COPIED) /* an excerpt takes nothing from before its start */
        add_words(line, "-c:%d copy -copypriorss:%d %d", index, index,
                  !encoding->command->video.start);
    if (fate == COPIED)
        keep_opus_delay(line, encoding, stream, index);
    if (fate == REPLACED && encoding->keeps_alpha && !strcmp(encoding->encoder, "libvpx-vp9"))
        add_words(line, "-metadata:s:%d alpha_mode=1", index);
    add_disposition(line, stream, index);
    add_tags(line, encoding->command, stream, 's', index, fate == COPIED);
}

/* FFmpeg's free-form tags for MP4 take the place of the standard ones, and of the cover. */
static sfumo_status add_streams(words *line, const encoding *encoding, const joining *joining) {
    const movie *movie = encoding->movie;
    const cJSON *stream;
    bool has_cover = false;
    int count = 0;
    add_words(line, "-map_metadata:g -1 -map_metadata:s -1");
    cJSON_ArrayForEach(stream, movie->streams) {
        if (fate_of(encoding, stream) > CONVERTED)
            continue;
        if (stream == movie->picture)
            keep_last_duration(line, encoding, joining, count);
        add_stream(line, encoding, stream, count++);
        has_cover |= is_cover(stream);
    }
    cJSON_ArrayForEach(stream, movie->streams) {
        if (fate_of(encoding, stream) != ATTACHED)
            continue;
        SF_TRY(attach_cover(line, encoding, stream, count, joining->stem));
        add_tags(line, encoding->command, stream, 's', count++, true);
    }
    add_chapter_tags(line, encoding,
                     keeps_times(movie, &encoding->command->video) && !joining->is_trial);
    if (add_tags(line, encoding->command, movie->format, 0, 0, false) && !has_cover &&
        encoding->container->family == QUICKTIME)
        add_words(line, "-movflags +faststart+use_metadata_tags");
    return SFUMO_OK;
}

/* Opening the input takes memory for each of its frames, so that is done only if need be. */
static bool takes_from_input(const encoding *encoding) {
    const cJSON *stream;
    bool takes = cJSON_GetArraySize(member(encoding->movie->report, "chapters"));
    cJSON_ArrayForEach(stream, encoding->movie->streams) {
        const fate fate = fate_of(encoding, stream);
        takes |= fate == COPIED || fate == CONVERTED;
    }
    return takes;
}

sfumo_status join_streams(const encoding *encoding, const joining *joining) {
    const movie *movie = encoding->movie;
    const video_options *options = &encoding->command->video;
    const excerpt excerpt = excerpt_of(options);
    const bool opens_input = takes_from_input(encoding);
    words line = ffmpeg_words();
    if (keeps_times(movie, options))
        add_word(&line, "-copyts");
    add_word(&line, "-nofind_stream_info"); /* the first part tells all, and is decoded for that */
    add_words(&line, "-itsoffset %f -f concat -safe 0 -auto_convert 0 -protocol_whitelist file -i",
              joining->start);
    add_word(&line, "file:%s", joining->list);
    if (opens_input) /* old versions keep the first setting for all inputs */
        add_word(&line, "-find_stream_info");
    if (opens_input && excerpt.start)
        add_words(&line, "-ss %f", excerpt.start);
    for (int i = 0; opens_input && i <= (excerpt.start > 0); i++)
        add_input(&line, movie->path);
    add_words(&line, "-strict experimental -max_muxing_queue_size 65536 %s",
              encoding->container->family == QUICKTIME ? "-movflags +faststart"
                                                       : "-default_mode passthrough");
    sfumo_status status = movie->path ? add_streams(&line, encoding, joining) : SFUMO_OK;
    if (!movie->path)
        add_words(&line, "-c copy");
    char length[64] = "";
    if (joining->is_trial || excerpt.duration)
        sf_format(length, sizeof length, "-t %f", joining->is_trial ? 1 : excerpt.duration);
    add_words(&line, "%s", length);
    add_users_words(&line, options, FOR_MUXER);
    add_container_words(&line, encoding);
    add_word(&line, "file:%s", joining->whole);
    if (opens_input && movie->jumps) {
        add_words(&line, "%s", length);
        add_common_clock(&line, movie, 1);
    }
    status = status ? status : run_ffmpeg(&line, "join the streams");
    sf_heap_free(&line.heap);
    return status;
}
