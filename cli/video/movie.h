/* A video file, as ffprobe describes it. */
#pragma once

#include "../video.h"
#include "base/json.h"
#include "ffmpeg.h"
#include "footage.h"

typedef struct movie {
    const char *path;
    cJSON *report;
    const cJSON *streams, *format;
    const cJSON *picture; /* the stream that is worked on */
    double start, length; /* in seconds; the length is 0 if it is not known */
    bool jumps;           /* its times may, as a broadcast's do, and FFmpeg then mends them */
    const char *turns;    /* the filters that set it upright, each with a comma after it */
    footage footage;      /* upright */
} movie;

/* Free it after a failure too. */
sfumo_status probe_movie(const char *path, movie *movie);
void free_movie(movie *movie);

/* Whether this machine's libavformat is of that version or later. */
bool has_libavformat(const movie *movie, int major, int minor);

static inline const char *frame_rate_option(const movie *movie) {
    return has_libavformat(movie, 59, 27) ? "-fps_mode" : "-vsync";
}

/* For a Y4M input, which has no other question for ffprobe. */
sfumo_status probe_version(movie *movie);

/* Otherwise the result's times count from 0: for an excerpt, a broadcast, or the recording of a
 * live stream, whose clock may have run for hours. */
bool keeps_times(const movie *movie, const video_options *options);

/* Members of the report: "" or 0 where there is none. Numbers may be text, and ratios. */
const char *text_in(const cJSON *object, const char *name);
double number_in(const cJSON *object, const char *name);

static inline const cJSON *member(const cJSON *object, const char *name) {
    return cJSON_GetObjectItem(object, name);
}

static inline int index_of(const cJSON *stream) {
    return (int)number_in(stream, "index");
}

static inline bool is_of_type(const cJSON *stream, const char *type) {
    return !strcmp(text_in(stream, "codec_type"), type);
}

static inline bool is_cover(const cJSON *stream) {
    return number_in(member(stream, "disposition"), "attached_pic");
}

/* Broadcasts announce streams that never come, and phones have codecs that FFmpeg lacks. */
bool is_readable(const cJSON *stream);

/* Of a stream or a frame, by the start of its type; or NULL. */
const cJSON *side_data(const cJSON *owner, const char *type);

/* FFmpeg mends times that jump by the streams that it is asked for. So that the decoder and the
 * muxer get the same times, each has this further output, which takes them all and writes nothing.
 */
void add_common_clock(words *line, const movie *movie, int input);
